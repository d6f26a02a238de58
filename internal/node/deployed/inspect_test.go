package deployed

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/node/host"
)

func wantProblem(t *testing.T, state State, want string) {
	t.Helper()
	fault := append(state.Problems(), Fault{})[0]
	if got := fault.Object + ": " + fault.Cause; want == "" && fault.Cause != "" || !strings.Contains(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAChartIsWellOnlyAtItsRevisionWithItsWorkloadsAvailable(t *testing.T) {
	t.Parallel()
	edited := func(edit func(*version)) []try {
		v := v1
		edit(&v)
		return []try{deployedAs(v)}
	}
	web := func(from, to, pods string) map[string]string {
		return map[string]string{"deployments": strings.Replace(webIsWell, from, to, 1), "pods": pods}
	}
	const pulling = `{"metadata": {"name": "web-1", "labels": {"app": "web"}}, "spec": {"nodeName": "a1"},
		"status": {"containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "ImagePullBackOff", "message": "no route"}}}]}}`
	good := []try{deployedAs(v1)}
	for want, c := range map[string]cluster{
		"": {history: good, job: "Complete"},
		"release apps/app: it is not installed; Job kube-system/helm-install-app says: no such kind": {lists: helmPod("waiting"), log: "+ helm install\nError: no such kind\n+ exit\n"},
		"revision 2, of app 1.0.0, is failed: Upgrade \"app\" failed: the webhook is down":           {history: append(good, failedAs(v1))},
		"revision 1, of app 0.9.0, has another chart":                                                {history: edited(func(v *version) { v.chart = "0.9.0" }), job: "Complete"},
		"of app 1.0.0, has another chart":                                                            {history: edited(func(v *version) { v.manifest += "# edited" }), job: "Complete"},
		"1.0.0, has another chart or":                                                                {history: edited(func(v *version) { v.defaults = "tag: old" }), job: "Complete"},
		"other values than the bundle":                                                               {history: edited(func(v *version) { v.values += "debug: true" }), job: "Complete"},
		"its Helm Job has yet to finish":                                                             {history: good},
		"Deployment apps/web: it does not exist":                                                     {history: good, job: "Complete", lists: map[string]string{"deployments": ""}},
		"yet to act on its last change":                                                              {history: good, job: "Complete", lists: web(`"generation": 2`, `"generation": 3`, "")},
		"1 of 2 pods are available":                                                                  {history: good, job: "Complete", lists: web(`"availableReplicas": 2`, `"availableReplicas": 1`, "")},
		"its old pods have yet to be replaced":                                                       {history: good, job: "Complete", lists: web(`2, "replicas": 2`, `2, "replicas": 3`, "")},
		"1 of 2 pods are up to date; in pod web-1 on a1, container main is in ImagePullBackOff":      {history: good, job: "Complete", lists: web(`"updatedReplicas": 2`, `"updatedReplicas": 1`, pulling)},
	} {
		c.wants = v1
		wantProblem(t, c.look(t).Inspect(t.Context(), v1.addon()), want)
	}
}

func TestAClusterAtAnotherRevisionIsToldApartFromABrokenOne(t *testing.T) {
	t.Parallel()
	c := cluster{wants: v1, history: []try{deployedAs(v1)}, job: "Complete"}
	state := c.look(t).Inspect(t.Context(), v2.addon())
	wantProblem(t, state, "HelmChart kube-system/app: the cluster is not at this bundle's revision")
	if state.Faults != nil {
		t.Errorf("the revision that runs is well, but got %v", state.Faults)
	}
}

func TestManifestsAreWellOnceRKE2HasAppliedThemAndTheyRun(t *testing.T) {
	t.Parallel()
	plain := Addon{Name: "site", Checksum: "new", Objects: ocitest.Must(kube.Parse("site", []byte(strings.Replace(web, "{name", "{namespace: apps, name", 1))))}
	applied := func(checksum string) string {
		return `{"metadata": {"name": "site"}, "spec": {"checksum": "` + checksum + `"}}`
	}
	for want, lists := range map[string]map[string]string{
		"":                                       {"addons": applied("new")},
		"Addon kube-system/site: the cluster is": {"addons": ""},
		"RKE2 last said: no matches for kind":    {"addons": applied("old"), "events": `{"involvedObject": {"name": "site"}, "message": "no matches for kind"}`},
		"Deployment apps/web: it does not exist": {"addons": applied("new"), "deployments": ""},
	} {
		wantProblem(t, (&cluster{lists: lists}).look(t).Inspect(t.Context(), plain), want)
	}
}

func TestAnAbsentAddonIsWellOnceItsChartIsGone(t *testing.T) {
	t.Parallel()
	view := (&cluster{wants: v1}).look(t)
	wantProblem(t, view.Inspect(t.Context(), Addon{Name: "app"}), "HelmChart kube-system/app: it has yet to be uninstalled")
	wantProblem(t, view.Inspect(t.Context(), Addon{Name: "other"}), "")
}

func TestAWorkloadThatAnOperatorMadeCountsForTheResourceThatOwnsIt(t *testing.T) {
	t.Parallel()
	addon := Addon{Name: "site", Objects: ocitest.Must(kube.Parse("site", []byte("{apiVersion: example.com/v1, kind: Database, metadata: {name: db}}")))}
	for owner, want := range map[string]string{"db": "StatefulSet default/db-pods: 0 of 1 pods are up to date", "another": ""} {
		c := cluster{lists: map[string]string{
			"statefulsets": `{"metadata": {"name": "db-pods", "namespace": "default", "ownerReferences": [{"kind": "Database", "name": "` + owner + `"}]}, "spec": {"replicas": 1}}`,
		}}
		wantProblem(t, c.look(t).Inspect(t.Context(), addon), want)
	}
}

func TestAHelmChartConfigAnswersForTheChartThatItTunes(t *testing.T) {
	t.Parallel()
	const config = "{apiVersion: helm.cattle.io/v1, kind: HelmChartConfig, metadata: {name: app, namespace: kube-system}}"
	c := cluster{wants: v1, history: []try{{v1, statusFailed, "cannot log in with password=hunter2 today"}}}
	wantProblem(t, c.look(t).Inspect(t.Context(), Addon{Name: "tuning", Objects: ocitest.Must(kube.Parse("tuning", []byte(config)))}),
		"release apps/app: revision 1, of app 1.0.0, is failed: cannot log in with password=[removed] today")
}

func TestStrategiesThatLeaveOldPodsAreNotHeldAgainstAWorkload(t *testing.T) {
	t.Parallel()
	var w workload
	w.Spec.Replicas, w.Status.UpdatedReplicas, w.Status.AvailableReplicas = 3, 1, 3
	partitioned, manual := w, w
	partitioned.Spec.UpdateStrategy.RollingUpdate.Partition, manual.Spec.UpdateStrategy.Type = 2, "OnDelete"
	if got := []string{w.shortfall("StatefulSet"), partitioned.shortfall("StatefulSet"), manual.shortfall("StatefulSet")}; got[0] == "" || got[1]+got[2] != "" {
		t.Errorf("got %q", got)
	}
}

func TestAClusterThatDoesNotAnswerIsAnErrorAndNothingIsChanged(t *testing.T) {
	t.Parallel()
	calls := 0
	view := Look(&host.Host{Root: t.TempDir(), Run: func(context.Context, host.Command) ([]byte, error) {
		calls++
		return []byte("connection refused"), errors.New("exit status 1")
	}})
	err := (&Repairer{}).Repair(t.Context(), view, []Addon{v1.addon(), v2.addon()}, now)
	if err == nil || !strings.Contains(err.Error(), "connection refused") || calls != 1 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}
