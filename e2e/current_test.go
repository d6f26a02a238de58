//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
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
	w.write("edge.yaml", profileHead+"addons: [{name: web, repo: https://charts.test, chart: web, version: ^1.0}]\nsites: [berlin.yaml]\n")
	w.write("berlin.yaml", "apiVersion: bundler/site/v1\nname: berlin\n")
	mirror := "export BUNDLER_MIRROR='" + w.upstream.Mirror() + "'\n"
	w.shell(mirror + `
		mkdir -p home && git config --global user.name Job && git config --global user.email job@example.com
		git init -q --bare -b main origin.git && git clone -q origin.git work && cd work
		mkdir 'my fleet' && cp ../edge.yaml ../berlin.yaml 'my fleet' && bundler lock 'my fleet/edge.yaml'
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

	// A site that was edited without a new lock gets its revision with the next one.
	w.shell(`cd work && echo 'addons: [{name: web, values: {zone: north}}]' >>'my fleet/berlin.yaml' && git commit -qam Edit`)
	publish("1.2.0")
	w.upstream.Add(faults.Fault{Kind: faults.Status, Code: http.StatusForbidden, Path: "channels"})
	job(opens, "4 2 2")
	w.shell(`grep -q edge.revisions opened`)
	w.upstream.Add(faults.Fault{Kind: faults.Status, Code: http.StatusForbidden, Path: "index.yaml"})
	job(opens, "4 2 2")
}

func TestTheGuidesStepRenewsTheLockOnABranchOfRenovate(t *testing.T) {
	need(t, "git")
	w := newWorkspace(t)
	check(t, w.upstream.Release(upstream.Release{Tag: "v1.34.4+rke2r1"}))
	step := regexp.MustCompile("(?s)```sh\n(bundler lock .*?)```").FindSubmatch(ocitest.Must(os.ReadFile("../docs/guides/current.md")))
	if step == nil {
		t.Fatal("the guide has no such step")
	}
	w.write("step.sh", string(step[1]))
	w.write("edge.yaml", profileHead)
	w.shell("export BUNDLER_MIRROR='" + w.upstream.Mirror() + `'
		mkdir -p home && git config --global user.name Job && git config --global user.email job@example.com
		git init -q --bare -b main origin.git && git clone -q origin.git work && cd work && git checkout -q -B main
		cp ../edge.yaml . && bundler lock edge.yaml && git add . && git commit -qm Start
		sed -i.old s/1.34.3/1.34.4/ edge.yaml && git commit -qam Renovate && git push -qu origin main
		sh -e ../step.sh
		sh -e ../step.sh
		test "$(git rev-list --count origin/main)" = 3
		git clone -q ../origin.git ../fresh
		bundler build ../fresh/edge.yaml --locked --key ../edge.key -o ../out`)
}
