// Package updatetest makes small updates for tests.
package updatetest

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/ship/delta"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// Part is one architecture of an update. Write fills in Name, Arch, Bundle, Root and RKE2's version if Config leaves
// them empty.
type Part struct {
	Config update.Config
	// Root must be a whole number of blocks, and at least two.
	Root, Image []byte
}

// Bytes returns content that depends on the seed alone, and that repeats nowhere.
func Bytes(seed byte, size int) []byte {
	data := make([]byte, size)
	ocitest.Must(rand.NewChaCha8([32]byte{seed}).Read(data))
	return data
}

type noTree struct{}

func (noTree) WriteAt(p []byte, _ int64) (int, error) { return len(p), nil }

// RootOf identifies a filesystem as dm-verity does.
func RootOf(t testing.TB, filesystem []byte) bootspec.Root {
	return ocitest.Must(verity.Build(t.Context(), noTree{}, bytes.NewReader(filesystem), int64(len(filesystem)/bootspec.BlockSize)))
}

// Write makes dir a layout that holds an update, and opens it. signer may be nil.
func Write(t testing.TB, dir string, signer *sign.Signer, parts ...Part) *update.Update {
	t.Helper()
	layout := ocitest.Must(oci.NewWriter(dir))
	defer layout.Abort()
	w := update.NewWriter(layout)
	for _, part := range parts {
		c := part.Config
		c.Name, c.Arch, c.Bundle = cmp.Or(c.Name, "edge"), cmp.Or(c.Arch, rke2.AMD64), cmp.Or(c.Bundle, store.BlobOf(part.Image).Digest)
		c.Settings.RKE2.Version = cmp.Or(c.Settings.RKE2.Version, ocitest.Must(rke2.ParseVersion("v1.34.3+rke2r1")))
		if c.Root.Blocks == 0 {
			c.Root = RootOf(t, part.Root)
		}
		if err := w.Add(t.Context(), c, bytes.NewReader(part.Root), bytes.NewReader(part.Image)); err != nil {
			t.Fatal(err)
		}
	}
	root := ocitest.Must(w.Finish())
	var signatures []oci.Descriptor
	if signer != nil {
		signatures = append(signatures, ocitest.Must(layout.PutSignature(ocitest.Must(oci.NewSignature(t.Context(), signer, root)))))
	}
	if err := layout.Commit(root, signatures); err != nil {
		t.Fatal(err)
	}
	return ocitest.Must(update.Open(t.Context(), ocitest.Must(oci.OpenLayout(dir)), root))
}

// Delta exports next since old, and returns the file and the update in it.
func Delta(t testing.TB, old, next *update.Update) (string, *update.Update) {
	t.Helper()
	return exportSince(t, next, ocitest.Must(delta.OfUpdate(t.Context(), old, next)), nil)
}

func exportSince(t testing.TB, next *update.Update, base delta.Base, patch *export.Patch) (string, *update.Update) {
	t.Helper()
	plan := ocitest.Must(export.NewPlan(t.Context(), next.Source, next.Root, &export.Since{Base: export.Base{Digest: base.Root}, Holds: base.Holds, Patch: patch}))
	path := filepath.Join(t.TempDir(), "delta.tar")
	ocitest.Must(plan.Save(t.Context(), path, 0, userfile.Guard{}, nil))
	opened := ocitest.Must(export.Open(t.Context(), path))
	t.Cleanup(func() { _ = opened.Close() })
	return path, ocitest.Must(update.Open(t.Context(), opened, next.Root))
}
