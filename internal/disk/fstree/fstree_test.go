package fstree

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func treeOf(t *testing.T, links map[string]string) *Node {
	t.Helper()
	root := Dir(0o755)
	for name, target := range links {
		if err := root.Put(name, Symlink(target)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestFilesLandBehindLinksAndNeverOutsideTheRoot(t *testing.T) {
	t.Parallel()
	root := treeOf(t, map[string]string{"/lib": "usr/lib", "/usr/local": "../var/usrlocal", "/opt": "/var/opt", "/up": "../../.."})
	for name, want := range map[string]string{
		"/lib/a": "/usr/lib/a", "/usr/local/bin/b": "/var/usrlocal/bin/b", "opt/c": "/var/opt/c", "/up/d": "/d", "../e": "/e",
	} {
		if err := root.Put(name, File(0o644, []byte(name))); err != nil {
			t.Fatal(err)
		}
		resolved, _ := root.Resolve(name)
		if content, err := root.ReadFile(want); string(content) != name || resolved != want {
			t.Errorf("%s resolves to %s, and %s holds %q (%v)", name, resolved, want, content, err)
		}
	}
	if root.Remove("/lib"); root.Lstat("/lib") != nil || !root.Stat("/usr/lib/a").IsFile() {
		t.Error("removing a link must leave what it leads to")
	}
}

func TestImpossiblePathsAreRefused(t *testing.T) {
	t.Parallel()
	root := treeOf(t, map[string]string{"/a": "b", "/b": "a"})
	root.Children["file"] = File(0o644, nil)
	for name, want := range map[string]error{"/a/x": syscall.ELOOP, "/file/x": syscall.ENOTDIR, "/file/x/y": syscall.ENOTDIR} {
		if err := root.Put(name, Dir(0o755)); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", name, err, want)
		}
	}
	if root.Put(strings.Repeat("/d", MaxDepth+2), Dir(0o755)) == nil || root.Put("/", File(0, nil)) == nil {
		t.Error("a path past the limit, or a file as the root, was taken")
	}
	if _, err := root.ReadFile("/absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading what is absent: %v", err)
	}
}

func TestADirectoryThatComesAfterItsContentKeepsIt(t *testing.T) {
	t.Parallel()
	root := treeOf(t, map[string]string{"/dev/fd": "/proc/self/fd"})
	if err := errors.Join(root.Put("/dev", Dir(0o700)), root.Put("/", Dir(0o711))); err != nil {
		t.Fatal(err)
	}
	var seen []string
	err := root.Walk(func(name string, node *Node) error {
		seen = append(seen, name+" "+node.Mode.String())
		return nil
	})
	if want := []string{"/ drwx--x--x", "/dev drwx------", "/dev/fd Lrwxrwxrwx"}; err != nil || !slices.Equal(seen, want) {
		t.Errorf("got %q (%v), want %q", seen, err, want)
	}
}

func TestASpoolKeepsContentApartAndLeavesNoFile(t *testing.T) {
	t.Parallel()
	dir, root := t.TempDir(), Dir(0o755)
	spool, err := NewSpool(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer spool.Close()
	for _, name := range []string{"one", "three"} {
		root.Children[name] = &Node{}
		if err := spool.Fill(root.Children[name], strings.NewReader(name)); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range root.Names() {
		if content, err := root.ReadFile(name); string(content) != name {
			t.Errorf("%s holds %q (%v)", name, content, err)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("the spool shows as %s", left[0].Name())
	}
}
