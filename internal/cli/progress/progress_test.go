package progress

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestALogGetsPlainLinesNowAndThen(t *testing.T) {
	t.Parallel()
	synctest.Test(t, testPlainLines)
}

func testPlainLines(t *testing.T) {
	var out strings.Builder
	r := New(&out)

	r.Stepf("resolving %s", "edge")
	r.Waiting("core.tar.zst")
	core := r.Start("core.tar.zst", 30<<20, 5<<20)
	for i := range int64(25) {
		time.Sleep(time.Second)
		core.Update((6+i)<<20, 30<<20)
		if i < 5 {
			r.Retry("core.tar.zst", errors.New("cut"), 0)
		}
	}
	core.Done(nil)
	r.Retry("sums", errors.New("503"), 2*time.Second)
	r.Start("sums", 0, 0).Done(errors.New("printed by the caller"))
	stopped := r.Start("\x1b[2Jevil\r", 0, 0)
	stopped.Update(10, 0)
	stopped.Done(context.Canceled)
	r.Close()
	r.Warnf("100%% %s", "done")

	want := `resolving edge
waiting for another download of core.tar.zst
resuming core.tar.zst at 5.0 MiB of 30.0 MiB
warning: core.tar.zst: cut; reconnecting
fetching core.tar.zst: 15.0 MiB of 30.0 MiB, 1.0 MiB/s
fetching core.tar.zst: 25.0 MiB of 30.0 MiB, 1.0 MiB/s
fetched core.tar.zst (30.0 MiB)
warning: sums: 503; trying again in 2s
stopped ?[2Jevil? at 10 B
warning: 100% done
`
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &out, want)
	}
}

func TestNoLineIsLostBetweenBars(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	r := New(&out)
	r.terminal = true
	unfinished := r.Start("unfinished", 10, 0)
	for i := range 20 {
		transfer := r.Start(fmt.Sprint("file", i), 10, 0)
		transfer.Update(10, 10)
		transfer.Done(nil)
	}
	r.Warnf("last")
	r.Close()
	unfinished.Done(errors.New("late"))
	if got := out.String(); strings.Count(got, "fetched file") != 20 || !strings.Contains(got, "warning: last\n") {
		t.Errorf("lines are missing from %q", got)
	}
}
