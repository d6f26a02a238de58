//go:build cluster

package lab

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// ownerVariable makes the test program start a lab, print its name and its keeper's PID, and wait to be killed.
const ownerVariable = "LAB_TEST_OWNER"

func options() Options {
	return Options{Root: filepath.Join(os.Getenv("BUNDLER_TEST_CLUSTER"), "rootfs"), Env: []string{"PATH=/usr/sbin:/usr/bin"}}
}

func TestMain(m *testing.M) {
	Main()
	if os.Getenv("BUNDLER_TEST_CLUSTER") == "" {
		fmt.Println("BUNDLER_TEST_CLUSTER is not set; run these tests with make e2e-cluster")
		os.Exit(1)
	}
	if os.Getenv(ownerVariable) == "" {
		os.Exit(m.Run())
	}
	l, err := Start(options())
	if err == nil {
		_, err = l.Add(context.Background(), "one", 10)
	}
	if err != nil {
		panic(err)
	}
	fmt.Println(l.Name(), l.keeper.Process.Pid, l.hubPID)
	time.Sleep(time.Minute)
	panic(l.Close())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, options Options) *Lab {
	t.Helper()
	l, err := Start(options)
	check(t, err)
	t.Cleanup(func() {
		check(t, l.Close())
		if left := traces(t, l.Name(), l.hubPID); len(left) > 0 {
			t.Errorf("the lab left %q behind", left)
		}
	})
	return l
}

func add(t *testing.T, l *Lab, name string, number int) *Host {
	t.Helper()
	h, err := l.Add(t.Context(), name, number)
	check(t, err)
	return h
}

func shell(t *testing.T, h *Host, script string) string {
	t.Helper()
	result, err := h.Run(t.Context(), "sh", "-ec", script)
	check(t, h.failure(result, err))
	return strings.TrimSpace(result.Stdout)
}

// traces lists the processes, mounts, cgroups and files that the machine has of a lab.
func traces(t *testing.T, name, hubPID string) (found []string) {
	t.Helper()
	if startTime(hubPID) != "" {
		found = append(found, "the hub")
	}
	for _, pattern := range []string{"/proc/[0-9]*/cgroup", "/proc/[0-9]*/cmdline", "/proc/[0-9]*/mountinfo"} {
		files, _ := filepath.Glob(pattern)
		for _, file := range files {
			if text, _ := os.ReadFile(file); strings.Contains(string(text), name) {
				found = append(found, file)
			}
		}
	}
	parents, err := cgroupParents(false)
	check(t, err)
	for _, parent := range append(parents, cgroup{Path: os.TempDir()}) {
		if path := filepath.Join(parent.Path, name); exists(path) {
			found = append(found, path)
		}
	}
	return found
}

func TestHostsReachEachOtherButNoOtherLab(t *testing.T) {
	first, second := start(t, options()), start(t, options())
	server, neighbour, stranger := add(t, first, "server", 10), add(t, first, "neighbour", 11), add(t, second, "stranger", 12)
	check(t, os.WriteFile(filepath.Join(first.Media(), "page"), []byte("hello"), 0o644))
	shell(t, server, "systemd-run --service-type=forking busybox httpd -h /media")
	const get = "curl -s --max-time 1 http://192.0.2.10/page || echo nothing"
	if got := shell(t, neighbour, get); got != "hello" {
		t.Errorf("a host of the same lab got %q", got)
	}
	if got := shell(t, stranger, get); got != "nothing" {
		t.Errorf("a host of another lab got %q", got)
	}
	result, err := server.Run(t.Context(), "sh", "-c", "hostname; echo oh >&2; exit 3")
	if want := (Result{"server\n", "oh\n", 3}); err != nil || result != want {
		t.Errorf("got %+v and %v, want %+v", result, err, want)
	}
}

func TestOnlyTheDiskOutlastsABoot(t *testing.T) {
	h := add(t, start(t, options()), "one", 10)
	check(t, h.WriteFile(t.Context(), "/etc/new/file", []byte("kept"), 0o600))
	for name, restart := range map[string]func(){
		"a reboot":    func() { check(t, h.Reboot(t.Context())) },
		"a power cut": func() { check(t, h.PowerOff(t.Context())); check(t, h.Boot(t.Context())) },
	} {
		before := shell(t, h, "touch /run/lost; cat /proc/sys/kernel/random/boot_id")
		restart()
		if after := shell(t, h, "test ! -e /run/lost; cat /proc/sys/kernel/random/boot_id"); after == before {
			t.Errorf("the boot ID is the same after %s", name)
		}
		if text, err := h.ReadFile(t.Context(), "/etc/new/file"); string(text) != "kept" {
			t.Errorf("after %s the file holds %q: %v", name, text, err)
		}
	}
}

func TestAHostWithOnlyCgroup2(t *testing.T) {
	only2 := options()
	only2.OnlyCgroup2 = true
	h := add(t, start(t, only2), "one", 10)
	got := shell(t, h, "stat -f -c %T /sys/fs/cgroup; systemd-run --quiet --pipe --unit probe grep ^0:: /proc/self/cgroup")
	if want := "cgroup2fs\n0::/system.slice/probe.service"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAKilledTestLeavesNothingBehind(t *testing.T) {
	for name, withKeeper := range map[string]bool{"its keeper cleans up": false, "the next lab cleans up after its keeper": true} {
		t.Run(name, func(t *testing.T) {
			owner := exec.Command(os.Args[0])
			owner.Env, owner.Stderr = append(os.Environ(), ownerVariable+"=1"), os.Stderr
			output, err := owner.StdoutPipe()
			check(t, err)
			check(t, owner.Start())
			var lab, hubPID string
			keeper := 0
			_, err = fmt.Fscanln(bufio.NewReader(output), &lab, &keeper, &hubPID)
			check(t, err)
			if len(traces(t, lab, hubPID)) < 4 {
				t.Fatal("the running lab is not seen, so this test would prove nothing")
			}
			if withKeeper {
				process, err := os.FindProcess(keeper)
				check(t, err)
				check(t, process.Kill())
			}
			check(t, owner.Process.Kill())
			_ = owner.Wait()
			if withKeeper {
				start(t, options())
			}
			for deadline := time.Now().Add(30 * time.Second); len(traces(t, lab, hubPID)) > 0; time.Sleep(100 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("the lab left %q behind", traces(t, lab, hubPID))
				}
			}
		})
	}
}
