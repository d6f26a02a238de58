//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
)

// openTerminal returns the end of a terminal that sshd would hold, and the end for its program.
func openTerminal(t *testing.T) (far, near *os.File) {
	t.Helper()
	far, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		lacking(t, err.Error())
	}
	fd := int(far.Fd())
	check(t, errors.Join(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0), unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 100})))
	near, err = os.OpenFile(fmt.Sprint("/dev/pts/", ocitest.Must(unix.IoctlGetInt(fd, unix.TIOCGPTN))), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	return far, near
}

// startHeld starts an apply, and returns while it waits for its token, which resume sends.
func startHeld(t *testing.T, cmd *exec.Cmd) (resume func()) {
	t.Helper()
	fifo := filepath.Join(t.TempDir(), "token")
	check(t, unix.Mkfifo(fifo, 0o600))
	cmd.Args = append(cmd.Args, "--token-file", fifo)
	check(t, cmd.Start())
	// This fails until the other end is open.
	token, err := os.OpenFile(fifo, os.O_WRONLY|unix.O_NONBLOCK, 0)
	for deadline := time.Now().Add(time.Minute); errors.Is(err, unix.ENXIO) && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
		token, err = os.OpenFile(fifo, os.O_WRONLY|unix.O_NONBLOCK, 0)
	}
	check(t, err)
	return func() {
		_, _ = token.WriteString(joinToken) // fails if the program has died, which the caller finds
		check(t, token.Close())
	}
}

func TestApplyFinishesAfterItsConnectionDrops(t *testing.T) {
	o := newOperator(t)
	o.buildAs("new", nextTag, profileHead)
	// From a registry, so that there are progress bars to draw.
	ref := startRegistry(t) + "/edge:v1"
	o.run("push", "new", ref)

	for _, kind := range []string{"terminal", "pipe"} {
		t.Run(kind, func(t *testing.T) {
			root := t.TempDir()
			cmd := o.apply(root, ref)
			var far, near *os.File
			if kind == "terminal" {
				far, near = openTerminal(t)
				cmd.Stdin, cmd.SysProcAttr = near, &syscall.SysProcAttr{Setsid: true, Setctty: true}
			} else {
				var err error
				far, near, err = os.Pipe()
				check(t, err)
			}
			cmd.Stdout, cmd.Stderr = near, near
			resume := startHeld(t, cmd)
			check(t, errors.Join(near.Close(), far.Close()))
			resume()
			if err := cmd.Wait(); !cmd.ProcessState.Exited() {
				t.Fatalf("apply was ended: %v", err)
			}
			o.wantActive(t, root, "new")
		})
	}
}

func TestAHangUpDoesNotReachDNF(t *testing.T) {
	need(t, "dnf")
	if os.Geteuid() != 0 {
		t.Skip("dnf installs only as root")
	}
	o, root := newOperator(t), t.TempDir()
	o.write("vendor.asc", string(ocitest.Must(o.upstream.Packages(upstream.Packages{Tags: []string{rke2Tag}}))))
	o.buildAs("rpms", rke2Tag, rpmProfile)
	cmd := o.apply(root, "rpms")
	cmd.Stderr, cmd.SysProcAttr = t.Output(), &syscall.SysProcAttr{Setpgid: true}
	startHeld(t, cmd)()
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	// A shell passes a hang-up on to the whole group. So many of them leave no step out.
	for {
		select {
		case err := <-ended:
			check(t, err)
			o.wantActive(t, root, "rpms")
			return
		case <-time.After(2 * time.Millisecond):
			_ = unix.Kill(-cmd.Process.Pid, unix.SIGHUP) // it may have just ended
		}
	}
}
