//go:build linux

package initrd

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

func synced() error { return nil }

func TestSeedingKeepsModesLinksAndAttributes(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write("opt/cni/bin/bridge", "plugin")
	from := filepath.Join(m.top, "opt/cni")
	plugin := filepath.Join(from, "bin/bridge")
	hasXattrs := unix.Setxattr(plugin, "user.note", []byte("kept"), 0) == nil
	if os.Getuid() == 0 {
		check(t, os.Chown(plugin, 70000, 5))
	}
	check(t, errors.Join(
		os.Chmod(plugin, 0o750|fs.ModeSetuid), os.Chtimes(plugin, time.Unix(9, 0), time.Unix(9, 0)), os.Link(plugin, from+"/same"),
		os.Symlink("/nowhere", from+"/link"), unix.Mkfifo(from+"/pipe", 0o640), os.Chmod(from, 0o777|fs.ModeSticky)))
	data := t.TempDir()
	check(t, seed(m.top, data, "/opt/cni", synced))
	kept := writableCopy(data, "/opt/cni")
	for _, name := range []string{"", "/bin", "/bin/bridge", "/same", "/link", "/pipe"} {
		var a, b unix.Stat_t
		check(t, errors.Join(unix.Lstat(from+name, &a), unix.Lstat(kept+name, &b)))
		if a.Mode != b.Mode || a.Uid != b.Uid || a.Gid != b.Gid || a.Mtim != b.Mtim || a.Nlink != b.Nlink {
			t.Errorf("%s: %+v became %+v", name, a, b)
		}
	}
	content, _ := os.ReadFile(kept + "/same")
	target, _ := os.Readlink(kept + "/link")
	note := make([]byte, 4)
	_, _ = unix.Getxattr(kept+"/same", "user.note", note)
	if string(content) != "plugin" || target != "/nowhere" || hasXattrs && string(note) != "kept" {
		t.Errorf("content %q, link %q, attribute %q", content, target, note)
	}
}

func TestACutSeedingStartsOverAndAFinishedOneIsLeftAlone(t *testing.T) {
	t.Parallel()
	m, data := newMachine(t), t.TempDir()
	for _, boot := range []struct {
		inRoot, want string
		sync         error
	}{{"cut", "", errors.New("power")}, {"first", "first", nil}, {"second", "first", nil}} {
		m.write("var/file", boot.inRoot)
		err := seed(m.top, data, "/var", func() error { return boot.sync })
		if got, _ := os.ReadFile(data + "/writable/var/file"); !errors.Is(err, boot.sync) || string(got) != boot.want {
			t.Errorf("%s: %q, %v", boot.inRoot, got, err)
		}
	}
}

func TestMountsAreChecked(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	for text, good := range map[string]bool{
		`{"version":1,"writable":["/var","/opt/cni"]}`: true, `{"version":2}`: false, `{`: false,
		`{"version":1,"writable":["/"]}`: false, `{"version":1,"writable":["/var/../.."]}`: false,
	} {
		m.write(bootspec.MountsFile, text)
		if _, err := readMounts(m.top); (err == nil) != good {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestSystemdIsToldOfEachMountByItsUnitName(t *testing.T) {
	t.Parallel()
	top := t.TempDir()
	check(t, handOver(top, bootspec.Booted{Version: 1, Disk: "/dev/sdb", Slot: bootspec.RootB}, []string{"/opt/cni", "/.my data/a-b.c"}))
	for name, want := range map[string]string{
		bootspec.BootedFile:                                 `"slot":"bundler-root-b"`,
		linkRulesFile:                                       `KERNELS=="sdb", OPTIONS+="link_priority=100"`,
		"/run/systemd/system/opt-cni.mount":                 "DefaultDependencies=no",
		`/run/systemd/system/\x2emy\x20data-a\x2db.c.mount`: "DefaultDependencies=no",
	} {
		if got, err := os.ReadFile(top + name); !strings.Contains(string(got), want) {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestAPanicBecomesAnError(t *testing.T) {
	t.Parallel()
	if err := catchPanic(func() error { panic("oops") }); err == nil || !strings.Contains(err.Error(), "a fault in bundler-node: oops") {
		t.Error(err)
	}
}

func TestAnotherRootBringsDirectoriesButNoFiles(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	for _, name := range []string{
		"root/var/lib/chrony/keys/key", "root/var/log/old", "root/var/moved/sub/file",
		"data/writable/var/log/mine", "data/writable/var/.updated", "data/etc/upper/.updated", "data/seeding/cut", "elsewhere/file",
	} {
		m.write(name, "text")
	}
	kept := m.top + "/data/writable/var"
	check(t, errors.Join(os.Chmod(m.top+"/root/var/lib/chrony", 0o750), os.Chmod(kept+"/log", 0o700), os.Symlink(m.top+"/elsewhere", kept+"/moved")))
	if err := renew(m.top+"/root", m.top+"/data", []string{"/var"}, func() error { return errPower }); !errors.Is(err, errPower) {
		t.Error(err)
	}
	check(t, renew(m.top+"/root", m.top+"/data", []string{"/var"}, synced))
	expect(t, view(t, kept), files{
		"lib/": "755", "lib/chrony/": "750", "lib/chrony/keys/": "755", "log/": "700", "log/mine": "text", "moved": "-> " + m.top + "/elsewhere",
	})
	expect(t, view(t, m.top+"/elsewhere"), files{"file": "text"})
	expect(t, view(t, m.top+"/data/etc/upper"), files{})
}
