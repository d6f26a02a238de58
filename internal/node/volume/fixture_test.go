package volume

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/drivetest"
	"github.com/bundler/bundler/internal/dev/faultfs"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/luks"
	"github.com/bundler/bundler/internal/disk/mapper"
	"github.com/bundler/bundler/internal/node/encryption"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/initrd"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

const (
	longhorn   = "/var/lib/longhorn"
	etcd       = etcdParent
	driveSize  = 2 << 30
	afterReset = bootspec.DataDir + "/" + bootspec.ResetDone
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bySerial(dir string, serials ...string) bootspec.Volume {
	return bootspec.Volume{Path: dir, Disk: bootspec.DriveRule{Serials: serials}}
}

// machine is a node in a directory, and its kernel. The content of each filesystem is the directory /fs/UUID, and a
// mount is a symbolic link.
type machine struct {
	*testing.T
	dir    string
	o      Options
	mounts bootspec.Mounts
	data   encryption.Keys
	links  []string
	said   string
	waited time.Duration
	later  map[time.Duration]func()
	// before runs ahead of each change, and can fail it.
	before func(step string) error
}

func newMachine(t *testing.T, volumes ...bootspec.Volume) *machine {
	m := &machine{T: t, dir: t.TempDir(), later: map[time.Duration]func(){}, before: func(string) error { return nil }}
	m.mounts = bootspec.Mounts{Version: bootspec.Version, Writable: []string{"/var"}, Volumes: volumes}
	say := func(format string, args ...any) { m.said += fmt.Sprintf(format+"\n", args...) }
	m.o = Options{Host: ocitest.Must(host.Open(m.dir)), Stepf: say, Warnf: say, kernel: m, sleep: func(pause time.Duration) {
		m.waited += pause
		if happen := m.later[m.waited]; happen != nil {
			happen()
		}
	}}
	m.o.Host.Run = func(ctx context.Context, c host.Command) ([]byte, error) {
		if err := m.before(c.Program); err != nil || c.Program != "cp" {
			return nil, err
		}
		return host.Exec(ctx, c)
	}
	calls := faultfs.Before(m.dir, func(step string) error { return m.before(step) })
	write := calls.WriteAt
	calls.WriteAt = func(file *os.File, p []byte, offset int64) (int, error) {
		switch {
		case offset > 0 && len(p) == 1<<20 && p[0] == 0:
			return len(p), nil // these zeros are most of an empty filesystem, and the drives stay sparse without them
		case offset > 32<<10:
			return file.WriteAt(p, offset) // only the headers decide what a drive counts as
		}
		return write(file, p, offset)
	}
	m.o.Host.Syscalls = calls
	m.plug("sda", "SYSTEM")
	m.write(bootspec.BootedFile, `{"version":1,"disk":"/dev/sda"}`)
	m.setRoot(volumes...)
	return m
}

func (m *machine) encrypt() {
	header, key, err := luks.New("data", 512)
	check(m, err)
	m.data, m.mounts.Encryption = encryption.Keys{Header: header, Key: key}, &bootspec.Encryption{}
}

func (m *machine) setRoot(volumes ...bootspec.Volume) {
	m.mounts.Volumes = volumes
	m.write(bootspec.MountsFile, string(ocitest.Must(json.Marshal(m.mounts))))
}

func (m *machine) write(name, text string) {
	check(m, os.MkdirAll(filepath.Dir(m.dir+name), 0o755))
	check(m, os.WriteFile(m.dir+name, []byte(text), 0o644))
}

func (m *machine) read(name string) string { return m.o.Host.Chroot().Text(name) }

// beneath returns the data partition's own path for name.
func (m *machine) beneath(name string) string { return initrd.OnDataPartition(m.mounts, name) }

// plug attaches the drive that was last unplugged with this serial number, or else a blank one.
func (m *machine) plug(name, serial string) *os.File {
	_ = os.Rename(m.dir+"/shelf-"+serial, m.dir+"/dev/"+name) // a new drive is not on the shelf
	return drivetest.Plug(m, m.dir, name, drivetest.OnSAS, driveSize, "device/serial", serial)
}

func (m *machine) unplug(name string) {
	check(m, os.Rename(m.dir+"/dev/"+name, m.dir+"/shelf-"+string(ocitest.Must(os.ReadFile(m.dir+"/sys/block/"+name+"/device/serial")))))
	check(m, os.Remove(m.dir+"/sys/block/"+name))
}

// boot unmounts everything, mounts the volumes as a boot does, and returns why RKE2 must wait.
func (m *machine) boot() error {
	for _, link := range m.links {
		check(m, os.RemoveAll(link))
	}
	check(m, os.RemoveAll(m.dir+bootspec.VolumesDir))
	m.setRoot(m.mounts.Volumes...)
	m.links, m.said, m.waited = nil, "", 0
	o := m.o
	o.AtBoot = true
	if err := Mount(m.Context(), o); err != nil {
		return err
	}
	return Ready(m.Context(), o.Host)
}

func (m *machine) mustBoot() {
	m.Helper()
	if err := m.boot(); err != nil {
		m.Fatalf("%v\n%s", err, m.said)
	}
}

func (m *machine) wantError(err error, parts ...string) {
	m.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			m.Errorf("got %v, want %q in it", err, part)
		}
	}
}

func (m *machine) wantFile(name, text string) {
	m.Helper()
	if got := m.read(name); got != text {
		m.Errorf("%s has %q, want %q", name, got, text)
	}
}

// watch returns a check that no drive has been written to since.
func (m *machine) watch() (untouched func()) {
	devices, long := ocitest.Must(filepath.Glob(m.dir+"/dev/sd*")), time.Unix(1e9, 0)
	for _, device := range devices {
		check(m, os.Chtimes(device, long, long))
	}
	return func() {
		m.Helper()
		for _, device := range devices {
			if !ocitest.Must(os.Stat(device)).ModTime().Equal(long) {
				m.Errorf("%s was written to", filepath.Base(device))
			}
		}
	}
}

// reset does to the volumes' state what a reset does.
func (m *machine) reset() {
	m.write(afterReset, string(ocitest.Must(json.Marshal(bootspec.Reset{Volumes: Kept(m.Context(), m.o.Host)}))))
	m.loseRecord()
}

// loseRecord does to the volumes' state what a new flash does.
func (m *machine) loseRecord() { check(m, os.Remove(m.dir+bootspec.VolumesFile)) }

func (m *machine) link(step, target, dir string) error {
	if err := m.before(step + " " + dir); err != nil {
		return err
	}
	check(m, os.MkdirAll(filepath.Dir(m.dir+dir), 0o755))
	if info, _ := os.Lstat(m.dir + dir); info != nil && info.IsDir() {
		check(m, os.Remove(m.dir+dir))
	}
	m.links = append(m.links, m.dir+dir)
	return os.Symlink(ocitest.Must(filepath.Rel(filepath.Dir(dir), target)), m.dir+dir)
}

func (m *machine) mount(device, dir string) error {
	file := ocitest.Must(os.Open(m.dir + device))
	defer file.Close()
	start := make([]byte, 4096)
	ocitest.Must(file.Read(start))
	_, id := ext4Identity(start)
	if id == "" {
		return errors.New("no filesystem")
	}
	check(m, os.MkdirAll(m.dir+"/fs/"+id+"/lost+found", 0o755))
	return m.link("mount", "/fs/"+id, dir)
}

func (m *machine) bind(from, to string) error {
	return m.link("bind", ocitest.Must(m.o.Host.Chroot().Follow(from)), to)
}

func (m *machine) unmount(dir string) error             { return os.Remove(m.dir + dir) }
func (m *machine) grow(string, string) error            { return m.before("grow") }
func (m *machine) sync(dir string) error                { return m.before("syncfs " + dir) }
func (m *machine) keys(string) (encryption.Keys, error) { return m.data, nil }
func (*machine) closeCrypt(string) error                { return nil }

// openCrypt has a file for each key, so only the right key leads to the filesystem.
func (m *machine) openCrypt(table mapper.Table) (string, error) {
	device := fmt.Sprintf("/dev/dm-%.8x", ocitest.Must(table.CryptKey()))
	file := ocitest.Must(os.OpenFile(m.dir+device, os.O_RDWR|os.O_CREATE, 0o600))
	return device, errors.Join(file.Truncate(table.Size), file.Close(), m.before("map"))
}
