//go:build e2e

package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// BenchmarkDisk times a build from a warm cache against mksquashfs and veritysetup on the same root.
// Those two sign nothing, so the build is timed both up to its signing and to its end.
func BenchmarkDisk(b *testing.B) {
	w := newDiskWorkspace(b, rke2.AMD64)
	sets := []rke2.ImageSet{"core", "canal"}
	check(b, w.upstream.Release(upstream.Release{Tag: rke2Tag, Sets: sets, Payload: 1 << 30 / int64(len(sets))}))
	args := append(w.diskArgs("", "raw", "out"), "--offline")
	w.run(args[:len(args)-1]...)
	run(b, "unsquashfs", "-no-xattrs", "-excludes", "-d", w.path("root"), cutOut(b, w.built("out", ".raw"), bootspec.RootA), "dev")

	withTools := func(options ...string) time.Duration {
		defer run(b, "rm", w.path("squashfs"), w.path("tree"))
		syscall.Sync()
		start := time.Now()
		run(b, "mksquashfs", append([]string{w.path("root"), w.path("squashfs"), "-quiet", "-comp", "zstd"}, options...)...)
		run(b, "veritysetup", "format", w.path("squashfs"), w.path("tree"))
		return time.Since(start)
	}
	var usual, fastest, unsigned, signed time.Duration
	var peakKiB int64
	for b.Loop() {
		check(b, os.RemoveAll(w.path("out")))
		usual += withTools()
		fastest += withTools("-Xcompression-level", "1")
		syscall.Sync()
		build := w.command(args...)
		toSigning, toEnd := timeUntil(b, build, "Signing ")
		unsigned, signed = unsigned+toSigning, signed+toEnd
		peakKiB = max(peakKiB, build.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(usual.Seconds()/float64(b.N), "s-tools")
	b.ReportMetric(fastest.Seconds()/float64(b.N), "s-tools-level-1")
	b.ReportMetric(unsigned.Seconds()/float64(b.N), "s-disk")
	b.ReportMetric(signed.Seconds()/float64(b.N), "s-signed-disk")
	b.ReportMetric(float64(peakKiB>>10), "MiB-peak")
}

// timeUntil runs cmd, and returns the time until it printed a line with prefix, and until it ended.
func timeUntil(t testing.TB, cmd *exec.Cmd, prefix string) (toLine, toEnd time.Duration) {
	t.Helper()
	lines, start := bufio.NewScanner(ocitest.Must(cmd.StderrPipe())), time.Now()
	check(t, cmd.Start())
	for lines.Scan() {
		if strings.HasPrefix(lines.Text(), prefix) {
			toLine = time.Since(start)
		}
	}
	check(t, cmd.Wait())
	if toLine == 0 {
		t.Fatalf("%s never said %q", cmd, prefix)
	}
	return toLine, time.Since(start)
}
