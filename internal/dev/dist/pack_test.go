package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/bundler/bundler/internal/dev/ocitest"
)

// packed returns the tarball of a checkout whose files have this mode and the present time.
func packed(t *testing.T, mode fs.FileMode) []byte {
	checkout := fstest.MapFS{}
	for _, name := range []string{
		"CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "README.md", "SECURITY.md", "docs/a.md", "docs/._a.md", "docs/a_test.go", "docs/b.json",
		"docs/guides/d.md", "docs/guides/._d.md", "docs/reference/e.md", "profiles/c.yaml", "profiles/c.lock",
		"profiles/sites/f.yaml", "scripts/base.sh",
	} {
		checkout[name] = &fstest.MapFile{Data: []byte(name), Mode: mode, ModTime: time.Now()}
	}
	files, name := tree{}, filepath.Join(t.TempDir(), "top.tar.gz")
	if err := files.addSources(checkout); err != nil {
		t.Fatal(err)
	}
	sum := ocitest.Must(pack(name, "top", files))
	data := ocitest.Must(os.ReadFile(name))
	if want := sha256.Sum256(data); !bytes.Equal(sum, want[:]) {
		t.Errorf("pack gives the checksum %x for a file of %x", sum, want)
	}
	return data
}

func TestATarballDependsOnNeitherClockNorUmask(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		first := packed(t, 0o600)
		time.Sleep(1000 * time.Hour)
		if !bytes.Equal(packed(t, 0o775), first) {
			t.Error("the same sources gave two tarballs")
		}
	})
}

func TestATarballListsDirectoriesFirstAndLeavesOutStrayFiles(t *testing.T) {
	t.Parallel()
	members := tar.NewReader(ocitest.Must(gzip.NewReader(bytes.NewReader(packed(t, 0o600)))))
	var got []string
	for header, err := members.Next(); err != io.EOF; header, err = members.Next() {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, fmt.Sprintf("%o %s", header.Mode, header.Name))
	}
	want := []string{
		"755 top/", "644 top/CHANGELOG.md", "644 top/CONTRIBUTING.md", "644 top/LICENSE", "644 top/README.md", "644 top/SECURITY.md",
		"755 top/docs/", "644 top/docs/a.md", "644 top/docs/b.json",
		"755 top/docs/guides/", "644 top/docs/guides/d.md", "755 top/docs/reference/", "644 top/docs/reference/e.md",
		"755 top/profiles/", "644 top/profiles/c.yaml", "755 top/profiles/sites/", "644 top/profiles/sites/f.yaml",
		"755 top/scripts/", "755 top/scripts/base.sh",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the tarball holds\n%s", strings.Join(got, "\n"))
	}
}

func TestEveryPageOfTheManualIsShipped(t *testing.T) {
	t.Parallel()
	err := fs.WalkDir(os.DirFS("../../.."), "docs", func(name string, _ fs.DirEntry, err error) error {
		matches := func(pattern string) bool { return ocitest.Must(path.Match(pattern, name)) }
		if path.Ext(name) == ".md" && !strings.Contains(name, "/testdata/") && !slices.ContainsFunc(shipped, matches) {
			t.Errorf("no pattern in shipped matches %s", name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestACheckoutThatLacksAShippedFileIsRefused(t *testing.T) {
	t.Parallel()
	if err := (tree{}).addSources(fstest.MapFS{"CHANGELOG.md": {}}); !strings.Contains(fmt.Sprint(err), "found no CONTRIBUTING.md") {
		t.Error(err)
	}
}

func TestABadVersionOrPlatformIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ version, platforms, want string }{
		{"v1/2", "linux/amd64", "set VERSION"},
		{"v1", "", "PLATFORMS is empty"},
		{"v1", "linux/amd64 windows/amd64", `"windows/amd64"`},
	} {
		dir := filepath.Join(t.TempDir(), "dist")
		err := release{version: c.version}.write(dir, strings.Fields(c.platforms))
		if _, absent := os.Stat(dir); absent == nil || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
