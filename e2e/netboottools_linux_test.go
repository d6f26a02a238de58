//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/dev/ocitest"
)

// privateNet is a network namespace that lasts until the test ends. It has only the links that the test gives it.
type privateNet struct {
	t    testing.TB
	file *os.File
}

const ownNetwork = "/proc/thread-self/ns/net"

func newPrivateNet(t testing.TB) privateNet {
	t.Helper()
	if os.Geteuid() != 0 {
		lacking(t, "only root can make a network namespace")
	}
	n, made := privateNet{t: t}, make(chan error)
	go func() {
		// The thread stays locked, so it ends with the goroutine.
		runtime.LockOSThread()
		err := unix.Unshare(unix.CLONE_NEWNET)
		if err == nil {
			n.file, err = os.Open(ownNetwork)
		}
		made <- err
	}()
	if err := <-made; err != nil {
		lacking(t, "no network namespace: "+err.Error())
	}
	t.Cleanup(func() { check(t, n.file.Close()) })
	return n
}

// do runs f in the namespace. The sockets that f opens and the programs that it starts stay there.
func (n privateNet) do(f func()) {
	n.t.Helper()
	runtime.LockOSThread()
	home := ocitest.Must(os.Open(ownNetwork))
	defer home.Close()
	check(n.t, unix.Setns(int(n.file.Fd()), unix.CLONE_NEWNET))
	defer func() {
		check(n.t, unix.Setns(int(home.Fd()), unix.CLONE_NEWNET))
		runtime.UnlockOSThread()
	}()
	f()
}

// ip runs each line as arguments of ip.
func (n privateNet) ip(lines ...string) {
	n.t.Helper()
	n.do(func() {
		for _, line := range lines {
			run(n.t, "ip", strings.Fields(line)...)
		}
	})
}

// connect joins a new link to a new eth0 in the other namespace, and brings both up.
func (n privateNet) connect(name string, other privateNet) {
	n.t.Helper()
	n.ip(fmt.Sprintf("link add %s type veth peer name eth0 netns /proc/%d/fd/%d", name, os.Getpid(), other.file.Fd()), "link set "+name+" up")
	other.ip("link set eth0 up")
}

// netService is a program that runs in a privateNet.
type netService struct {
	t     testing.TB
	cmd   *exec.Cmd
	log   string
	out   strings.Builder
	ended chan struct{}
}

func (n privateNet) start(cmd *exec.Cmd) *netService {
	n.t.Helper()
	log := ocitest.Must(os.Create(filepath.Join(n.t.TempDir(), "log")))
	defer log.Close()
	s := &netService{t: n.t, cmd: cmd, log: log.Name(), ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &s.out, log
	n.do(func() { check(n.t, cmd.Start()) })
	go func() {
		_ = cmd.Wait() // its exit code is judged by whoever stops it
		close(s.ended)
	}()
	n.t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended already
		<-s.ended
		if n.t.Failed() || testing.Verbose() {
			n.t.Logf("%s said:\n%s", filepath.Base(cmd.Path), s.said())
		}
	})
	return s
}

func (s *netService) said() string { return string(ocitest.Must(os.ReadFile(s.log))) }

// await returns as soon as the program's standard error has a match of pattern.
func (s *netService) await(pattern string) {
	s.t.Helper()
	wanted, deadline := regexp.MustCompile(pattern), time.After(patience)
	for !wanted.MatchString(s.said()) {
		select {
		case <-time.After(50 * time.Millisecond):
		case <-deadline:
			s.t.Fatalf("%s has not said %q in %s", s.cmd, pattern, patience)
		case <-s.ended:
			if !wanted.MatchString(s.said()) {
				s.t.Fatalf("%s ended before it said %q", s.cmd, pattern)
			}
		}
	}
}

// wait returns the standard output of a program that must end with this exit code.
func (s *netService) wait(code int) string {
	s.t.Helper()
	select {
	case <-s.ended:
	case <-time.After(patience):
		s.t.Fatalf("%s is still running after %s", s.cmd, patience)
	}
	if got := s.cmd.ProcessState.ExitCode(); got != code {
		s.t.Fatalf("%s ended with %d, not %d", s.cmd, got, code)
	}
	return s.out.String()
}

// stop is wait after a SIGTERM.
func (s *netService) stop(code int) string {
	s.t.Helper()
	check(s.t, s.cmd.Process.Signal(syscall.SIGTERM))
	return s.wait(code)
}

// startSiteDHCP runs dnsmasq as a site's DHCP server, which knows nothing of booting.
func (n privateNet) startSiteDHCP(link string, flags ...string) *netService {
	n.t.Helper()
	s := n.start(exec.Command(need(n.t, "dnsmasq"), append([]string{
		"--no-daemon", "--conf-file=/dev/null", "--port=0", "--no-resolv", "--no-hosts", "--no-ping", "--leasefile-ro",
		"--interface=" + link, "--dhcp-range=192.0.2.100,192.0.2.199,1h", "--dhcp-authoritative",
	}, flags...)...))
	s.await("DHCP, IP range")
	return s
}

// newRack returns a site with a switch and a DHCP server, and a machine for netboot, whose eth0 is on that switch.
func newRack(t testing.TB) (site, host privateNet) {
	t.Helper()
	site, host = newPrivateNet(t), newPrivateNet(t)
	site.ip("link add switch type bridge", "address add 192.0.2.1/24 dev switch", "link set switch up")
	site.connect("host", host)
	site.ip("link set host master switch")
	host.ip("address add 192.0.2.5/24 dev eth0")
	site.startSiteDHCP("switch")
	return site, host
}
