//go:build linux

package initrd

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/pkg/store"
)

var errPower = errors.New("the power is cut")

// files is a tree: a file's content, "-> " and a link's target, or the mode of a name that ends in a slash.
type files map[string]string

// with returns a copy with the changes, of which an empty one removes.
func (f files) with(changes files) files {
	next := maps.Clone(f)
	maps.Copy(next, changes)
	maps.DeleteFunc(next, func(_, text string) bool { return text == "" })
	return next
}

func (f files) write(t *testing.T, dir string) {
	check(t, os.MkdirAll(dir, 0o755))
	for _, name := range slices.Sorted(maps.Keys(f)) {
		file := filepath.Join(dir, name)
		if target, link := strings.CutPrefix(f[name], "-> "); link {
			check(t, os.Symlink(target, file))
		} else if strings.HasSuffix(name, "/") {
			mode, err := strconv.ParseUint(f[name], 8, 32)
			check(t, errors.Join(err, os.Mkdir(file, 0o700), os.Chmod(file, fs.FileMode(mode))))
		} else {
			check(t, os.WriteFile(file, []byte(f[name]), 0o644))
		}
	}
}

func view(t *testing.T, dir string) files {
	seen := files{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		check(t, err)
		file := filepath.Join(dir, name)
		info, err := os.Lstat(file)
		check(t, err)
		if target, err := os.Readlink(file); err == nil {
			seen[name] = "-> " + target
		} else if info.IsDir() {
			seen[name+"/"] = fmt.Sprintf("%o", info.Mode().Perm())
		} else {
			text, err := os.ReadFile(file)
			seen[name] = string(text)
			return err
		}
		return nil
	}))
	delete(seen, "./")
	return seen
}

func expect(t *testing.T, got, want files) {
	t.Helper()
	for name := range got.with(want) {
		if got[name] != want[name] {
			t.Errorf("%s is %q, want %q", name, got[name], want[name])
		}
	}
}

// etcNode boots roots over one data partition, with the kernel's overlay. Its tests do not run in parallel, because a
// process that one of them forks briefly holds the open files of the others, whose unmounts would then fail.
type etcNode struct {
	*testing.T
	top, etc string
	warnings []string
	renewals int
}

func newEtcNode(t *testing.T) *etcNode {
	// The thread is never unlocked, so it ends with the test, and its mounts with it.
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		t.Skip("mounting an overlay needs root:", err)
	}
	n := &etcNode{T: t, top: t.TempDir()}
	check(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	// A container's own files are on an overlay, which cannot be an upper layer.
	check(t, unix.Mount("tmpfs", n.top, "tmpfs", 0, ""))
	t.Cleanup(func() { check(t, unix.Unmount(n.top, unix.MNT_DETACH)) })
	return n
}

func (n *etcNode) recordFile() string { return filepath.Join(n.top, "data", etcRecordFile) }

func (n *etcNode) boot(root files) { check(n.T, n.install(root).mount(n.top)) }

// install replaces the root's /etc, and returns the overlay that a boot would mount on it.
func (n *etcNode) install(root files) etcOverlay {
	if n.etc != "" {
		check(n.T, errors.Join(unix.Unmount(n.etc, 0), os.RemoveAll(n.etc)))
	}
	n.etc, n.warnings = n.top+"/etc", nil
	root.write(n.T, n.etc)
	return etcOverlay{
		lower: n.etc, data: n.top + "/data", root: store.BlobOf(fmt.Append(nil, root)).Digest, sync: synced,
		warn:  func(err error) { n.warnings = append(n.warnings, err.Error()) },
		renew: func() error { n.renewals++; return nil },
	}
}

// sh edits /etc as an administrator does.
func (n *etcNode) sh(script string) {
	n.Helper()
	cmd := exec.CommandContext(n.Context(), "sh", "-ec", "umask 022\n"+script)
	cmd.Dir = n.etc
	if out, err := cmd.CombinedOutput(); err != nil {
		n.Fatalf("%v: %s", err, out)
	}
}

func (n *etcNode) shows(want files, hidden ...string) {
	n.Helper()
	expect(n.T, view(n.T, n.etc), want)
	if got, err := ReadHidden(n.top); err != nil || !slices.Equal(got, hidden) {
		n.Errorf("hidden: %q, %v; want %q", got, err, hidden)
	}
}

func (n *etcNode) warned(want string) {
	n.Helper()
	if got := strings.Join(n.warnings, "\n"); !strings.Contains(got, want) || want == "" && got != "" {
		n.Errorf("warned %q, want %q", got, want)
	}
}
