package lab

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	bridge  = "br0"
	gateway = "192.0.2.1"
)

// remains is what a lab has on the machine besides its processes.
// Its mounts and links are in its own namespaces, and vanish with those.
type remains struct {
	Dir     string
	Cgroups []cgroup
}

func (r remains) remove() error {
	return errors.Join(removeCgroups(r.Cgroups), os.RemoveAll(r.Dir))
}

// keep starts the hub and prints its PID. When standard input ends, it ends the lab and removes its remains.
func keep(r remains) (err error) {
	// The parent-death signal is sent when the thread that started the child ends.
	runtime.LockOSThread()
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop <- syscall.SIGHUP
	}()

	defer func() { err = errors.Join(err, r.remove()) }()
	if err := errors.Join(os.Mkdir(r.Dir, 0o700), os.Mkdir(filepath.Join(r.Dir, "media"), 0o755), makeCgroups(r.Cgroups, true)); err != nil {
		return err
	}
	hub := again(hubRole, nil)
	hub.Stderr = os.Stderr
	hub.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	ready, err := hub.StdoutPipe()
	if err != nil {
		return err
	}
	if err := hub.Start(); err != nil {
		return err
	}
	if _, err = ready.Read(make([]byte, 1)); err == nil {
		fmt.Println(hub.Process.Pid)
		<-stop
	}
	// The hub can be waited for only once every other process of its namespace is gone.
	_ = hub.Process.Kill()
	_ = hub.Wait()
	return err
}

// holdBridge makes the bridge, says so on standard output, and then reaps orphans for ever.
func holdBridge() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making the mounts private: %w", err)
	}
	if err := mount("proc", "/proc", "proc", 0, ""); err != nil {
		return err
	}
	err := ip("link set lo up", "link add "+bridge+" address "+mac(1)+" type bridge", "address add "+gateway+"/24 dev "+bridge, "link set "+bridge+" up")
	if err != nil {
		return err
	}
	// A router answers at once that there is no way out, where a mere host would let a client wait.
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0); err != nil {
		return err
	}
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	fmt.Println()
	for range ended {
		for pid := 1; pid > 0; {
			pid, _ = unix.Wait4(-1, nil, unix.WNOHANG, nil)
		}
	}
	return nil
}
