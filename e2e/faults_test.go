//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
)

const (
	laterTag     = "v1.34.4+rke2r1"
	laterPayload = 4 << 20
	laterCore    = "rke2-images-core.linux-amd64.tar.zst"
)

// smallDisk mounts a filesystem of size bytes, and returns its path.
func (w *workspace) smallDisk(name string, size int64) string {
	w.t.Helper()
	dir := w.path(name)
	if err := os.Mkdir(dir, 0o755); err != nil {
		w.t.Fatal(err)
	}
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", size)); err != nil {
		w.t.Skipf("this user cannot mount: %v", err)
	}
	w.t.Cleanup(func() { _ = syscall.Unmount(dir, 0) })
	return dir
}

func (w *workspace) enlarge(disk string) {
	w.t.Helper()
	if err := syscall.Mount("", disk, "", syscall.MS_REMOUNT, "size=1g"); err != nil {
		w.t.Fatal(err)
	}
}

// laterArgs publishes a larger release, and returns the arguments that build it. One job
// keeps each download to one connection, so that counts of bytes are exact.
func (w *workspace) laterArgs(more string) []string {
	w.t.Helper()
	if err := w.upstream.Release(upstream.Release{Tag: laterTag, Payload: laterPayload}); err != nil {
		w.t.Fatal(err)
	}
	w.upstream.Reset()
	return append(w.buildArgs(strings.Replace(profileHead, rke2Tag, laterTag, 1)+more), "--jobs", "1")
}

func (w *workspace) wantCoreSentOnce() {
	w.t.Helper()
	size := ocitest.Must(os.Stat(w.upstream.Path("https://github.com/rancher/rke2/releases/download/" + laterTag + "/" + laterCore))).Size()
	if sent := w.upstream.Bytes(laterCore); sent != size {
		w.t.Errorf("%d bytes were sent for a file of %d", sent, size)
	}
}

// keeps fails the test if do changes, adds or removes anything among paths.
func (w *workspace) keeps(paths string, do func()) {
	w.t.Helper()
	list := fmt.Sprintf("find %[1]s | sort; find %[1]s -type f -exec sha256sum {} + | sort", paths)
	before := w.shell(list)
	do()
	if after := w.shell(list); after != before {
		w.t.Errorf("there was\n%s\nand there is\n%s", before, after)
	}
}

// interrupt sends Ctrl-C to a command once it is ready, and wants it to end for that reason.
func (w *workspace) interrupt(args []string, ready func(pid int) bool) {
	w.t.Helper()
	var said bytes.Buffer
	cmd := w.command(args...)
	cmd.Stderr = &said
	check(w.t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for !ready(cmd.Process.Pid) {
		select {
		case err := <-ended:
			w.t.Fatalf("bundler %s ended before it could be stopped: %v\n%s", args, err, &said)
		case <-time.After(10 * time.Millisecond):
		}
	}
	// Sooner than a stall, the shortest of these waits, ends by itself.
	defer time.AfterFunc(15*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
	check(w.t, cmd.Process.Signal(os.Interrupt))
	if err := <-ended; cmd.ProcessState.ExitCode() != 130 {
		w.t.Fatalf("bundler %s: %v, want exit status 130\n%s", args, err, &said)
	}
}

func TestABuildLeavesAStalledServerAndResumes(t *testing.T) {
	t.Parallel()
	const app = "reg.test/app:v1"
	w, registry, spec := newWorkspace(t), images.Start(t), images.Spec{Arches: []string{"amd64"}, LayerSize: 256 << 10}
	registry.Generate(spec)
	layer := spec.Parts(app)[0]
	build := append(w.laterArgs("images: {include: ["+app+"]}\n"), "--registry-mirror", registry.Mirror())
	w.upstream.Add(faults.Fault{Kind: faults.Stall, Path: laterCore, After: laterPayload / 2, Times: 1})
	registry.Add(faults.Fault{Kind: faults.Stall, Path: string(layer.Digest), After: layer.Size / 2, Times: 1})
	w.run(build...)
	w.run("verify", "out", "--key", "edge.pub")
	w.wantCoreSentOnce()
	if asked, sent := registry.Requests(string(layer.Digest)), registry.Bytes(string(layer.Digest)); asked != 2 || sent != layer.Size {
		t.Errorf("%d bytes were sent in %d answers for a layer of %d", sent, asked, layer.Size)
	}
}

func TestCtrlCEndsABuildThatWaitsAndKeepsWhatItHas(t *testing.T) {
	const held = laterPayload / 2
	for name, met := range map[string][]faults.Fault{
		"for bytes": {{Kind: faults.Stall, After: held, Times: 1}},
		"to try again": {
			{Kind: faults.Cut, After: held, Times: 1},
			{Kind: faults.Status, Code: http.StatusTooManyRequests, RetryAfter: "120", Skip: 1, Times: 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			w.run(w.buildArgs(profileHead)...)
			args := append(w.laterArgs(""), "--cache-dir", "cache")
			for _, fault := range met {
				fault.Path = laterCore
				w.upstream.Add(fault)
			}
			w.keeps("out edge.lock", func() {
				w.interrupt(args, func(int) bool {
					return w.upstream.Requests(laterCore) == len(met) && w.sizeOf("cache/partial/*") >= held
				})
			})
			w.run(args...)
			w.run("verify", "out", "--key", "edge.pub")
			w.wantCoreSentOnce()
		})
	}
}

func TestCtrlCEndsABuildThatReadsAHugeFile(t *testing.T) {
	w := newWorkspace(t)
	w.write("sparse", "")
	check(t, os.Truncate(w.path("sparse"), 256<<30))
	w.interrupt(w.buildArgs(profileHead+"files: [{path: /opt/huge, from: sparse}]\n"), func(pid int) bool {
		var read int64
		counts, _ := os.ReadFile(fmt.Sprintf("/proc/%d/io", pid))
		_, err := fmt.Sscanf(string(counts), "rchar: %d", &read)
		return err == nil && read > 64<<20
	})
}

func TestABuildThatFillsADiskLosesNothing(t *testing.T) {
	for name, c := range map[string]struct{ cache, out string }{
		"the cache's":  {"small/cache", "out"},
		"the output's": {"cache", "small/out"},
		"one for both": {"small/cache", "small/out"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			disk, places := w.smallDisk("small", laterPayload/2), []string{"--cache-dir", c.cache, "-o", c.out}
			w.run(slices.Concat(w.buildArgs(profileHead), places)...)
			build := slices.Concat(w.laterArgs(""), places)
			w.keeps(c.out+" edge.lock", func() { w.exits(1, build, "small/", "no space left", "free some space") })
			w.enlarge(disk)
			w.run(build...)
			if said := w.run("verify", c.out, "--key", "edge.pub"); !strings.Contains(said, laterTag) {
				t.Errorf("the bundle is\n%s", said)
			}
		})
	}
}

func TestAnImportThatFillsADiskLeavesTheSitesBundle(t *testing.T) {
	w := newWorkspace(t)
	disk := w.smallDisk("small", laterPayload/2)
	w.run(w.buildArgs(profileHead)...)
	w.run("import", "out", "small/site", "--key", "edge.pub")
	w.run(w.laterArgs("")...)
	w.run("export", "out", "-o", "edge.tar")
	w.keeps("small", func() {
		w.exits(1, []string{"import", "edge.tar", "small/site", "--key", "edge.pub"}, "small/", "no space left", "free some space")
		if said := w.shell("! cat edge.tar | bundler import - small/site --key edge.pub 2>&1"); !strings.Contains(said, "free some space") {
			t.Errorf("from a pipe: %s", said)
		}
	})
	w.enlarge(disk)
	w.shell("cat edge.tar | TMPDIR=$PWD/absent bundler import - small/site --key edge.pub")
	if said := w.run("verify", "small/site", "--key", "edge.pub"); !strings.Contains(said, w.digest("out")) {
		t.Errorf("the site has\n%s", said)
	}
}
