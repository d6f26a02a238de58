package installer

import (
	"bytes"
	"cmp"
	"context"
	"debug/pe"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/bundler/bundler/internal/build/osimage/installiso"
	"github.com/bundler/bundler/internal/dev/drivetest"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/flash"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const diskSize = 2 << 30

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openFile(t testing.TB, path string) *os.File {
	file := ocitest.Must(os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644))
	t.Cleanup(func() { check(t, file.Close()) })
	return file
}

// machine is a /sys and a /dev of plain files, with an installer in its CD drive and a clock that moves only in sleep.
type machine struct {
	*testing.T
	top     string
	raw, cd *os.File
	table   *gpt.Table
	plan    []byte
	elapsed time.Duration
	later   map[time.Duration]func()
	said    string
	// hear is told each thing that the installer says.
	hear func(string)
}

func newMachine(t *testing.T, rule bootspec.Rule, o flashtest.Options) *machine {
	m := &machine{T: t, top: t.TempDir(), later: map[time.Duration]func(){}, hear: func(string) {}}
	check(t, os.MkdirAll(m.path("sys/firmware/efi/efivars"), 0o755))
	table, root := flashtest.Write(t, m.path("edge.raw"), o)
	m.table, m.raw, m.cd = table, openFile(t, m.path("edge.raw")), m.plug("sr0", drivetest.OnSATA, 0, "queue/logical_block_size", "2048", "removable", "1")
	var initrd bytes.Buffer
	check(t, gzip.NewWriter(&initrd).Close())
	check(t, installiso.Write(t.Context(), m.cd, installiso.Input{
		Raw: m.raw, Table: table, Rule: rule,
		Parts: uki.Parts{Stub: fakeos.PE(rke2.AMD64), Kernel: []byte("kernel"), Initrd: initrd.Bytes(), Version: "6.1", Root: root},
		Sign:  func(image []byte) ([]byte, error) { return image, nil },
	}))
	m.write("sys/block/sr0/size", fmt.Sprint(ocitest.Must(m.cd.Stat()).Size()/512))
	m.plan = planOn(m.cd)
	return m
}

// planOn goes the way of the firmware and the kernel: from the medium to its kernel image, and into the initrd.
func planOn(cd io.ReaderAt) []byte {
	file := ocitest.Must(fat.Open(ocitest.Must(iso.ReadHead(cd)).Boot.Reader(cd), "/EFI/BOOT/BOOTX64.EFI"))
	section := ocitest.Must(pe.NewFile(bytes.NewReader(ocitest.Must(file.Bytes(1 << 20))))).Section(".initrd")
	archive := ocitest.Must(io.ReadAll(ocitest.Must(gzip.NewReader(io.NewSectionReader(section, 0, int64(section.VirtualSize))))))
	return regexp.MustCompile(`installer\.json\x00+(\{.*\})`).FindSubmatch(archive)[1]
}

func (m *machine) path(name string) string { return filepath.Join(m.top, name) }

func (m *machine) write(name, text string) {
	check(m, os.MkdirAll(filepath.Dir(m.path(name)), 0o755))
	check(m, os.WriteFile(m.path(name), []byte(text), 0o644))
}

func (m *machine) plug(name, at string, size int64, attributes ...string) *os.File {
	return drivetest.Plug(m, m.top, name, at, size, attributes...)
}

func (m *machine) unplug(name string) { check(m, os.Remove(m.path("sys/block/"+name))) }

type plainFile struct{ *os.File }

func (plainFile) Uncache() error { return nil }

func (m *machine) flash(disk *os.File, image *flash.Image) {
	check(m, disk.Truncate(0))
	check(m, disk.Truncate(diskSize))
	ocitest.Must(flash.Write(m.Context(), flash.Disk{Medium: plainFile{disk}, Size: diskSize, Blank: true}, image, nil))
}

// stick writes the installer to a USB stick that is large enough to be installed on.
func (m *machine) stick(name string, personal bootspec.Personal) {
	stick, image := m.plug(name, drivetest.OnUSB, diskSize), ocitest.Must(flash.ReadInstaller(m.cd, ocitest.Must(m.cd.Stat()).Size()))
	check(m, image.Personalise(personal))
	m.flash(stick, image)
}

// otherNode puts a node of another build on a disk, as its first boot leaves it.
func (m *machine) otherNode(disk *os.File) {
	table, _ := flashtest.Write(m, m.path("other.raw"), flashtest.Options{Root: 3 << 20})
	m.flash(disk, ocitest.Must(flash.ReadImage(openFile(m, m.path("other.raw")), table.Size)))
	ocitest.Must(gpt.Grow(disk, diskSize))
}

func (m *machine) run(ctx context.Context) (Outcome, error) {
	m.said = ""
	in := Installer{
		Top: m.top, Scan: func() bool { return false }, Now: func() time.Time { return time.Unix(1, 0).Add(m.elapsed) },
		Sleep: func(time.Duration) {
			m.elapsed += 2 * time.Second
			if happen := m.later[m.elapsed]; happen != nil {
				happen()
			}
		},
		Say: func(format string, args ...any) {
			m.said += fmt.Sprintf(format+"\n", args...)
			m.hear(fmt.Sprintf(format, args...))
		},
	}
	return in.Run(ctx, m.plan)
}

// expect runs the installer, and checks that it changed the disk named and no other. "" is none.
func (m *machine) expect(want Outcome, written string, patterns ...string) {
	m.Helper()
	devices, long := ocitest.Must(filepath.Glob(m.path("dev/*"))), time.Unix(1e9, 0)
	for _, device := range devices {
		check(m, os.Chtimes(device, long, long))
	}
	got, err := m.run(m.Context())
	said := fmt.Sprint(m.said, err)
	if got != want || (err != nil) != (want == Stop) {
		m.Fatalf("the outcome is %d, not %d:\n%s", got, want, said)
	}
	for _, device := range devices {
		if changed := !ocitest.Must(os.Stat(device)).ModTime().Equal(long); changed != (filepath.Base(device) == written) {
			m.Errorf("%s was to be written, and %s changed: %v\n%s", cmp.Or(written, "nothing"), filepath.Base(device), changed, said)
		}
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(said) {
			m.Errorf("no match of %q in:\n%s", pattern, strings.TrimSpace(said))
		}
	}
}
