package bundle_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// Sites keep bundles for years, so this one is never regenerated.
func TestFormatVersion1OpensVerifiesAndExtracts(t *testing.T) {
	t.Parallel()
	const dir = "../../../testdata/v1/bundle/oci"
	built := buildtest.Built{
		Bundle: ocitest.Must(buildtest.Open(t.Context(), dir)), Dir: dir,
		Key: ocitest.Must(sign.LoadPublicKey(t.Context(), "../../../testdata/v1/bundle/signing.pub")),
	}
	if err := built.Check(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
		want := string(ocitest.Must(os.ReadFile("../../../testdata/v1/bundle/" + string(role) + ".txt")))
		if got := describe(t, built.Extract(t, rke2.AMD64, role)); got != want {
			t.Errorf("%s: got\n%s", role, got)
		}
	}
	platform := ocitest.Must(built.Platform(t.Context(), rke2.AMD64))
	locked, err := lock.Decode(bytes.NewReader(ocitest.Must(platform.Document(t.Context(), bundle.LockType))))
	if err != nil || locked.RKE2.Version != platform.RKE2.Version {
		t.Errorf("its lock: %v, %v", locked, err)
	}
	if sbom := ocitest.Must(platform.Document(t.Context(), bundle.SBOMType)); !bytes.Contains(sbom, []byte(`"CycloneDX"`)) {
		t.Errorf("its SBOM: %s", sbom)
	}
}

// describe lists every path with its mode, and then every file with its digest.
func describe(t *testing.T, node buildtest.Node) string {
	t.Helper()
	_, text, _ := strings.Cut(node.List(""), "\n")
	for _, path := range filesUnder(t, string(node)) {
		path = strings.TrimPrefix(path, string(node))
		text += store.BlobOf([]byte(node.Read(path))).Digest.Short() + " " + path + "\n"
	}
	return text
}

func TestOneChangedByteInAnyBlobFailsVerify(t *testing.T) {
	if testing.Short() {
		t.Skip("it verifies a bundle once for each blob")
	}
	t.Parallel()
	for _, text := range []string{byTarball, byRPM} {
		built := buildtest.New(t, text).MustBuild()
		blobs := filesUnder(t, built.Dir+"/blobs")
		if len(blobs) < 25 {
			t.Fatalf("only %d blobs", len(blobs))
		}
		for _, path := range blobs {
			ocitest.FlipByte(t, path)
			t.Run(filepath.Base(path)[:12], func(t *testing.T) { expect.Error(t, built.Check(t.Context()), failure.Verification) })
			ocitest.FlipByte(t, path)
		}
		if err := built.Check(t.Context()); err != nil {
			t.Errorf("restored: %v", err)
		}
		built.Key = ocitest.NewSigner(t).PublicKey()
		expect.Error(t, built.Check(t.Context()), failure.Verification)
	}
}

func TestFailedExtractLeavesTheFolderAsItWas(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a bundle")
	}
	t.Parallel()
	built := buildtest.New(t, smallest).MustBuild()
	platform := ocitest.Must(built.Platform(t.Context(), rke2.AMD64))
	extract := func(dir string) error {
		return platform.Extract(t.Context(), ocitest.Must(platform.Tree(rke2.Server)), dir, nil)
	}
	expect.Error(t, extract(built.Dir), failure.Input, "not empty")

	for _, input := range built.Lock.Inputs() {
		dir, blob := t.TempDir(), oci.BlobPath(built.Dir, input.Digest)
		ocitest.FlipByte(t, blob)
		expect.Error(t, extract(dir), failure.Verification, input.Name())
		expect.Error(t, extract(dir+"/new"), failure.Verification, input.Name())
		ocitest.FlipByte(t, blob)
		if left := ocitest.Must(os.ReadDir(dir)); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	}
	_, err := built.Platform(t.Context(), rke2.ARM64)
	expect.Error(t, err, failure.Input, "add arm64")
}

func TestUnknownOwnerIsReportedOnce(t *testing.T) {
	t.Parallel()
	built := buildtest.New(t, smallest+"cniPlugins: {version: 1.7.1, owner: only-at-the-site}").MustBuild()
	platform := ocitest.Must(built.Platform(t.Context(), rke2.AMD64))
	var warnings []error
	err := platform.Extract(t.Context(), ocitest.Must(platform.Tree(rke2.Agent)), t.TempDir(), func(err error) { warnings = append(warnings, err) })
	if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0].Error(), "only-at-the-site") {
		t.Errorf("got %v, with warnings %v", err, warnings)
	}
}

func TestSignedButUnsoundTreeFailsVerify(t *testing.T) {
	t.Parallel()
	blobs, signer := ocitest.Must(store.Open(t.TempDir())), ocitest.NewSigner(t)
	defer blobs.Close()
	content := ocitest.Must(blobs.Put(strings.NewReader("text")))
	file := func(path string) bundle.Entry { return bundle.Entry{Entry: layout.NewFile(path, 0o644, content)} }
	link := func(target string) bundle.Entry {
		return bundle.Entry{Entry: layout.Entry{Path: "/a", Type: layout.Symlink, Link: target}}
	}
	wrongSize, wrongRole := file("/a"), file("/a")
	wrongSize.Size, wrongRole.Role = 5, "etcd"
	for want, entries := range map[string][]bundle.Entry{
		"not a clean absolute path": {file("/../a")},
		"within the tree":           {link("../b")},
		"both need /a":              {link("b"), file("/a/c")},
		"no layer holds":            {wrongSize},
		"unknown role":              {wrongRole},
	} {
		config := bundle.Config{Name: "edge", Arch: rke2.AMD64, RKE2: bundle.RKE2{Version: rke2.Version{Major: 1, Release: 1}}, Entries: entries}
		built := ocitest.Must(buildtest.Pack(t, blobs, []bundle.Part{{Config: config}}, signer))
		expect.Error(t, built.Check(t.Context()), failure.Verification, want)
	}
}
