package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
)

const prefix = "bundler-lab-"

var started atomic.Int32

// newName names a lab after this process, so that Sweep can tell when it has no owner.
func newName() (string, error) {
	pid := strconv.Itoa(os.Getpid())
	since := startTime(pid)
	if since == "" {
		return "", errors.New("a lab needs /proc")
	}
	return fmt.Sprintf("%s%s-%s-%d", prefix, pid, since, started.Add(1)), nil
}

// startTime tells a process from a later one with the same PID. It is "" for one that has ended.
func startTime(pid string) string {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) < 20 || fields[0] == "Z" {
		return ""
	}
	return fields[19]
}

func abandoned(path string) bool {
	parts := strings.Split(strings.TrimPrefix(filepath.Base(path), prefix), "-")
	return len(parts) == 3 && startTime(parts[0]) != parts[1]
}

// Sweep removes the cgroups and files of labs whose test has ended. There are
// such only if a lab's keeper was killed as well. Start calls it.
func Sweep() error {
	parents, err := cgroupParents(false)
	errs := []error{err}
	for _, parent := range parents {
		for _, path := range abandonedIn(parent.Path) {
			errs = append(errs, removeCgroups([]cgroup{{Path: path}}))
		}
	}
	for _, path := range abandonedIn(os.TempDir()) {
		errs = append(errs, os.RemoveAll(path))
	}
	return errors.Join(errs...)
}

func abandonedIn(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), prefix) && abandoned(entry.Name()) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}
