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

// delegating returns the nearest cgroup, from path upwards, that passes controllers on to its children.
// In version 2, one that holds a process cannot, unless it is the root.
func delegating(path string) string {
	for ; path != cgroupRoot; path = filepath.Dir(path) {
		if enabled, _ := os.ReadFile(path + "/cgroup.subtree_control"); strings.Contains(string(enabled), "memory") {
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

// makeCgroups makes the cgroups. With delegate, they pass all their controllers on, and so can hold no process.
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
			available, err := os.ReadFile(c.Path + "/cgroup.controllers")
			errs = append(errs, err)
			for controller := range strings.FieldsSeq(string(available)) {
				errs = append(errs, os.WriteFile(c.Path+"/cgroup.subtree_control", []byte("+"+controller), 0))
			}
		}
	}
	return errors.Join(errs...)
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
