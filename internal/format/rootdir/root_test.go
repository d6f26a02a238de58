package rootdir_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

func open(t *testing.T) (*rootdir.Root, string) {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"etc/passwd": {Data: []byte("etcdx:x:1:1::/:\netcd:x:998:997::/:/sbin/nologin\n")},
		"etc/group":  {Data: []byte("ops:x:42:")},
	}); err != nil {
		t.Fatal(err)
	}
	root := ocitest.Must(rootdir.Open(dir, dir))
	t.Cleanup(func() { _ = root.Close() })
	return root, dir
}

func create(root *rootdir.Root, path string, mode layout.Mode) error {
	return root.Create(layout.NewFile(path, mode, store.BlobOf([]byte("new"))), strings.NewReader("new"))
}

func TestModesDoNotDependOnTheUmask(t *testing.T) {
	root, dir := open(t)
	defer syscall.Umask(syscall.Umask(0o077))
	if err := errors.Join(
		create(root, "/a/b/program", 0o4755),
		root.Create(layout.Entry{Path: "/a/images", Type: layout.Dir, Mode: 0o750}, nil),
		root.Create(layout.Entry{Path: "/a/link", Type: layout.Symlink, Link: "b"}, nil),
	); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]layout.Mode{"a": 0o755, "a/b": 0o755, "a/link/program": 0o4755, "a/images": 0o750} {
		if got := layout.ModeOf(ocitest.Must(os.Stat(filepath.Join(dir, name))).Mode()); got != want {
			t.Errorf("%s has mode %s, want %s", name, got, want)
		}
	}
}

func TestExistingFileIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	root, dir := open(t)
	if err := create(root, "/etc/group", 0o644); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
	if got := ocitest.Must(os.ReadFile(dir + "/etc/group")); string(got) != "ops:x:42:" {
		t.Errorf("the file now holds %q", got)
	}
}

func TestLinkInTheFolderLeadsNothingOutOfIt(t *testing.T) {
	t.Parallel()
	root, dir := open(t)
	outside := t.TempDir()
	if err := errors.Join(os.Symlink(outside, dir+"/absolute"), os.Symlink(ocitest.Must(filepath.Rel(dir, outside)), dir+"/relative")); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"/absolute/x", "/relative/x", "/relative/a/x"} {
		if create(root, path, 0o644) == nil {
			t.Errorf("%s was written", path)
		}
	}
	if written := ocitest.Must(os.ReadDir(outside)); len(written) > 0 {
		t.Errorf("outside the root: %v", written)
	}
}

func TestOwnersComeFromTheNodesAccounts(t *testing.T) {
	t.Parallel()
	root, dir := open(t)
	for _, c := range []struct {
		owner, group string
		uid, gid     int
	}{{"", "root", 0, 0}, {"etcd", "ops", 998, 42}, {"1234", "5678", 1234, 5678}} {
		if uid, gid, err := root.Owner(layout.Entry{Owner: c.owner, Group: c.group}); err != nil || uid != c.uid || gid != c.gid {
			t.Errorf("%v: got %d:%d, %v", c, uid, gid, err)
		}
	}
	for _, name := range []string{"nobody", "-1"} {
		if _, _, err := root.Owner(layout.Entry{Owner: name}); !errors.Is(err, rootdir.ErrNoAccount) {
			t.Errorf("%s: got %v", name, err)
		}
	}

	if err := root.Create(layout.Entry{Path: "/db", Type: layout.Dir, Mode: 0o700, Owner: "etcd", Group: "ops"}, nil); err != nil {
		t.Fatal(err)
	}
	want := os.Geteuid()
	if want == 0 {
		want = 998
	}
	if got := ocitest.Must(os.Stat(dir + "/db")).Sys().(*syscall.Stat_t).Uid; int(got) != want {
		t.Errorf("the folder belongs to %d, want %d", got, want)
	}
}

func TestAnAccountWithABadIDIsRefused(t *testing.T) {
	t.Parallel()
	root, dir := open(t)
	if err := os.WriteFile(dir+"/etc/passwd", []byte("etcd:x:-1:1::/:\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := root.Create(layout.Entry{Path: "/db", Type: layout.Dir, Mode: 0o700, Owner: "etcd"}, nil); err == nil || !strings.Contains(err.Error(), `the ID "-1"`) {
		t.Error(err)
	}
}
