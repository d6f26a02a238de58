package rollout

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	judges = "health --json --since-switch --wait 1ms"
	looks  = "health --json"

	switched   = `{"addons": [], "generation": 2, "digest": NEW, "previous": {"generation": 1, "digest": OLD}}`
	rolledBack = `{"addons": [], "generation": 1, "digest": OLD}`

	brokenWeb = `{"name": "web", "object": "Deployment apps/web", "cause": "ErrImagePull"}`
	webFault  = "add-on web: Deployment apps/web: ErrImagePull"
	broke     = `{"revertible": true, "addons": [` + brokenWeb + `, {"name": "db", "cause": "failed", "excused": true}]}`
	recovered = `{"addons": [{"name": "web", "healthy": true}, {"name": "db", "cause": "failed"}]}`
)

// newServer returns a machine that gives the verdict after its switch, and the other after a rollback.
func newServer(t *testing.T, status, verdict, afterRollback string) *machine {
	m := newMachine(t, status)
	m.answer = func(command string) string {
		if command == "rollback" {
			m.status = rolledBack
		}
		return map[string]string{judges: verdict, looks: afterRollback}[command]
	}
	return m
}

func TestHealthDecidesWhetherAServerIsRolledBack(t *testing.T) {
	t.Parallel()
	const disk = `{"addons": [], "disk": {"running": {"root": ROOT}}}`
	for name, c := range map[string]struct{ status, verdict, after, did, says string }{
		"healthy":         {status: switched, verdict: `{"healthy": true, "addons": [{"name": "db", "excused": true}]}`, did: judges},
		"not Ready":       {status: switched, verdict: `{"problem": "the Node is not Ready"}`, did: judges, says: "health failed on the node within 1ms: the Node is not Ready"},
		"no way back":     {status: switched, verdict: `{"addons": [` + brokenWeb + `]}`, did: judges, says: webFault},
		"no verdict":      {status: switched, did: judges, says: "cannot read the node's health"},
		"a disk":          {status: disk, verdict: broke, did: judges, says: webFault},
		"a broken add-on": {status: switched, verdict: broke, after: recovered, did: judges + "; rollback; " + looks, says: "is healthy again. The cause was " + webFault + "; apply"},
		"no recovery":     {status: switched, verdict: broke, after: broke, did: judges + "; rollback; " + looks, says: "still not healthy (" + webFault + ")"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newServer(t, c.status, c.verdict, c.after)
			err := m.activate(t, "v2")
			m.did = slices.Compact(m.did)
			m.check(t, err, c.did, c.says)
		})
	}
}

func TestARepeatOfTheJobSaysWhyAndNeverSwitchesAgain(t *testing.T) {
	t.Parallel()
	m := newServer(t, switched, broke, recovered)
	m.broken = "rollback"
	m.check(t, m.activate(t, "v2"), judges+"; rollback", "is not rolled back")
	m.broken = ""
	m.check(t, m.activate(t, "v2"), judges+"; rollback; "+looks, webFault)
	m.check(t, m.activate(t, "v2"), looks, webFault)

	t.Log("a rollback that was cut short is finished")
	m.status = `{"addons": [], "generation": 2, "digest": NEW, "interrupted": {"generation": 1, "digest": OLD}}`
	m.check(t, m.activate(t, "v2"), "rollback; "+looks, webFault)

	t.Log("what somebody does by hand is left alone")
	m.status = strings.Replace(switched, "2", "3", 1)
	m.check(t, m.activate(t, "v2"), judges, "health failed")
	m.status = `{"addons": [], "generation": 1, "digest": OLD, "staged": {"generation": 3, "digest": NEW}}`
	m.check(t, m.activate(t, "v2"), looks, webFault)

	t.Log("a new attempt switches")
	m.broken = "activate"
	m.check(t, m.activate(t, "v2-again"), "activate", "broken")
}

func TestAJobThatIsStoppedRollsNothingBack(t *testing.T) {
	t.Parallel()
	m := newMachine(t, switched)
	ctx, stop := context.WithCancel(t.Context())
	m.answer = func(string) string { stop(); return broke }
	m.check(t, m.Activate(ctx, Activation{Rollout: "v2", Patience: time.Millisecond}), judges, "canceled")
}
