package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// machine is all that it takes to boot a host.
type machine struct {
	Name   string
	Number int
	// Dir holds the host's disk.
	Dir     string
	Root    string
	Mounts  map[string]string
	Cgroups []cgroup
}

func (m machine) address() string { return fmt.Sprintf("192.0.2.%d", m.Number) }

// pidFile holds the PID of the host's systemd in the hub's namespace, while the host is on.
func (m machine) pidFile() string { return filepath.Join(m.Dir, "pid") }

// mac is the same at every boot, so that what the neighbours remember stays true.
func mac(number int) string { return fmt.Sprintf("02:00:00:00:00:%02x", number) }

// power runs a host until it is off. In a PID namespace, reboot(2) ends PID 1 as if by SIGHUP.
func power(m machine) error {
	for {
		status, err := m.runOnce()
		if err != nil || status.Signal() != syscall.SIGHUP {
			return err
		}
	}
}

func (m machine) runOnce() (status syscall.WaitStatus, err error) {
	if err := makeCgroups(m.Cgroups, false); err != nil {
		return 0, err
	}
	systemd := again(initRole, m)
	systemd.Stderr = os.Stderr
	systemd.SysProcAttr = &syscall.SysProcAttr{
		Setsid:     true,
		Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
	}
	// The new process waits for the end of its input, and by then has its cgroups and its link.
	gate, err := systemd.StdinPipe()
	if err != nil {
		return 0, err
	}
	entered, err := systemd.StdoutPipe()
	if err != nil {
		return 0, err
	}
	if err := systemd.Start(); err != nil {
		return 0, err
	}
	pid := strconv.Itoa(systemd.Process.Pid)
	err = errors.Join(m.plugIn(pid), gate.Close())
	// Nobody learns the PID until the host has its own root, since a command would otherwise act on the machine's files.
	if err == nil {
		_, err = entered.Read(make([]byte, 1))
	}
	if err == nil {
		err = os.WriteFile(m.pidFile(), []byte(pid), 0o644)
	}
	if err != nil {
		_ = systemd.Process.Kill()
	}
	_ = systemd.Wait()
	// The kernel removes the link with the host's namespace, but maybe not before the next boot.
	_ = ip("link delete " + m.link())
	return systemd.ProcessState.Sys().(syscall.WaitStatus), errors.Join(err, os.RemoveAll(m.pidFile()), removeCgroups(m.Cgroups))
}

func (m machine) link() string { return fmt.Sprintf("host%d", m.Number) }

func (m machine) plugIn(pid string) error {
	for _, c := range m.Cgroups {
		if err := os.WriteFile(c.Path+"/cgroup.procs", []byte(pid), 0); err != nil {
			return err
		}
	}
	return ip(
		fmt.Sprintf("link add %s type veth peer name eth0 address %s netns %s", m.link(), mac(m.Number), pid),
		fmt.Sprintf("link set %s master %s up", m.link(), bridge),
	)
}
