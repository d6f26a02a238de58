package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroup is one directory in one hierarchy.
type cgroup struct {
	// Controllers is as in /proc/self/cgroup: "cpu,cpuacct", "name=systemd", or "" for version 2.
	Controllers string
	Path        string
}

// mountName is the hierarchy's directory in /sys/fs/cgroup, on a machine that has version 1.
func (c cgroup) mountName() string {
	if c.Controllers == "" {
		return "unified"
	}
	return strings.TrimPrefix(c.Controllers, "name=")
}

// cgroupParents returns, for each mounted hierarchy, the cgroup in which labs are made.
// That is this process's own wherever it can be, so that its limits hold for the hosts too.
func cgroupParents(onlyVersion2 bool) ([]cgroup, error) {
	text, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var parents []cgroup
	for line := range strings.Lines(string(text)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		own := cgroup{Controllers: fields[1]}
		if own.Controllers == "" && exists(cgroupRoot+"/cgroup.controllers") {
			return []cgroup{{Path: delegating(filepath.Join(cgroupRoot, fields[2]))}}, nil
		}
		own.Path = filepath.Join(cgroupRoot, own.mountName(), fields[2])
		if exists(own.Path) && (own.Controllers == "" || !onlyVersion2) {
			parents = append(parents, own)
		}
	}
	if len(parents) == 0 {
		return nil, fmt.Errorf("no cgroup hierarchy that a lab can use is mounted in %s", cgroupRoot)
	}
	return parents, nil
}

// podControllers are those of version 2 without which no pod starts.
var podControllers = []string{"cpu", "memory", "pids"}

// podControllersIn returns those of podControllers that a file such as cgroup.controllers lists.
func podControllersIn(file string) []string {
	text, _ := os.ReadFile(file)
	return slices.DeleteFunc(strings.Fields(string(text)), func(name string) bool { return !slices.Contains(podControllers, name) })
}

// delegating returns the nearest cgroup, from path upwards, that passes podControllers on to its children, or else the root.
// In version 2, one that holds a process cannot, unless it is the root.
func delegating(path string) string {
	for ; path != cgroupRoot; path = filepath.Dir(path) {
		if len(podControllersIn(path+"/cgroup.subtree_control")) == len(podControllers) {
			break
		}
	}
	return path
}

func beneath(parents []cgroup, name string) []cgroup {
	children := slices.Clone(parents)
	for i := range children {
		children[i].Path = filepath.Join(children[i].Path, name)
	}
	return children
}

// makeCgroups makes the cgroups. With delegate, they pass podControllers on, and so can hold no process.
func makeCgroups(cgroups []cgroup, delegate bool) error {
	var errs []error
	for _, c := range cgroups {
		errs = append(errs, os.Mkdir(c.Path, 0o755))
		// A new cpuset has no processor and no memory, and takes no process until it has.
		if slices.Contains(strings.Split(c.Controllers, ","), "cpuset") {
			for _, file := range []string{"/cpuset.cpus", "/cpuset.mems"} {
				value, err := os.ReadFile(filepath.Dir(c.Path) + file)
				errs = append(errs, err, os.WriteFile(c.Path+file, value, 0))
			}
		}
		if c.Controllers == "" && delegate {
			// systemd has the root pass on only the controllers that its units ask for, and cpu is seldom among them.
			errs = append(errs, passControllersOn(filepath.Dir(c.Path)), passControllersOn(c.Path))
		}
	}
	return errors.Join(errs...)
}

func passControllersOn(path string) error {
	for _, controller := range podControllersIn(path + "/cgroup.controllers") {
		if err := os.WriteFile(path+"/cgroup.subtree_control", []byte("+"+controller), 0); err != nil {
			return fmt.Errorf("enabling the controller %s beneath %s: %w", controller, path, err)
		}
	}
	return nil
}

// removeCgroups removes the cgroups with all beneath them. It waits for processes that are still dying.
func removeCgroups(cgroups []cgroup) error {
	deadline := time.Now().Add(30 * time.Second)
	var errs []error
	for _, c := range cgroups {
		err := removeTree(c.Path)
		for errors.Is(err, unix.EBUSY) && time.Now().Before(deadline) {
			time.Sleep(50 * time.Millisecond)
			err = removeTree(c.Path)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func removeTree(path string) error {
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		if err := removeTree(filepath.Join(path, entry.Name())); err != nil {
			return err
		}
	}
	if err := unix.Rmdir(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("removing the cgroup %s: %w", path, err)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
