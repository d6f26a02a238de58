package deployed

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/pkg/store"
)

const (
	claimed  = "patch helmcharts.helm.cattle.io/app"
	forgot   = "delete /api/v1/namespaces/apps/secrets?labelSelector=owner%3Dhelm%2Cname%3Dapp"
	appended = "create /api/v1/namespaces/apps/secrets"
	reran    = "delete /apis/batch/v1/namespaces/kube-system/jobs/helm-install-app?propagationPolicy=Background"
)

// outcome names what was done to the cluster: nothing, or how Helm's records were changed before the Job ran again.
func (c *cluster) outcome() string {
	switch {
	case len(c.changes) == 0:
		return "nothing"
	case c.changes[0] != claimed || c.changes[len(c.changes)-1] != reran:
		return strings.Join(c.changes, "\n")
	case slices.Contains(c.changes, forgot):
		return "install"
	case !slices.Contains(c.changes, appended):
		return "run"
	}
	base := c.written[0]
	var names []string
	for _, o := range base.objects() {
		names = append(names, o.Name())
	}
	return fmt.Sprintf("upgrade from %d: %s, %s, %v", base.Version, base.Chart.Metadata.Version, strings.Join(names, "+"), base.Config)
}

func TestEachStateOfAReleaseGetsItsRemedy(t *testing.T) {
	t.Parallel()
	hooked, bare := v1, v1
	hooked.hook, bare.values = "post-install", ""
	bothHooks := hooked
	bothHooks.hook += " post-upgrade"
	withSecret := hooked
	withSecret.hook, withSecret.hookKind = "pre-install", "Secret"
	retried := func(v version) try { return try{v, statusSuperseded, `Release "app" failed: the webhook is down`} }
	ours := func(status, description string) try { return try{v1, status, description} }
	failedUpgrade := []try{deployedAs(v1), failedAs(v2)}
	const again, undo = "upgrade from 3: 1.0.0, web, map[replicas:2]", "1.0.0, web+worker, map[replicas:2]"

	for name, test := range map[string]struct {
		cluster
		want string
	}{
		"well":                          {cluster{wants: v1, history: []try{deployedAs(v1)}, job: "Complete"}, "nothing"},
		"an upgrade is on its way":      {cluster{wants: v2, history: []try{deployedAs(v1)}}, "nothing"},
		"a failed first install":        {cluster{wants: v1, history: []try{failedAs(v1)}}, "install"},
		"a hook's Secret may be in use": {cluster{wants: withSecret, history: []try{failedAs(withSecret)}}, "upgrade from 2: 1.0.0, web, map[replicas:2]"},
		"and after a retry":             {cluster{wants: withSecret, job: "Complete", history: []try{retried(withSecret), deployedAs(withSecret)}}, "nothing"},
		"no pod has seen that Secret":   {cluster{wants: withSecret, history: []try{{withSecret, statusFailed, "failed pre-install: timed out"}}}, "install"},
		"another revision failed first": {cluster{wants: hooked, history: []try{failedAs(v2)}}, "upgrade from 2: 2.0.0, web+worker+data+db, map[replicas:2]"},
		"and its hooks are owed":        {cluster{wants: hooked, job: "Complete", history: []try{failedAs(v2), {v2, statusSuperseded, describeFirst}, deployedAs(hooked)}}, "install"},
		"a change that no record shows": {cluster{wants: v1, noRetry: true, history: []try{deployedAs(v1), failedAs(v1)}}, again},
		"a failed upgrade":              {cluster{wants: v2, history: failedUpgrade}, again},
		"a failed second try":           {cluster{wants: v2, history: []try{replaced(v1), failedAs(v2), ours(statusDeployed, describeRetry), failedAs(v2)}}, "upgrade from 5: 1.0.0, web, map[replicas:2]"},
		"the controller retries":        {cluster{wants: v2, policy: "retry", history: failedUpgrade}, "nothing"},
		"the Job has given up":          {cluster{wants: v1, job: "Failed"}, "run"},
		"the user chose abort":          {cluster{wants: v2, noRetry: true, history: failedUpgrade}, "nothing"},
		"abort, in a first install":     {cluster{wants: v1, noRetry: true, history: []try{failedAs(v1)}}, "nothing"},
		"the user chose reinstall":      {cluster{wants: v1, policy: "reinstall", history: failedUpgrade}, "nothing"},
		"a rollback, even with abort":   {cluster{wants: v1, noRetry: true, history: failedUpgrade}, "upgrade from 3: " + undo},
		"the controller went back":      {cluster{wants: v1, policy: "retry", job: "Complete", history: []try{replaced(v1), failedAs(v2), deployedAs(v1)}}, "upgrade from 4: " + undo},
		"that has been undone":          {cluster{wants: v1, job: "Complete", history: []try{replaced(v1), failedAs(v2), ours(statusSuperseded, describeCleanUp), deployedAs(v1)}}, "nothing"},
		"a retry succeeded":             {cluster{wants: v2, job: "Complete", history: []try{replaced(v1), failedAs(v2), deployedAs(v2)}}, "nothing"},
		"mending was cut short":         {cluster{wants: v1, job: "Complete", history: []try{replaced(v1), ours(statusDeployed, describeCleanUp)}}, "run"},
		"a retry skipped a hook":        {cluster{wants: hooked, policy: "retry", job: "Complete", history: []try{retried(hooked), deployedAs(hooked)}}, "install"},
		"and Helm ran once more":        {cluster{wants: hooked, policy: "retry", job: "Complete", history: []try{retried(hooked), replaced(hooked), deployedAs(hooked)}}, "install"},
		"and ran again a day later":     {cluster{wants: hooked, policy: "retry", job: "Complete", apart: 24 * time.Hour, history: []try{retried(hooked), replaced(hooked), deployedAs(hooked)}}, "nothing"},
		"the install ran the hook":      {cluster{wants: hooked, job: "Complete", history: []try{replaced(hooked), deployedAs(hooked)}}, "nothing"},
		"the install's record is gone":  {cluster{wants: hooked, job: "Complete", pruned: 1, history: []try{failedAs(hooked), replaced(hooked), deployedAs(hooked)}}, "nothing"},
		"a retry ran the hook":          {cluster{wants: bothHooks, policy: "retry", job: "Complete", history: []try{retried(bothHooks), deployedAs(bothHooks)}}, "nothing"},
		"the hook ran long ago":         {cluster{wants: hooked, job: "Complete", history: []try{replaced(hooked), failedAs(hooked), deployedAs(hooked)}}, "nothing"},
		"Helm reused dropped values":    {cluster{wants: bare, job: "Complete", history: []try{replaced(v1), deployedAs(v1)}}, "upgrade from 3: 1.0.0, web, map[]"},
		"values were set by hand":       {cluster{wants: bare, job: "Complete", history: []try{replaced(bare), deployedAs(v1)}}, "nothing"},
	} {
		t.Run(name, func(t *testing.T) {
			test.repair(t, &Repairer{}, now)
			if got := test.outcome(); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
			if len(test.written) > 1 && (test.written[0].Info.Status != statusDeployed || test.written[1].Info.Status != statusSuperseded) {
				t.Errorf("wrote records that are %s and %s", test.written[0].Info.Status, test.written[1].Info.Status)
			}
		})
	}
}

func TestAFailureIsUndoneEvenIfHelmRunsAgainBeforeTheKeeperLooks(t *testing.T) {
	t.Parallel()
	v3, bare := version{chart: "3.0.0", values: v1.values, manifest: web}, v1
	bare.values = ""
	ours := func(v version, description string) try { return try{v, statusSuperseded, description} }
	const undo = "1.0.0, web+worker, map[replicas:2]"

	for name, test := range map[string]struct {
		cluster
		want string
	}{
		"the rollback ran twice":     {cluster{wants: v1, history: []try{failedAs(v2), replaced(v1), deployedAs(v1)}}, "upgrade from 5: " + undo},
		"a new revision followed":    {cluster{wants: v3, history: []try{failedAs(v2), replaced(v1), deployedAs(v3)}}, "upgrade from 5: 3.0.0, web+worker, map[replicas:2]"},
		"and failed":                 {cluster{wants: v1, history: []try{failedAs(v2), deployedAs(v1), failedAs(v3)}}, "upgrade from 5: " + undo},
		"values were dropped first":  {cluster{wants: bare, history: []try{failedAs(v2), replaced(v1), ours(bare, describeValues), deployedAs(bare)}}, "upgrade from 6: 1.0.0, web+worker, map[]"},
		"it has been undone":         {cluster{wants: v1, history: []try{failedAs(v2), replaced(v1), ours(v1, describeCleanUp), replaced(v1), deployedAs(v1)}}, "nothing"},
		"a retry made it Helm's own": {cluster{wants: v1, history: []try{failedAs(v2), replaced(v2), deployedAs(v1)}}, "nothing"},
		"it was long ago":            {cluster{wants: v1, apart: 24 * time.Hour, history: []try{failedAs(v2), replaced(v1), deployedAs(v1)}}, "nothing"},
		"the rollback came late":     {cluster{wants: v1, apart: 24 * time.Hour, history: []try{failedAs(v2), deployedAs(v1)}}, "upgrade from 4: " + undo},
	} {
		t.Run(name, func(t *testing.T) {
			test.job, test.history = "Complete", append([]try{replaced(v1)}, test.history...)
			test.repair(t, &Repairer{}, now)
			if got := test.outcome(); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestAPendingUpgradeIsLeftAloneUntilNoHelmHasRunForAWhile(t *testing.T) {
	t.Parallel()
	history := []try{deployedAs(v1), {v2, "pending-upgrade", "Preparing upgrade"}}
	for state, want := range map[string]string{"running": "nothing", "waiting": "upgrade from 3: 1.0.0, web+worker, map[replicas:2]"} {
		c, m := cluster{wants: v1, history: history, lists: helmPod(state)}, &Repairer{}
		if c.repair(t, m, now); c.outcome() != "nothing" {
			t.Errorf("%s, at first sight: %s", state, c.outcome())
		}
		if c.repair(t, m, now.Add(reportLag)); c.outcome() != want {
			t.Errorf("%s, later: %s", state, c.outcome())
		}
	}
}

func TestThePauseBetweenTriesGrowsAndStartsAgainForAnotherRevision(t *testing.T) {
	t.Parallel()
	id := store.BlobOf([]byte(v1.content() + v1.values)).Digest.Short()
	for _, test := range []struct {
		id    string
		tries int
		ago   time.Duration
		want  string
	}{
		{id, 1, 9 * time.Second, "nothing"}, {id, 1, 10 * time.Second, "install"}, {id, 3, 39 * time.Second, "nothing"},
		{id, 9000, longestPause, "install"}, {id, 9000, -time.Hour, "install"}, {"another", 9000, 0, "install"},
	} {
		c := cluster{wants: v1, history: []try{failedAs(v1)}, repairable: fmt.Sprint(test.id, " ", test.tries, " ", now.Add(-test.ago).Unix())}
		if c.repair(t, &Repairer{}, now); c.outcome() != test.want {
			t.Errorf("%+v: got %s", test, c.outcome())
		}
	}
}

func TestOnlyTheManagerInAConflictLosesItsFields(t *testing.T) {
	t.Parallel()
	conflict := try{v2, statusFailed, `Upgrade "app" failed: conflict occurred while applying object apps/web apps/v1, Kind=Deployment: ` +
		`Apply failed with 1 conflict: conflict with "kubectl-patch" using apps/v1: .spec.replicas`}
	c := cluster{wants: v2, history: []try{deployedAs(v1), conflict}, lists: map[string]string{
		"Deployment.v1.apps/web": `{"metadata": {"resourceVersion": "7", "managedFields": [{"manager": "helm"}, {"manager": "kubectl-patch"}]}}`,
	}}
	c.repair(t, &Repairer{}, now)
	want := []string{claimed, "patch Deployment.v1.apps/web", appended}
	if !slices.Equal(c.changes[:len(want)], want) || c.patches[1] != `{"metadata":{"managedFields":[{"manager":"helm"}],"resourceVersion":"7"}}` {
		t.Errorf("got %q, with %q", c.changes, c.patches)
	}
}

func TestAStatefulSetLosesOnlyAnUnreadyPodOfARevisionThatItGaveUp(t *testing.T) {
	t.Parallel()
	db := version{chart: "1.0.0", manifest: "apiVersion: apps/v1\nkind: StatefulSet\nmetadata: {name: db}\n"}
	pod := func(name, revision, ready string) string {
		return fmt.Sprintf(`{"metadata": {"name": %q, "namespace": "apps", "labels": {"controller-revision-hash": %q}, "ownerReferences": [{"uid": "db"}]},
			"status": {"conditions": [{"type": "Ready", "status": %q}]}}`, name, revision, ready)
	}
	c := cluster{wants: db, history: []try{deployedAs(db)}, job: "Complete", lists: map[string]string{
		"statefulsets": `{"metadata": {"name": "db", "namespace": "apps", "uid": "db"}, "spec": {"updateStrategy": {"type": "RollingUpdate"}}, "status": {"currentRevision": "good", "updateRevision": "good"}}`,
		"pods":         strings.Join([]string{pod("db-0", "good", "False"), pod("db-1", "bad", "True"), pod("db-2", "bad", "False")}, ","),
	}}
	c.repair(t, &Repairer{}, now)
	if want := "delete /api/v1/namespaces/apps/pods/db-2?propagationPolicy=Background"; c.outcome() != want {
		t.Errorf("got %s", c.outcome())
	}
}
