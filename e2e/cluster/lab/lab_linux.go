package lab

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// Options say what the hosts of a lab are made of.
type Options struct {
	// Root is a directory that holds a system with systemd. Each host writes to an overlay of its own on it.
	Root string
	// Mounts maps a path on each host to a directory of this machine, which is shown there read-only.
	Mounts map[string]string
	// Env is the environment of the commands that Host.Run starts.
	Env []string
	// OnlyCgroup2 hides the version 1 hierarchies from the hosts, on a machine that has both versions.
	OnlyCgroup2 bool
}

// Lab is a bridge and the hosts on it. Several labs can run at once.
type Lab struct {
	options Options
	dir     string
	cgroups []cgroup
	keeper  *exec.Cmd
	// lifeline is the keeper's standard input, which the kernel closes if this process dies.
	lifeline io.Closer
	log      bytes.Buffer
	hubPID   string
}

// Start makes a lab with no hosts. The program must have called Main first.
func Start(options Options) (*Lab, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("a lab makes namespaces and cgroups, which needs root")
	}
	parents, err := cgroupParents(options.OnlyCgroup2)
	if err != nil {
		return nil, err
	}
	if err := Sweep(); err != nil {
		return nil, err
	}
	name, err := newName()
	if err != nil {
		return nil, err
	}
	l := &Lab{options: options, dir: filepath.Join(os.TempDir(), name), cgroups: beneath(parents, name)}
	return l, l.startKeeper()
}

func (l *Lab) startKeeper() (err error) {
	l.keeper = again(keeperRole, remains{Dir: l.dir, Cgroups: l.cgroups})
	// In a session of its own, the keeper outlives a Ctrl-C that ends the test.
	l.keeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	l.keeper.Stderr = &l.log
	if l.lifeline, err = l.keeper.StdinPipe(); err != nil {
		return err
	}
	output, err := l.keeper.StdoutPipe()
	if err != nil {
		return err
	}
	if err := l.keeper.Start(); err != nil {
		return err
	}
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		return errors.Join(errors.New("the lab did not start"), l.Close())
	}
	l.hubPID = strings.TrimSpace(line)
	return nil
}

// Name is unique to this lab. Its directory and its cgroups bear it.
func (l *Lab) Name() string { return filepath.Base(l.dir) }

// Media returns the directory of this machine that every host sees, read-only, as /media.
func (l *Lab) Media() string { return filepath.Join(l.dir, "media") }

// Close ends every host, and removes the lab's cgroups and files.
func (l *Lab) Close() error {
	if err := errors.Join(l.lifeline.Close(), l.keeper.Wait()); err != nil {
		return fmt.Errorf("lab %s: %w: %s", l.Name(), err, &l.log)
	}
	return nil
}

// inHub returns a command line that runs argv in the hub's namespaces.
func (l *Lab) inHub(argv ...string) []string {
	return append([]string{"nsenter", "--target", l.hubPID, "--net", "--mount", "--pid", "--"}, argv...)
}
