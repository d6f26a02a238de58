//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// patience only ends a test that hangs. Emulation on a busy host is many times slower than on an idle one.
const patience = 10 * time.Minute

var emulators = map[rke2.Arch]struct{ program, machine, cpu, firmware, variables string }{
	rke2.AMD64: {"qemu-system-x86_64", "q35", "qemu64", "/usr/share/OVMF/OVMF_CODE_4M.fd", "/usr/share/OVMF/OVMF_VARS_4M.fd"},
	rke2.ARM64: {"qemu-system-aarch64", "virt", "cortex-a57", "/usr/share/AAVMF/AAVMF_CODE.fd", "/usr/share/AAVMF/AAVMF_VARS.fd"},
}

// machine is a computer with UEFI and one disk. It can be powered on many times.
type machine struct {
	name   string
	arch   rke2.Arch // default: amd64
	disk   string    // qcow2 if it is named so, or else raw
	device string    // QEMU's, for the disk; default: virtio-blk-pci
	nics   []nic
	extra  []string // more arguments for QEMU
	// secureBoot gives an amd64 machine firmware that trusts only OVMF's snakeoil key.
	secureBoot bool
}

// nic is a network card. None leads out of QEMU, except to another guest.
type nic struct {
	mac         string
	local, peer string // sockets; without them, nothing answers on the link
	unplugged   bool
}

// cable joins two cards.
func cable(macA, macB string) (a, b nic) {
	dir := socketDir()
	endA, endB := filepath.Join(dir, "a"), filepath.Join(dir, "b")
	return nic{mac: macA, local: endA, peer: endB}, nic{mac: macB, local: endB, peer: endA}
}

// socketDir is shorter than t.TempDir, since a socket's path has at most 107 bytes.
func socketDir() string { return ocitest.Must(os.MkdirTemp(programDir, "")) }

// guest is a machine from power on to power off.
type guest struct {
	t       testing.TB
	name    string
	log     string
	qemu    *exec.Cmd
	started time.Time
	off     chan struct{}
	monitor io.Writer
	serial  net.Conn
	shell   net.Conn
	results *json.Decoder
}

// powerOn starts the machine. A reboot ends the guest, as a power off does.
func (m machine) powerOn(t testing.TB) *guest {
	t.Helper()
	emulator, dir := emulators[cmp.Or(m.arch, rke2.AMD64)], socketDir()
	program := need(t, emulator.program)
	if m.secureBoot {
		emulator.machine += ",smm=on"
		emulator.firmware, emulator.variables = "/usr/share/OVMF/OVMF_CODE_4M.snakeoil.fd", "/usr/share/OVMF/OVMF_VARS_4M.snakeoil.fd"
		m.extra = append([]string{"-global", "driver=cfi.pflash01,property=secure,value=on"}, m.extra...)
	}
	variables := m.disk + ".vars"
	if _, err := os.Stat(variables); err != nil {
		fresh, err := os.ReadFile(emulator.variables)
		if err != nil {
			lacking(t, err.Error())
		}
		check(t, os.WriteFile(variables, fresh, 0o600))
	}
	g := &guest{t: t, name: m.name, log: filepath.Join(dir, "console"), started: time.Now(), off: make(chan struct{})}
	listener := ocitest.Must(net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, "shell")}))
	defer listener.Close()
	serial := ocitest.Must(net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, "serial")}))
	defer serial.Close()

	format := "raw"
	if filepath.Ext(m.disk) == ".qcow2" {
		format = "qcow2"
	}
	// Both guard against a disk that stops answering. With room for only one CPU, QEMU may drop the memory barriers that
	// its devices rely on. And the guest need not wait for the host's disk: the host's cache outlives cutPower.
	const cpus, cache = "1,maxcpus=2", "unsafe"
	args := []string{
		"-nodefaults", "-machine", emulator.machine, "-accel", "tcg", "-cpu", emulator.cpu, "-smp", cpus, "-m", "1536",
		"-display", "none", "-no-reboot", "-S", "-monitor", "stdio",
		"-chardev", "socket,id=serial,logfile=" + g.log + ",path=" + serial.Addr().String(), "-serial", "chardev:serial",
		"-drive", "if=pflash,format=raw,readonly=on,file=" + emulator.firmware,
		"-drive", "if=pflash,format=raw,file=" + variables,
		"-drive", "if=none,id=disk,cache=" + cache + ",format=" + format + ",file=" + m.disk,
		"-device", cmp.Or(m.device, "virtio-blk-pci") + ",drive=disk,bootindex=0",
		"-device", "virtio-rng-pci", "-device", "virtio-serial-pci",
		"-chardev", "socket,id=shell,path=" + listener.Addr().String(), "-device", "virtserialport,chardev=shell,name=shell",
	}
	var monitor string
	for i, card := range m.nics {
		id := fmt.Sprint("link", i)
		link := fmt.Sprintf("hubport,id=%s,hubid=%d", id, i)
		if card.local != "" {
			link = fmt.Sprintf("dgram,id=%s,local.type=unix,local.path=%s,remote.type=unix,remote.path=%s", id, card.local, card.peer)
		}
		args = append(args, "-netdev", link, "-device", fmt.Sprintf("virtio-net-pci,id=card%d,romfile=,netdev=%s,mac=%s", i, id, card.mac))
		if card.unplugged {
			monitor += fmt.Sprintf("set_link card%d off\n", i)
		}
	}

	var complaints strings.Builder
	g.qemu = exec.Command(program, append(args, m.extra...)...)
	g.monitor, g.qemu.Stderr = ocitest.Must(g.qemu.StdinPipe()), &complaints
	check(t, g.qemu.Start())
	go func() {
		_ = g.qemu.Wait() // what the guest did is judged from its console and its disk
		_ = listener.Close()
		close(g.off)
	}()
	t.Cleanup(func() {
		g.cutPower()
		if t.Failed() {
			t.Logf("the console of %s:\n%s\n%s", g.name, g.console(), &complaints)
		}
	})
	var err error
	if g.shell, err = listener.Accept(); err != nil {
		t.Fatalf("QEMU did not start for %s", g.name)
	}
	g.serial = ocitest.Must(serial.Accept())
	t.Cleanup(func() { _, _ = g.shell.Close(), g.serial.Close() })
	// The log has all that the serial port says, but the guest would stall if nobody read it.
	go func() { _, _ = io.Copy(io.Discard, g.serial) }()
	g.tell(monitor + "cont")
	g.results = json.NewDecoder(g.shell)
	return g
}

// tell gives QEMU's monitor a command, such as "set_link card0 off".
func (g *guest) tell(command string) {
	g.t.Helper()
	_, err := fmt.Fprintln(g.monitor, command)
	check(g.t, err)
}

// typeLine types on the serial console.
func (g *guest) typeLine(line string) {
	g.t.Helper()
	_, err := fmt.Fprint(g.serial, line, "\r")
	check(g.t, err)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var terminalCodes = regexp.MustCompile(`\x1b\[[0-9;=?!]*[A-Za-z]|\r`)

// console returns what the serial console has shown so far, as plain text.
func (g *guest) console() string {
	shown, _ := os.ReadFile(g.log) // QEMU may not have made it yet
	return terminalCodes.ReplaceAllString(string(shown), "")
}

// await returns as soon as the console shows a match of pattern.
func (g *guest) await(pattern string) {
	g.t.Helper()
	wanted, deadline := regexp.MustCompile(pattern), time.After(patience)
	for !wanted.MatchString(g.console()) {
		select {
		case <-time.After(50 * time.Millisecond):
		case <-deadline:
			g.t.Fatalf("%s has not shown %q in %s", g.name, pattern, patience)
		case <-g.off:
			if !wanted.MatchString(g.console()) {
				g.t.Fatalf("%s stopped before it showed %q", g.name, pattern)
			}
		}
	}
	g.t.Logf("%s showed %q after %s", g.name, pattern, time.Since(g.started).Round(time.Second))
}

// try runs a script as root in the guest, once it has booted that far, and returns its output without the last newline.
func (g *guest) try(script string) (string, error) {
	g.t.Helper()
	check(g.t, g.shell.SetDeadline(time.Now().Add(patience)))
	check(g.t, json.NewEncoder(g.shell).Encode(script))
	var result struct{ Output, Error string }
	if err := g.results.Decode(&result); err != nil {
		g.t.Fatalf("%s did not answer %q: %v", g.name, script, err)
	}
	said := strings.TrimSuffix(result.Output, "\n")
	if result.Error != "" {
		return said, errors.New(result.Error)
	}
	return said, nil
}

// sh is try for a script that must succeed.
func (g *guest) sh(script string) string {
	g.t.Helper()
	said, err := g.try(script)
	if err != nil {
		g.t.Fatalf("on %s: %s: %v\n%s", g.name, script, err, said)
	}
	return said
}

// expect checks that a script's output has a match of each pattern, in which ^ and $ are the ends of a line.
func (g *guest) expect(script string, patterns ...string) {
	g.t.Helper()
	said, err := g.try(script)
	if err != nil {
		g.t.Errorf("on %s: %s: %v\n%s", g.name, script, err, said)
		return
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(said) {
			g.t.Errorf("on %s: %s: no match of %q in:\n%s", g.name, script, pattern, said)
		}
	}
}

// cutPower loses whatever the guest has not handed to its disk.
func (g *guest) cutPower() {
	_ = g.qemu.Process.Kill() // it may be off already
	<-g.off
}

// awaitOff waits until the guest has powered off or rebooted by itself.
func (g *guest) awaitOff() {
	g.t.Helper()
	select {
	case <-g.off:
	case <-time.After(patience):
		g.t.Fatalf("%s is still running after %s", g.name, patience)
	}
}

// shutDown powers the guest off, and checks that nothing failed on the way.
func (g *guest) shutDown() {
	g.t.Helper()
	before := len(g.console())
	// Unlike try, this cannot count on an answer.
	check(g.t, json.NewEncoder(g.shell).Encode("systemctl poweroff"))
	g.awaitOff()
	// The one device-mapper device is the root, which is read-only and which systemd runs from.
	shown := regexp.MustCompile(`(Failed to finalize|Unable to finalize remaining) DM devices, ignoring`).ReplaceAllString(g.console()[before:], "")
	if !strings.Contains(shown, "reboot: Power down") {
		g.t.Errorf("%s stopped without powering down", g.name)
	}
	if trouble := regexp.MustCompile(`(?im)^.*(failed|unable to finalize).*$`).FindAllString(shown, -1); trouble != nil {
		g.t.Errorf("%s did not shut down cleanly:\n%s", g.name, strings.Join(trouble, "\n"))
	}
}
