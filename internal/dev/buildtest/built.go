package buildtest

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// Built is a signed bundle in a directory.
type Built struct {
	*bundle.Bundle
	Dir  string
	Lock *lock.Lock
	Key  *sign.PublicKey
}

// Open opens the bundle in an OCI layout.
func Open(ctx context.Context, dir string) (*bundle.Bundle, error) {
	a, err := artifact.OpenLayout(ctx, dir, "")
	if err != nil {
		return nil, err
	}
	return a.Bundle()
}

// Check opens the directory afresh and verifies it.
func (b *Built) Check(ctx context.Context) error {
	opened, err := Open(ctx, b.Dir)
	if err == nil {
		_, err = opened.Verify(ctx, []*sign.PublicKey{b.Key}, nil)
	}
	return err
}

// Node is a directory that stands for a node's "/".
type Node string

// Extract writes one node's tree to a new directory.
func (b *Built) Extract(t testing.TB, arch rke2.Arch, role rke2.Role) Node {
	t.Helper()
	platform, dir := ocitest.Must(b.Platform(t.Context(), arch)), t.TempDir()
	if err := platform.Extract(t.Context(), ocitest.Must(platform.Tree(role)), dir, func(err error) { t.Error(err) }); err != nil {
		t.Fatal(err)
	}
	return Node(dir)
}

// Read returns a file's content, or says why not.
func (n Node) Read(path string) string {
	data, err := os.ReadFile(string(n) + path)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

// List returns a line for dir and for each path under it: "/a/ 0755", "/a/file 0644" or "/a/link -> file".
func (n Node) List(dir string) string {
	var out strings.Builder
	err := filepath.Walk(string(n)+dir, func(path string, info fs.FileInfo, err error) error {
		switch name := strings.TrimPrefix(path, string(n)); {
		case err != nil:
		case info.IsDir():
			fmt.Fprintf(&out, "%s/ %s\n", name, layout.ModeOf(info.Mode()))
		case info.Mode().IsRegular():
			fmt.Fprintf(&out, "%s %s\n", name, layout.ModeOf(info.Mode()))
		default:
			fmt.Fprintf(&out, "%s -> %s\n", name, ocitest.Must(os.Readlink(path)))
		}
		return err
	})
	if err != nil {
		return err.Error()
	}
	return out.String()
}

// Pack signs parts and writes them to a new directory.
func Pack(t testing.TB, blobs *store.Store, parts []bundle.Part, signer *sign.Signer) (*Built, error) {
	dir := filepath.Join(t.TempDir(), "oci")
	w := ocitest.Must(oci.NewWriter(dir))
	defer w.Abort()
	root, err := bundle.Write(w, blobs, parts)
	if err != nil {
		return nil, err
	}
	signature := ocitest.Must(w.PutSignature(ocitest.Must(oci.NewSignature(t.Context(), signer, root))))
	if err := w.Commit(root, []oci.Descriptor{signature}); err != nil {
		return nil, err
	}
	opened, err := Open(t.Context(), dir)
	return &Built{Bundle: opened, Dir: dir, Key: signer.PublicKey()}, err
}
