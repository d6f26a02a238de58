//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const nobody = 65534

// noTimeService and noChrony spare each boot a minute's wait for a time server.
const noTimeService, noChrony = "systemd.mask=systemd-timesyncd.service", "systemd.mask=chrony.service"

// shellUnit gives guest.try its other end. It does not depend on first boot, so it can tell why that failed.
const shellUnit = `[Service]
ExecStart=/usr/local/bin/guest shell /dev/virtio-ports/shell
`

// diskWorkspace builds disks from a real base, as a user who is not root. Its RKE2 is internal/dev/standin/guest.
type diskWorkspace struct {
	*workspace
	arch     rke2.Arch
	registry *images.Registry
	guest    []byte
	// kernelArgs may be changed between builds.
	kernelArgs []string
}

func newDiskWorkspace(t testing.TB, arch rke2.Arch) *diskWorkspace {
	t.Helper()
	return newDiskWorkspaceOn(t, arch, map[rke2.Arch]testBase{rke2.AMD64: debian12, rke2.ARM64: debianARM64}[arch])
}

func newDiskWorkspaceOn(t testing.TB, arch rke2.Arch, base testBase) *diskWorkspace {
	t.Helper()
	w := &diskWorkspace{workspace: newWorkspace(t), arch: arch, registry: images.Start(t)}
	w.useBase(base, isUnusedByGuests)
	console := map[rke2.Arch]string{rke2.AMD64: "ttyS0", rke2.ARM64: "ttyAMA0"}[arch]
	w.kernelArgs = []string{"console=" + console, "quiet", "systemd.show_status=true", "systemd.status_unit_format=name", "systemd.wants=guest-shell.service", noTimeService}
	if base == debian13 {
		w.kernelArgs = append(w.kernelArgs, noChrony)
	}
	w.compile("../cmd/bundler-node", "bundler-node")
	w.guest = w.release(rke2Tag, "guest")
	w.write("guest-shell.service", shellUnit)
	if os.Geteuid() == 0 {
		run(t, "chown", "-R", fmt.Sprint(nobody), w.dir)
		run(t, "chmod", "a+rx", filepath.Dir(w.dir), programDir, w.program)
	}
	return w
}

// release publishes a version of RKE2, and returns its program, which is also saved under name.
func (w *diskWorkspace) release(tag, name string) []byte {
	w.t.Helper()
	w.compile("../internal/dev/standin/guest", name, "-X main.version="+tag)
	program := ocitest.Must(os.ReadFile(w.path(name)))
	check(w.t, w.upstream.Release(upstream.Release{Tag: tag, Arches: []rke2.Arch{w.arch}, Payload: 256 << 10, Program: program}))
	return program
}

func (w *diskWorkspace) compile(source, name string, linkerFlags ...string) {
	w.t.Helper()
	cmd := exec.CommandContext(w.t.Context(), "go", "build", "-trimpath", "-ldflags", "-s -w "+strings.Join(linkerFlags, " "), "-o", w.path(name), source)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+string(w.arch))
	output(w.t, cmd)
}

// command runs bundler with no PATH, and never as root.
func (w *diskWorkspace) command(args ...string) *exec.Cmd {
	cmd := w.workspace.command(args...)
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

func (w *diskWorkspace) run(args ...string) {
	w.t.Helper()
	output(w.t, w.command(args...))
}

// diskArgs saves a profile, and returns the arguments that build it into the directory out.
// The profile is laid over one that has the base, a serial console and the guest's shell.
func (w *diskWorkspace) diskArgs(profile, formats, out string) []string {
	w.t.Helper()
	w.write("guest.yaml", profileHead+fmt.Sprintf(`arch: %s
os:
  base: ./base.tar
  login: none
  kernelArgs: [%s]
files:
  - {path: /usr/local/bin/guest, from: guest}
  - {path: /usr/local/lib/systemd/system/guest-shell.service, from: guest-shell.service}
`, w.arch, strings.Join(w.kernelArgs, ", ")))
	w.write("edge.yaml", "apiVersion: bundler/v1\nname: edge\nextends: guest.yaml\n"+profile)
	return []string{
		"build", "edge.yaml", "-o", out, "--key", "edge.key", "--format", formats, "--node-binary", "bundler-node",
		"--mirror", w.upstream.Mirror(), "--registry-mirror", w.registry.Mirror(),
	}
}

// built returns the one file in the directory out whose name ends so.
func (w *diskWorkspace) built(out, suffix string) string {
	w.t.Helper()
	found := ocitest.Must(filepath.Glob(w.path(out + "/*" + suffix)))
	if len(found) != 1 {
		w.t.Fatalf("%s holds %v, not one *%s", out, found, suffix)
	}
	return found[0]
}

// flash writes an image to a new file, and lengthens that by spareBytes, as a real disk is larger than its image.
func (w *diskWorkspace) flash(image, name string, flags ...string) string {
	w.t.Helper()
	w.run(append([]string{"flash", image, name, "--key", "edge.pub", "--yes"}, flags...)...)
	check(w.t, os.Truncate(w.path(name), ocitest.Must(os.Stat(w.path(name))).Size()+spareBytes))
	return w.path(name)
}

// partitionOf opens a raw disk until the test ends, and finds a partition on it.
func partitionOf(t testing.TB, disk string, name bootspec.Partition) (*os.File, gpt.Partition) {
	t.Helper()
	file, err := os.OpenFile(disk, os.O_RDWR, 0)
	check(t, err)
	t.Cleanup(func() { check(t, file.Close()) })
	table, err := gpt.Read(file, ocitest.Must(file.Stat()).Size())
	check(t, err)
	return file, table.Partitions[name]
}

// cutOut copies a partition to a file, for programs that take no offset.
func cutOut(t testing.TB, disk string, name bootspec.Partition) string {
	t.Helper()
	_, part := partitionOf(t, disk, name)
	path := filepath.Join(t.TempDir(), string(name))
	run(t, "dd", "if="+disk, "of="+path, "bs=1M", "conv=sparse", "iflag=skip_bytes,count_bytes", fmt.Sprint("skip=", part.Offset), fmt.Sprint("count=", part.Size))
	return path
}

// espHolds searches all of the ESP, free clusters included.
func espHolds(t testing.TB, disk, text string) bool {
	t.Helper()
	file, esp := partitionOf(t, disk, bootspec.ESP)
	return bytes.Contains(ocitest.Must(io.ReadAll(esp.Reader(file))), []byte(text))
}

func checkGPT(t testing.TB, disk string) {
	t.Helper()
	said := run(t, "sgdisk", "--verify", disk)
	if !strings.Contains(said, "No problems found") || strings.Contains(said, "Warning") {
		t.Errorf("sgdisk on %s:\n%s", disk, said)
	}
}

// checkAtRest shows that a disk which was shut down needs no repair.
func checkAtRest(t testing.TB, disk string) {
	t.Helper()
	_, data := partitionOf(t, disk, bootspec.Data)
	filesystem := fmt.Sprintf("%s?offset=%d", disk, data.Offset)
	if said := run(t, "dumpe2fs", "-h", filesystem); strings.Contains(said, "needs_recovery") {
		t.Errorf("the data partition of %s was left mounted:\n%s", disk, said)
	}
	run(t, "e2fsck", "-fn", filesystem)
	run(t, "fsck.vfat", "-n", cutOut(t, disk, bootspec.ESP))
}
