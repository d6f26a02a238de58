package generation

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/spec/rke2"
)

var errCrash = errors.New("crash")

// stopAt fails the nth step. After a crash every later step fails too, so nothing is cleaned up.
func stopAt(n int, cause error) func(string) error {
	return func(string) error {
		if n--; n == 0 || n < 0 && errors.Is(cause, errCrash) {
			return cause
		}
		return nil
	}
}

// atEveryStep cuts act short at its first step, its second and so on, each time on a copy of start.
func atEveryStep(t *testing.T, start *machine, cause error, act func(*machine) error, check func(*machine) bool) {
	t.Helper()
	var steps []string
	whole := start.clone(t)
	whole.before(func(step string) error { steps = append(steps, step); return nil })
	whole.must(act(whole))
	if len(steps) < 10 {
		t.Fatalf("the hook saw only %q", steps)
	}
	drift := start.status().Drift
	for i, step := range steps {
		m := start.clone(t)
		m.before(stopAt(i+1, cause))
		if err := act(m); !errors.Is(err, cause) {
			t.Fatalf("step %d (%s) gave %v, want %v", i+1, step, err, cause)
		}
		m.before(nil)
		// Unless status says otherwise, the node is whole.
		if status := m.status(); status.Interrupted == nil && !slices.Equal(status.Drift, drift) {
			t.Fatalf("step %d (%s) left drift: %v", i+1, step, status.Drift)
		}
		if !check(m) {
			t.Fatalf("after a stop at step %d (%s)", i+1, step)
		}
		m.must(os.RemoveAll(m.at("")))
	}
}

func applying(b *buildtest.Built) func(*machine) error {
	return func(m *machine) error {
		_, err := m.try(b)
		return err
	}
}

func rollingBack(m *machine) error {
	_, err := Rollback(m.t.Context(), m.Options)
	return err
}

func TestARerunFinishesWhatWasInterruptedAtAnyStep(t *testing.T) {
	if testing.Short() {
		t.Skip("replays a whole run for each of its steps")
	}
	t.Parallel()
	first := pack(t, "1.34.3", withPlugins("1.6.2"), withFile(manifest, "app"), withFile("/etc/motd", "ours"), withFile("/srv/x", "a file"))
	patch := pack(t, "1.34.4", withPlugins("1.7.1"), withFile("/srv/x/y", "now a folder"))
	adopting := pack(t, "1.34.3", withPlugins("1.6.2"))
	minor := pack(t, "1.35.1")
	running := func(m *machine, bundles ...*buildtest.Built) {
		m.write("/etc/motd", "theirs")
		m.write(bridge, "theirs")
		m.apply(first)
		m.write(cilium, "cilium")
		m.write(etcdData, "data")
		for _, b := range bundles {
			m.apply(b)
		}
	}
	for name, c := range map[string]struct {
		setUp func(*machine)
		act   func(*machine) error
	}{
		"first install": {func(m *machine) { m.Token = []byte("secret") }, applying(minor)},
		"real bin folder": {func(m *machine) {
			m.write(cilium, "cilium")
			m.write(bridge, "theirs")
			m.write("/opt/cni/bin/more/tool", "tool")
			m.write(binary, "theirs")
		}, applying(adopting)},
		"upgrade":       {func(m *machine) { running(m); m.write("/etc/motd", "edited"); m.write(manifest, "edited") }, applying(patch)},
		"minor upgrade": {func(m *machine) { running(m) }, applying(minor)},
		"rollback":      {func(m *machine) { running(m, patch) }, rollingBack},
		"minor rollback": {func(m *machine) { running(m, minor) }, func(m *machine) error {
			m.WayBack = RestoreEtcd
			return rollingBack(m)
		}},
	} {
		for _, cause := range []error{errCrash, syscall.ENOSPC} {
			t.Run(name+"/"+cause.Error(), func(t *testing.T) {
				t.Parallel()
				start := newMachine(t)
				c.setUp(start)
				whole := start.clone(t)
				whole.must(c.act(whole))
				want := whole.tree(false)
				atEveryStep(t, start, cause, c.act, func(m *machine) bool {
					m.must(c.act(m))
					return m.wantTree(want, false)
				})
			})
		}
	}
}

func TestCtrlCInASwitchLeavesTheRemedy(t *testing.T) {
	t.Parallel()
	m, b := newMachine(t), pack(t, "1.34.3")
	err := m.stopAfterCommit(b, context.Canceled)
	if unfinished, _ := errors.AsType[failure.Unfinished](err); !strings.Contains(unfinished.Remedy, "bundler-node activate") {
		t.Errorf("got %v", err)
	}
}

func TestAnyCommandMendsAnInterruptedUpgrade(t *testing.T) {
	if testing.Short() {
		t.Skip("replays a whole run for each of its steps")
	}
	t.Parallel()
	first := pack(t, "1.34.3", withPlugins("1.6.2"))
	second := pack(t, "1.34.4", withPlugins("1.7.1"), withFile("/srv/second/file", "x"), withSetting("debug", "true"))
	third := pack(t, "1.34.5", withPlugins("1.8.0"))
	start := newMachine(t)
	start.apply(first)
	start.write(cilium, "cilium")
	// Which generations are kept depends on how far the upgrade got; what RKE2 sees does not.
	live := func(m *machine) []string {
		return slices.DeleteFunc(m.tree(false), func(line string) bool {
			return strings.HasPrefix(line, stateFile) || strings.HasPrefix(line, poolDir+"/") || strings.HasPrefix(line, imagePoolDir+"/")
		})
	}
	for name, c := range map[string]struct {
		mend func(*machine)
		like *buildtest.Built
	}{
		"another bundle": {func(m *machine) { m.apply(third) }, third},
		"activate":       {func(m *machine) { m.do(Activate) }, second},
		"rollback":       {func(m *machine) { m.do(Rollback) }, first},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want := start.clone(t)
			want.apply(c.like)
			atEveryStep(t, start, errCrash, applying(second), func(m *machine) bool {
				if c.like != third && m.status().Interrupted == nil {
					return m.Read(binary) == start.Read(binary) && m.Read(rke2.ConfigFile) == start.Read(rke2.ConfigFile)
				}
				c.mend(m)
				if got := live(m); !slices.Equal(got, live(want)) {
					t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(live(want), "\n"))
					return false
				}
				return m.status().Digest == c.like.Root.Digest && m.status().Interrupted == nil
			})
		})
	}
}
