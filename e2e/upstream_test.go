//go:build e2e

package e2e

import (
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/spec/profile"
)

func TestTheUpstreamScriptJudgesEachProfileAfresh(t *testing.T) {
	w := newWorkspace(t)
	run(t, "cp", "-R", "../scripts", "../profiles", w.dir)
	w.shell("rm -f profiles/*.lock && mkdir bin && ln -s \"$(command -v bundler)\" bin")
	prof, _, err := profile.Load(w.path("profiles/server.yaml"))
	check(t, err)
	check(t, w.upstream.Satisfy(prof, 1<<10))
	// Whatever the mirror does not take ends at this proxy, which has no routes.
	deadEnd := httptest.NewServer(&faults.Proxy{})
	defer deadEnd.Close()
	want := func(code int, summary string, profiles ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), w.path("scripts/upstream.sh"), profiles...)
		cmd.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + w.path("home"), "BUNDLER_MIRROR=" + w.upstream.Mirror(), "HTTPS_PROXY=" + deadEnd.URL, "HTTP_PROXY=" + deadEnd.URL}
		if said, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || !strings.HasSuffix(string(said), "\n\n"+summary) {
			t.Errorf("%v, want exit status %d and the summary\n%s\n%s", err, code, summary, said)
		}
	}

	w.keeps("profiles", func() {
		want(0, "ok      profiles/server.yaml\n", "profiles/server.yaml")
		// The stand-in lacks the first one's release.
		want(1, "FAILED  profiles/turtles.yaml\nok      profiles/disk.yaml (the bundle only; for the disk, run make base first)\n", "profiles/turtles.yaml", "profiles/disk.yaml")
		want(0, "ok      "+w.path("profiles/server.yaml")+"\n", w.path("profiles/server.yaml"))
		w.upstream.Add(faults.Fault{Kind: faults.FlipBit, Path: "images-core", After: 20})
		want(1, "FAILED  profiles/server.yaml\n", "profiles/server.yaml")
	})
}
