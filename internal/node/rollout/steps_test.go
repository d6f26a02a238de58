package rollout

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

var (
	oldDigest, newDigest, newRoot = digestOf("old"), digestOf("new"), digestOf("new root")

	digests = strings.NewReplacer("OLD", `"`+string(oldDigest)+`"`, "NEW", `"`+string(newDigest)+`"`, "ROOT", `"`+string(newRoot)+`"`)
)

func digestOf(text string) store.Digest { return store.BlobOf([]byte(text)).Digest }

// machine answers `status` as it is told to, and notes every other command.
type machine struct {
	*Node
	status, broken string
	did            []string
	// answer, if set, gives what a command prints. drains makes the machine its own Drainer.
	answer func(command string) string
	drains bool
}

func newMachine(t *testing.T, status string) *machine {
	m := &machine{status: status}
	m.Node = &Node{
		Root: t.TempDir(), Source: "SOURCE", Target: Target{Digest: newDigest}, Stepf: t.Logf,
		Reboot: func(context.Context) error { return m.note("reboot") },
		Program: func(_ context.Context, args ...string) ([]byte, error) {
			if slices.Equal(args, []string{"status", "--json"}) {
				return []byte(digests.Replace(m.status)), nil
			}
			command := strings.Join(args, " ")
			if err := m.note(command); err != nil || m.answer == nil {
				return nil, err
			}
			return []byte(m.answer(command)), nil
		},
	}
	if strings.Contains(status, `"disk"`) {
		m.Target.Root = newRoot
	}
	m.boot(t, "first")
	return m
}

func (m *machine) note(command string) error {
	m.did = append(m.did, command)
	if m.broken != "" && strings.HasPrefix(command, m.broken) {
		return errors.New(m.broken + " is broken")
	}
	return nil
}

func (m *machine) Drain(context.Context) error { return m.note("drain") }

func (m *machine) Release(context.Context) error { return m.note("release") }

func (m *machine) activate(t *testing.T, rollout string) error {
	a := Activation{Rollout: rollout, Patience: time.Millisecond}
	if m.drains {
		a.Drainer = m
	}
	return m.Activate(t.Context(), a)
}

func (m *machine) boot(t *testing.T, id string) {
	for _, file := range []string{bootIDFile, rebootFile} {
		if err := os.MkdirAll(filepath.Dir(m.Root+file), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(m.Root+bootIDFile, []byte(id+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}

func (m *machine) check(t *testing.T, err error, did, says string) {
	t.Helper()
	if got := strings.Join(m.did, "; "); got != did {
		t.Errorf("it did %q, not %q", got, did)
	}
	if (err == nil) != (says == "") || err != nil && !strings.Contains(err.Error(), says) {
		t.Errorf("it ended with %v, not %q", err, says)
	}
	m.did = nil
}

func TestStage(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		status, broken string
		retry          bool
		did, says      string
	}{
		"a host":              {status: `{"digest": OLD}`, retry: true, did: "apply SOURCE --stage --key=a --key=-b"},
		"a host that runs it": {status: `{"digest": NEW}`},
		"a host that refuses": {status: `{"digest": OLD}`, broken: "apply", did: "apply SOURCE --stage --key=a --key=-b", says: "broken"},
		"another tool's host": {status: `{"drift": []}`, says: "once by hand"},
		"no status":           {status: `usage`, says: "cannot read the node's status"},
		"a disk has its keys": {status: `{"disk": {"running": {"root": OLD}}}`, did: "upgrade SOURCE --stage"},
		"a later attempt":     {status: `{"disk": {"running": {"root": OLD}}}`, retry: true, did: "upgrade SOURCE --stage --retry"},
		"a disk that runs it": {status: `{"disk": {"running": {"root": ROOT}}}`},
		"unreadable slots":    {status: `{"digest": OLD, "disk": null}`, says: "does not say what its slots hold"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, c.status)
			m.broken = c.broken
			m.check(t, m.Stage(t.Context(), []string{"a", "-b"}, c.retry), c.did, c.says)
		})
	}
}

const (
	oldHealth  = "health --wait 1ms"
	stillUp    = "is still up"
	stagedDisk = `{"disk": {"running": {"root": OLD}, "staged": {"root": ROOT}}}`
	pending    = `{"disk": {"running": {"root": OLD}, "pending": {"root": ROOT}}}`
)

func TestActivate(t *testing.T) {
	t.Parallel()
	const fellBack = `"fallback": {"from": {"root": ROOT}, "reason": "never Ready"}`
	for name, c := range map[string]struct{ status, broken, did, says string }{
		"a staged host":         {status: `{"digest": OLD, "staged": {"digest": NEW}}`, did: "activate; " + oldHealth},
		"a failed switch":       {status: `{"digest": OLD, "staged": {"digest": NEW}}`, broken: "activate", did: "activate", says: "broken"},
		"a switch cut short":    {status: `{"digest": OLD, "interrupted": {"digest": NEW}}`, did: "activate; " + oldHealth},
		"a restart still owed":  {status: `{"digest": NEW, "interrupted": {"digest": NEW}}`, did: "activate; " + oldHealth},
		"a rollback cut short":  {status: `{"digest": NEW, "interrupted": {"digest": OLD}}`, says: "unfinished switch to another"},
		"a host that is done":   {status: `{"digest": NEW}`, did: oldHealth},
		"an unhealthy host":     {status: `{"digest": NEW}`, broken: "health", did: oldHealth, says: "broken"},
		"a host rolled back":    {status: `{"digest": OLD}`, says: "no longer staged"},
		"something else staged": {status: `{"digest": OLD, "staged": {"digest": ROOT}}`, says: "no longer staged"},

		"a staged disk":        {status: stagedDisk, did: "activate; reboot", says: stillUp},
		"no boot entry":        {status: stagedDisk, broken: "activate", did: "activate", says: "broken"},
		"no reboot":            {status: stagedDisk, broken: "reboot", did: "activate; reboot", says: "broken"},
		"a pending disk":       {status: pending, did: "reboot", says: stillUp},
		"a disk on trial":      {status: `{"disk": {"running": {"root": ROOT}, "state": "trial"}}`, did: oldHealth},
		"a disk that fell":     {status: `{"disk": {"running": {"root": OLD}, ` + fellBack + `}}`, says: "fell back from " + newDigest.Short() + ": never Ready"},
		"a disk in an outage":  {status: `{"disk": {"running": {"root": OLD}, "fallback": {"from": {"root": ROOT}, "cause": "outage"}}}`, says: "the update is not to blame"},
		"a disk staged again":  {status: `{"disk": {"running": {"root": OLD}, "staged": {"root": ROOT}, ` + fellBack + `}}`, did: "activate; reboot", says: stillUp},
		"a rollback to come":   {status: `{"disk": {"running": {"root": ROOT}, "pending": {"root": OLD}}}`, says: "no longer staged"},
		"a disk rolled back":   {status: `{"disk": {"running": {"root": OLD}, "previous": {"root": ROOT}}}`, says: "no longer staged"},
		"another root waiting": {status: `{"disk": {"running": {"root": OLD}, "pending": {"root": NEW}}}`, says: "no longer staged"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, c.status)
			m.broken = c.broken
			m.check(t, m.activate(t, "v2"), c.did, c.says)
		})
	}
}

func TestARolloutRebootsADiskOnce(t *testing.T) {
	t.Parallel()
	m := newMachine(t, stagedDisk)
	activate := func(rollout string) error { return m.activate(t, rollout) }
	m.check(t, activate("v2"), "activate; reboot", stillUp)

	// The pod is replaced before the machine goes down.
	m.status = pending
	m.check(t, activate("v2"), "reboot", stillUp)

	m.boot(t, "second")
	for _, m.status = range []string{pending, stagedDisk} {
		err := activate("v2")
		m.check(t, err, "", "came back on its old root")
		if !errors.Is(err, failure.Input) {
			t.Errorf("%v is not bad input", err)
		}
	}
	m.check(t, activate("v2-again"), "activate; reboot", stillUp)
}

func TestAStepThatTheRebootEndsDoesNotSucceed(t *testing.T) {
	t.Parallel()
	m := newMachine(t, stagedDisk)
	ctx, shutDown := context.WithCancel(t.Context())
	m.Reboot = func(context.Context) error { shutDown(); return nil }
	m.check(t, m.Activate(ctx, Activation{Rollout: "v2", Patience: time.Hour}), "activate", "canceled")
}

func TestOnlyARestartDrainsANode(t *testing.T) {
	t.Parallel()
	const staged, asks = `{"digest": OLD, "staged": {"digest": NEW}}`, "activate --dry-run --json"
	const restarts, light = `{"restart": true}`, `{"restart": false}`
	for name, c := range map[string]struct{ status, plan, broken, did, says string }{
		"a new RKE2":          {status: staged, plan: restarts, did: asks + "; drain; activate; " + oldHealth + "; release"},
		"a new application":   {status: staged, plan: light, did: asks + "; activate; " + oldHealth + "; release"},
		"a refused switch":    {status: staged, broken: asks, did: asks, says: "broken"},
		"no plan":             {status: staged, did: asks, says: "cannot read the plan"},
		"a failed drain":      {status: staged, plan: restarts, broken: "drain", did: asks + "; drain", says: "broken"},
		"an unhealthy host":   {status: `{"digest": NEW}`, broken: "health", did: oldHealth, says: "broken"},
		"a host that is done": {status: `{"digest": NEW}`, did: oldHealth + "; release"},
		"a host rolled back":  {status: `{"digest": OLD}`, says: "no longer staged"},
		"a staged disk":       {status: stagedDisk, did: "drain; activate; reboot", says: stillUp},
		"a pending disk":      {status: pending, did: "drain; reboot", says: stillUp},
		"a disk not drained":  {status: stagedDisk, broken: "drain", did: "drain", says: "broken"},
		"a rebooted disk":     {status: `{"disk": {"running": {"root": ROOT}}}`, did: oldHealth + "; release"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, c.status)
			m.broken, m.drains, m.answer = c.broken, true, func(string) string { return c.plan }
			m.check(t, m.activate(t, "v2"), c.did, c.says)
		})
	}
}
