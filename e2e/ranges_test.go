//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/lock"
)

func TestARangePinsWhatHelmWouldChoose(t *testing.T) {
	w, registry := newWorkspace(t), startRegistry(t)
	check(t, os.Mkdir(w.path("charts"), 0o750))
	for _, version := range strings.Fields("0.1.5 0.2.0 1.2.3 1.2.10 1.3.0-rc.1 1.9.0 1.10.0-beta.2 2.0.0+up0.9.0 2.1.0+up0.19.0 v2.2.0 3.0.0-rc.1") {
		archive := "charts/app-" + version + ".tgz"
		w.write(archive, string(ocitest.Must(upstream.PackChart(map[string]string{"Chart.yaml": "apiVersion: v2\nname: app\nversion: " + version + "\n"}))))
		runHelm(t, "push", w.path(archive), "oci://"+registry+"/charts", "--plain-http")
	}
	runHelm(t, "repo", "index", w.path("charts"))
	check(t, os.CopyFS(w.upstream.Path("https://charts.test"), os.DirFS(w.path("charts"))))
	repo, prefix := w.upstream.URL+"/charts.test", "oci://"+registry+"/charts"

	ranges := []string{
		"^1.2", "~1.2.3", "1.x", "1.2.*", "v1.X", ">=1.2 <2", ">=1.2, <1.9", "*", "^0.1 || ~1.2", "^0.1.0", "1.2 - 1.3", "<2 !=1.9.0", "=2.0.0", "^2", "~2.1",
		">=1.0.0-0", "^1.2.0-0", "~1.3.0-rc.0", "^3", "~1.3", ">4",
	}
	for from, source := range map[string][]string{repo: {"app", "--repo", repo}, prefix: {prefix + "/app", "--plain-http"}} {
		for _, asked := range ranges {
			w.write("edge.yaml", fmt.Sprintf("%saddons: [{name: app, repo: '%s', chart: app, version: '%s'}]\n", profileHead, from, asked))
			said, err := w.command("lock", "edge.yaml", "--update=app", "--mirror", "https://github.com="+w.upstream.URL+"/github.com").CombinedOutput()
			pinned := ""
			if err == nil {
				pinned = ocitest.Must(lock.Read(w.path("edge.lock"))).Addon("app").Chart.Version
			} else if !strings.Contains(string(said), "app has no version") {
				t.Fatalf("%s from %s: %s", asked, from, said)
			}
			for _, helm := range []string{"helm", "helm3"} {
				if want := helmChooses(t, helm, asked, source); pinned != want {
					t.Errorf("%s from %s pins %q, but %s chooses %q", asked, from, pinned, helm, want)
				}
			}
		}
	}
}

var shownVersion = regexp.MustCompile(`(?m)^version: (\S+)$`)

// helmChooses returns "" if Helm finds no version in the range.
func helmChooses(t *testing.T, helm, asked string, source []string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), need(t, helm), append([]string{"show", "chart", "--version", asked}, source...)...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	said, _ := cmd.CombinedOutput()
	if match := shownVersion.FindSubmatch(said); match != nil {
		return string(match[1])
	}
	if !strings.Contains(string(said), "not found in") && !strings.Contains(string(said), "not locate a version") {
		t.Fatalf("%s: %s", cmd, said)
	}
	return ""
}
