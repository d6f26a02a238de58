package layout_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

func file(path, content string) layout.Entry {
	return layout.NewFile(path, 0o644, store.BlobOf([]byte(content)))
}

func link(path, target string) layout.Entry {
	return layout.Entry{Path: path, Type: layout.Symlink, Link: target}
}

func dir(mode layout.Mode) layout.Entry {
	return layout.Entry{Path: "/a", Type: layout.Dir, Mode: mode}
}

func TestConflictsAreFoundInEitherOrder(t *testing.T) {
	t.Parallel()
	for name, pair := range map[string][2]layout.Entry{
		"other content":      {file("/a", "1"), file("/a", "2")},
		"other mode":         {dir(0o755), dir(0o700)},
		"file and directory": {file("/a", ""), dir(0o755)},
		"beneath a file":     {file("/a", ""), file("/a/b/c", "")},
		"beneath a symlink":  {link("/a", "b"), file("/a/c", "")},
	} {
		for first := range pair {
			var tree layout.Tree
			if err := tree.Add("one", pair[first]); err != nil {
				t.Fatal(err)
			}
			conflict, _ := errors.AsType[*layout.ConflictError](tree.Add("two", pair[1-first]))
			if conflict == nil || *conflict != (layout.ConflictError{Path: "/a", First: "one", Second: "two"}) {
				t.Errorf("%s, order %d: got %v", name, first, conflict)
			}
			if got := tree.Entries(); !slices.Equal(got, pair[first:first+1]) {
				t.Errorf("%s: the refused entry changed the tree: %v", name, got)
			}
		}
	}
}

func TestEntriesAreListedOnceWithDirectoriesFirst(t *testing.T) {
	t.Parallel()
	want := []layout.Entry{dir(0o700), file("/a-b", ""), file("/a/b/c", ""), link("/a/up", "../a-b")}
	var tree layout.Tree
	if err := tree.Add("test", want[3], want[2], want[1], want[0], want[2]); err != nil {
		t.Fatal(err)
	}
	if got := tree.Entries(); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestUnsoundEntriesAreRefused(t *testing.T) {
	t.Parallel()
	for _, entry := range []layout.Entry{
		file("", ""), file("/", ""), file("a", ""), file("/a/../b", ""), file("/a/", ""), file("/a\nb", ""), file("/\xff", ""),
		file("/"+strings.Repeat("a", 256), ""), file(strings.Repeat("/a", 2048), ""),
		link("/a", ""), link("/a", "/etc"), link("/a", ".."), link("/a/b", "../../c"), link("/a/b", "c/../d"),
		{Path: "/a", Type: "device"},
		{Path: "/a", Type: layout.File, Size: -1, Digest: store.BlobOf(nil).Digest},
		{Path: "/a", Type: layout.File, Digest: store.BlobOf([]byte("not empty")).Digest},
		{Path: "/a", Type: layout.File, Size: 1},
		dir(0o10000),
	} {
		if err := new(layout.Tree).Add("the source", entry); err == nil || !strings.HasPrefix(err.Error(), "the source: ") {
			t.Errorf("%.60v: got %v", entry, err)
		}
	}
}

func TestEveryModeSurvivesTextAndTheOSPackage(t *testing.T) {
	t.Parallel()
	for mode := range layout.Mode(0o10000) {
		var parsed layout.Mode
		if err := parsed.UnmarshalText([]byte(mode.String())); err != nil || parsed != mode || layout.ModeOf(mode.FileMode()) != mode {
			t.Fatalf("%s became %s and %s: %v", mode, parsed, layout.ModeOf(mode.FileMode()), err)
		}
	}
	for _, text := range []string{"", "0788", "10000", "-1"} {
		if new(layout.Mode).UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q passed for a mode", text)
		}
	}
}

func TestImageArchiveKeepsTheSuffixThatRKE2Reads(t *testing.T) {
	t.Parallel()
	content := store.BlobOf([]byte("images"))
	for name, want := range map[string]string{
		"core.linux-amd64.tar.zst": "core.linux-amd64.#.tar.zst",
		"app.tar":                  "app.#.tar",
		"app.target.tar.gz":        "app.target.#.tar.gz",
		"app.tgz":                  "app.#.tgz",
	} {
		want = layout.ImagesDir + "/" + strings.Replace(want, "#", content.Digest.Short(), 1)
		if got := layout.ImageArchive(name, content).Path; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
