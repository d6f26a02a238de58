//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/faults"
)

func TestTheScheduledJobProposesEachNewLockOnce(t *testing.T) {
	need(t, "git")
	w := newWorkspace(t)
	publish := func(version string) {
		check(t, w.upstream.Chart("https://charts.test", map[string]string{"Chart.yaml": "apiVersion: v2\nname: web\nversion: " + version + "\n"}))
	}
	publish("1.0.0")
	check(t, w.upstream.Channel("v1.34", rke2Tag))
	w.write("update-lock.sh", string(ocitest.Must(os.ReadFile("../docs/recipes/update-lock.sh"))))
	w.write("edge.yaml", profileHead+"addons: [{name: web, repo: https://charts.test, chart: web, version: ^1.0}]\n")
	mirror := "export BUNDLER_MIRROR='" + w.upstream.Mirror() + "'\n"
	w.shell(mirror + `
		mkdir -p home && git config --global user.name Job && git config --global user.email job@example.com
		git init -q --bare -b main origin.git && git clone -q origin.git work && cd work
		mkdir 'my fleet' && cp ../edge.yaml 'my fleet' && bundler lock 'my fleet/edge.yaml'
		git checkout -q -B main && git add . && git commit -qm Start && git push -q origin main
		touch ../opened`)

	const opens = `sh -c 'git log -1 --stat >>../opened'`
	// job returns the exit code, the number of changes that were ever opened, and the number of their branches.
	job := func(open, want string) {
		t.Helper()
		got := w.shell(mirror + `cd work; status=0
			sh ../update-lock.sh 'my fleet/edge.yaml' ` + open + ` >../log 2>&1 || status=$?
			test -z "$(git status --porcelain)"
			test "$(git branch --show-current)" = main
			echo $status $(grep -c 'Update the lock of edge' ../opened) $(git ls-remote origin 'update-edge-*' | wc -l)`)
		if strings.TrimSpace(got) != want {
			t.Fatalf("got %q, want %q:\n%s", got, want, w.shell("cat log"))
		}
	}
	job(opens, "0 0 0")
	publish("2.0.0")
	job(opens, "0 0 0")
	publish("1.1.0")
	job("false", "1 0 0")
	job(opens, "0 1 1")
	job(opens, "0 1 1")
	w.shell(`grep -q 'web  *1.0.0 -> 1.1.0' opened && grep -q '2.0.0' opened && grep -q '1 file changed' opened`)
	w.shell(mirror + `cd work && git merge -q --ff-only "$(git branch -r --list 'origin/update-*' | tr -d ' ')"
		bundler build 'my fleet/edge.yaml' --locked --key ../edge.key -o ../out`)
	job(opens, "0 1 1")

	publish("1.2.0")
	w.upstream.Add(faults.Fault{Kind: faults.Status, Code: http.StatusForbidden, Path: "channels"})
	job(opens, "4 2 2")
	w.upstream.Add(faults.Fault{Kind: faults.Status, Code: http.StatusForbidden, Path: "index.yaml"})
	job(opens, "4 2 2")
}
