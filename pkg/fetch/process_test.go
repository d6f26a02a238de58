package fetch

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/pkg/store"
)

const (
	childCache    = "FETCH_TEST_CACHE"
	childURL      = "FETCH_TEST_URL"
	childDiskFull = "FETCH_TEST_DISK_FULL"
)

// child is another build: it fetches payload, and prints a line once it holds a quarter.
func child(dir string) int {
	if os.Getenv(childDiskFull) != "" {
		// The nearest thing to a full disk that needs no root.
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: quarter + 1, Max: quarter + 1}); err != nil {
			panic(err)
		}
	}
	progress := &recorder{onUpdate: func(have int64) {
		if have == quarter {
			fmt.Println("a quarter")
		}
	}}
	f := must(New(must(store.Open(dir)), Options{Progress: progress}))
	if _, err := f.Get(context.Background(), Item{URL: os.Getenv(childURL), Digest: store.BlobOf(payload).Digest}); err != nil {
		fmt.Println(err)
		return 1
	}
	return 0
}

func command(t *testing.T, dir string, up upstream, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()))
	cmd.Env = append(os.Environ(), append(env, childCache+"="+dir, childURL+"="+up.item().URL)...)
	return cmd
}

func startToAQuarter(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	out := must(cmd.StdoutPipe())
	check(t, cmd.Start())
	if line, err := bufio.NewReader(out).ReadString('\n'); line != "a quarter\n" {
		t.Fatalf("the other process said %q, %v", line, err)
	}
}

func TestKillLeavesOnlyAResumablePartial(t *testing.T) {
	t.Parallel()
	up, dir := start(t, serve(payload), faults.Fault{Kind: faults.Stall, After: quarter, Times: 1}), t.TempDir()
	cmd := command(t, dir, up)
	startToAQuarter(t, cmd)
	check(t, cmd.Process.Kill())
	_ = cmd.Wait()

	f := newFetcher(t, dir, Options{})
	if blobs := must(f.store.List()); len(blobs) != 0 {
		t.Errorf("the killed run stored %v", blobs)
	}
	fetched(t, f, up.item(), payload)
	if left := must(filepath.Glob(dir + "/partial/*")); up.Bytes("") != payloadSize || len(left) != 0 {
		t.Errorf("%d bytes were sent, and %v is left", up.Bytes(""), left)
	}
}

func TestASecondProcessWaitsAndDownloadsNothing(t *testing.T) {
	t.Parallel()
	secondWaits := make(chan struct{})
	up, dir := start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(payload[:quarter])
		_ = http.NewResponseController(w).Flush()
		select {
		case <-secondWaits:
			_, _ = w.Write(payload[quarter:])
		case <-r.Context().Done():
		}
	})), t.TempDir()
	cmd := command(t, dir, up)
	startToAQuarter(t, cmd)
	f := newFetcher(t, dir, Options{Progress: &recorder{onWaiting: func() { close(secondWaits) }}})
	fetched(t, f, up.item(), payload)
	check(t, cmd.Wait())
	if up.Requests("") != 1 || f.Stats() != (Stats{Reused: payloadSize}) {
		t.Errorf("%d requests; stats %+v", up.Requests(""), f.Stats())
	}
}

func TestAFailedWriteIsNotRetriedAndLosesNothing(t *testing.T) {
	t.Parallel()
	up, dir := start(t, serve(payload)), t.TempDir()
	out, err := command(t, dir, up, childDiskFull+"=1").Output()
	if err == nil || !strings.Contains(string(out), "cannot write to the cache "+dir) || up.Requests("") != 1 {
		t.Fatalf("%v after %d requests: %s", err, up.Requests(""), out)
	}
	f := newFetcher(t, dir, Options{})
	fetched(t, f, up.item(), payload)
	if got := f.Stats().Reused; got != quarter+1 {
		t.Errorf("reused %d bytes", got)
	}
}
