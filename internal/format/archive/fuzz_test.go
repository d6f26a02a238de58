package archive_test

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// follow resolves name as the kernel would once links are on disk, and reports whether it stays within their directory.
func follow(links map[string]string, name string) (inside bool) {
	var at []string
	for steps, hops := strings.Split(name, "/"), 0; len(steps) > 0 && hops < 40; {
		step := steps[0]
		steps = steps[1:]
		switch target, link := links[path.Join(append(slices.Clip(at), step)...)]; {
		case step == ".." && len(at) == 0:
			return false
		case step == "..":
			at = at[:len(at)-1]
		case step == ".":
		case link:
			steps, hops = append(strings.Split(target, "/"), steps...), hops+1
		default:
			at = append(at, step)
		}
	}
	return true
}

func checkList(t *testing.T, data []byte) {
	// A sparse file may claim gigabytes of zeros, which are within the limits but slow to hash.
	if archive.Walk(bytes.NewReader(data), archive.Limits{Members: 100, Bytes: 1 << 20}, skip) != nil {
		return
	}
	entries, err := archive.List(bytes.NewReader(data), "a.tar")
	if err != nil {
		return
	}
	links := map[string]string{}
	for _, entry := range entries {
		if entry.Type == layout.Symlink {
			links[entry.Path] = entry.Link
		}
	}
	for _, entry := range entries {
		if !fs.ValidPath(entry.Path) || path.IsAbs(entry.Link) || !follow(links, entry.Path) {
			t.Errorf("%+v leaves the directory", entry)
		}
		if entry.Type != layout.File {
			continue
		}
		var hasher store.Hasher
		err := archive.Member(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), "a.tar", entry.Path, func(r io.Reader) error {
			_, err := io.Copy(&hasher, r)
			return err
		})
		if err == nil && hasher.Blob() != entry.Content() {
			t.Errorf("%s is listed with one content and read with another", entry.Path)
		}
	}
}

func FuzzList(f *testing.F) {
	f.Add(pack(f, file("./bin/tool", "code"), special(tar.TypeSymlink, "bin/soft", "tool"), special(tar.TypeLink, strings.Repeat("long/", 60)+"hard", "bin/tool")))
	f.Fuzz(checkList)
}

// FuzzLinks has the headers' checksums right, which few changes to an archive's bytes leave them.
func FuzzLinks(f *testing.F) {
	f.Add("a/b", "..", "c", "a/b/..", "a/d", false)
	f.Add("a", ".", "a/b", "../x", "x", true)
	f.Fuzz(func(t *testing.T, first, firstTarget, second, secondTarget, name string, hard bool) {
		members := []member{special(tar.TypeSymlink, first, firstTarget), special(tar.TypeSymlink, second, secondTarget), file(name, "text")}
		if hard {
			members[1].Typeflag = tar.TypeLink
		}
		if !slices.ContainsFunc(members, func(m member) bool { return tar.NewWriter(io.Discard).WriteHeader(&m.Header) != nil }) {
			checkList(t, pack(t, members...))
		}
	})
}

func FuzzScanImages(f *testing.F) {
	f.Add(`[{"Config":"c","RepoTags":["a:1"],"Layers":["./l"]}]`, `{"architecture":"arm64"}`)
	f.Fuzz(func(t *testing.T, manifest, config string) {
		data := pack(t, file("c", config), file("l", ""), special(tar.TypeDir, "d", ""), file("manifest.json", manifest))
		scanned, _ := archive.ScanImages(bytes.NewReader(data), "a.tar", 1<<20)
		images := scanned.Images
		for _, image := range images {
			for _, part := range append(image.Layers, image.Config) {
				if clean := path.Clean(part); !slices.Contains([]string{"c", "l", "manifest.json"}, clean) || clean != part && image.Misspelt == "" {
					t.Errorf("%+v passes without a file %q", image, part)
				}
			}
		}
	})
}
