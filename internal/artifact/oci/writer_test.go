package oci_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/pkg/store"
)

// snapshot returns the mode and content of everything under dir.
func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && name != "." {
			data, _ := os.ReadFile(filepath.Join(dir, name))
			files[name] = fmt.Sprint(must(entry.Info()).Mode(), string(data))
		}
		return err
	}))
	return files
}

// wantOnlyABundle checks that parent holds the layout "oci", whole and with nothing to spare.
func wantOnlyABundle(t *testing.T, parent string) oci.Descriptor {
	t.Helper()
	dir := filepath.Join(parent, "oci")
	layout := must(oci.OpenLayout(dir))
	root := must(layout.Find(t.Context(), ocitest.ArtifactType, ""))
	totals := must(oci.VerifyContent(t.Context(), layout, root, nil))
	if files := snapshot(t, parent); len(files) != totals.Blobs+5 {
		t.Errorf("%d entries for %d blobs: %v", len(files), totals.Blobs, files)
	}
	return root
}

func TestLayoutsDoNotDependOnTheOrderOfSigners(t *testing.T) {
	t.Parallel()
	first, second, a, b := t.TempDir(), t.TempDir(), ocitest.NewSigner(t), ocitest.NewSigner(t)
	ocitest.Write(t, filepath.Join(first, "oci"), nil, a, b)
	ocitest.Write(t, filepath.Join(second, "oci"), nil, b, a)
	if !maps.Equal(snapshot(t, first), snapshot(t, second)) {
		t.Errorf("%v\ndiffers from\n%v", snapshot(t, first), snapshot(t, second))
	}
}

func TestEverySpellingOfAFolderIsReplacedInPlace(t *testing.T) {
	for name, spell := range map[string]func(*testing.T, string) string{
		"trailing slash": func(_ *testing.T, dir string) string { return dir + "/" },
		"dangling link": func(t *testing.T, dir string) string {
			link := filepath.Join(t.TempDir(), "link")
			check(t, os.Symlink(dir, link))
			return link
		},
		"dot": func(t *testing.T, dir string) string {
			check(t, os.Mkdir(dir, 0o755))
			t.Chdir(dir)
			return "."
		},
		"above a linked current folder": func(t *testing.T, dir string) string {
			link := filepath.Join(t.TempDir(), "link")
			check(t, os.Symlink(filepath.Dir(dir), link))
			t.Chdir(link)
			return filepath.Join("..", filepath.Base(filepath.Dir(dir)), "oci")
		},
	} {
		t.Run(name, func(t *testing.T) {
			parent := t.TempDir()
			dir := spell(t, filepath.Join(parent, "oci"))
			ocitest.Write(t, dir, []byte("old"), ocitest.NewSigner(t))
			if _, root := ocitest.Write(t, dir, []byte("new")); wantOnlyABundle(t, parent).Digest != root.Digest {
				t.Error("the old bundle is still there")
			}
		})
	}
}

func TestAFolderWithAnythingElseIsRefused(t *testing.T) {
	t.Parallel()
	for want, add := range map[string]func(dir string){
		"notes.txt":           func(dir string) { overwrite(t, filepath.Join(dir, "notes.txt"), nil) },
		"blobs/sha256/readme": func(dir string) { overwrite(t, filepath.Join(dir, "blobs/sha256/readme"), nil) },
		`"v1"`:                func(dir string) { list(t, dir, oci.MediaTypeIndex, "v1", oci.Index{}) },
		"did not write":       func(dir string) { overwrite(t, filepath.Join(dir, "index.json"), []byte(`{"schemaVersion":2}`)) },
		"missing or damaged":  func(dir string) { overwrite(t, filepath.Join(dir, "index.json"), []byte("[]")) },
	} {
		dir := t.TempDir()
		ocitest.Write(t, dir, nil)
		early := must(oci.NewWriter(dir))
		add(dir)
		before := snapshot(t, dir)
		_, err := oci.NewWriter(dir)
		wantError(t, err, failure.Input, want)
		wantError(t, early.Commit(ocitest.Put(early, []byte("new")), nil), failure.Input, want)
		if !maps.Equal(before, snapshot(t, dir)) {
			t.Errorf("%s: the folder changed", want)
		}
	}
}

func TestADamagedBundleCanBeReplaced(t *testing.T) {
	parent, signer := t.TempDir(), ocitest.NewSigner(t)
	dir := filepath.Join(parent, "oci")
	ocitest.Write(t, dir, nil, signer)
	for _, file := range blobFiles(dir) {
		overwrite(t, file, []byte("damaged"))
	}
	t.Chdir(dir)
	ocitest.Write(t, dir, nil, signer)
	wantOnlyABundle(t, parent)
}

func TestAFailedWriteLeavesTheLastGoodBundle(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	dir := filepath.Join(parent, "oci")
	_, good := ocitest.Write(t, dir, nil)
	w := must(oci.NewWriter(dir))
	layer := oci.Describe("text/plain", []byte("right"))
	wantError(t, w.Add(layer.Digest, store.Verify(strings.NewReader("wrong"), layer.Blob())), failure.Verification, "mismatch")
	root := must(w.Put(oci.MediaTypeManifest, must(json.Marshal(oci.Manifest{Config: layer}))))
	wantError(t, w.Commit(root, nil), failure.Verification, "was not added")
	if wantOnlyABundle(t, parent).Digest != good.Digest {
		t.Error("the bundle changed")
	}
}

func TestLinkedBlobsAreKeptOnlyIfReferredTo(t *testing.T) {
	t.Parallel()
	cache := must(store.Open(t.TempDir()))
	defer cache.Close()
	dir := t.TempDir()
	w := must(oci.NewWriter(dir))
	for _, text := range []string{"used", "used", "spare"} {
		check(t, w.Link(cache, must(cache.Put(strings.NewReader(text)))))
	}
	root := must(w.Put(oci.MediaTypeManifest, must(json.Marshal(oci.Manifest{Config: oci.Describe("text/plain", []byte("used"))}))))
	check(t, w.Commit(root, nil))
	if totals := must(oci.VerifyContent(t.Context(), must(oci.OpenLayout(dir)), root, nil)); totals.Blobs != 2 || len(blobFiles(dir)) != 2 {
		t.Errorf("verified %+v of %v", totals, blobFiles(dir))
	}
}

func TestRivalWritersLeaveOneWholeBundle(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			for range 3 {
				w := must(oci.NewWriter(filepath.Join(parent, "oci")))
				commit := w.Commit
				if i%2 == 0 {
					commit = w.CommitWithoutExchange
				}
				if err := commit(ocitest.Put(w, []byte{byte(i)}), nil); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	wantOnlyABundle(t, parent)
}

func TestAKilledWriterLeavesAWholeBundleAndIsCleanedUp(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts several processes")
	}
	const variable = "BUNDLER_TEST_WRITE_FOREVER"
	if dir := os.Getenv(variable); dir != "" {
		for i := 0; ; i++ {
			w := must(oci.NewWriter(dir))
			commit := w.Commit
			if i%2 == 0 {
				commit = w.CommitWithoutExchange
			}
			root := ocitest.Put(w, fmt.Append(nil, i))
			must(fmt.Println("committing"))
			check(t, commit(root, nil))
		}
	}
	parent := t.TempDir()
	dir := filepath.Join(parent, "oci")
	ocitest.Write(t, dir, nil)
	for commits := range 4 {
		cmd := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), variable+"="+dir)
		lines := bufio.NewReader(must(cmd.StdoutPipe()))
		check(t, cmd.Start())
		for range commits + 1 {
			must(lines.ReadString('\n'))
		}
		check(t, cmd.Process.Kill())
		must(io.Copy(io.Discard, lines))
		_ = cmd.Wait()
		layout := must(oci.OpenLayout(dir))
		must(oci.VerifyContent(t.Context(), layout, must(layout.Find(t.Context(), ocitest.ArtifactType, "")), nil))
	}
	ocitest.Write(t, dir, nil)
	wantOnlyABundle(t, parent)
}

func TestAPublishedLayoutCanBePutBack(t *testing.T) {
	t.Parallel()
	for _, swaps := range []bool{true, false} {
		for _, held := range []string{"nothing", "an empty folder", "a bundle"} {
			parent := t.TempDir()
			dir := filepath.Join(parent, "oci")
			switch held {
			case "an empty folder":
				check(t, os.Mkdir(dir, 0o700))
			case "a bundle":
				ocitest.Write(t, dir, []byte("old"), ocitest.NewSigner(t))
			}
			before := snapshot(t, parent)
			w := must(oci.NewWriter(dir))
			publish := w.Publish
			if !swaps {
				publish = w.PublishWithoutExchange
			}
			check(t, w.Prepare(ocitest.Put(w, []byte("new")), nil))
			check(t, must(publish())())
			w.Abort()
			if !maps.Equal(before, snapshot(t, parent)) {
				t.Errorf("with %s, and swaps %t, the folder became %v", held, swaps, snapshot(t, parent))
			}
		}
	}
}
