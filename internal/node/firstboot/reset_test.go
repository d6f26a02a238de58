package firstboot

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/baketest"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// wasReset leaves what /init does after a reset.
func (g *guest) wasReset(kept bootspec.Reset) *guest {
	kept.Version = bootspec.Version
	g.write(resetFile, string(ocitest.Must(json.Marshal(kept))))
	return g
}

func (g *guest) wantHeld(want string) {
	g.t.Helper()
	if _, err := g.try(g.t.Context()); err == nil || !strings.Contains(err.Error(), want) {
		g.t.Fatalf("got %v, want %s", err, want)
	}
	g.wantNone(bootspec.ReadyFile)
}

func TestAServerThatWasResetStartsNoClusterUnasked(t *testing.T) {
	t.Parallel()
	d := baketest.New(t, "1.34.3")
	d.Cluster.Server = "192.0.2.1"
	d.Bake()
	for _, start := range []generation.Start{generation.Join, generation.NewCluster} {
		g := flash(t, d, bootspec.Personal{Node: "s1"}, macS1).wasReset(bootspec.Reset{Password: laterHash, Cluster: true})
		g.wantHeld("this server was reset")
		g.wantHeld("--new-cluster")
		g.wantPassword(laterHash)
		g.wantNone(resetFile)
		g.want("/etc/hostname", "s1")

		g.AtBoot, g.Start, g.Token = false, start, []byte("secret")
		g.boot()
		g.AtBoot, g.Start, g.Token = true, "", nil
		g.boot()
		if joins := strings.Contains(g.read(rke2.ConfigFile), "server: "); joins != (start == generation.Join) {
			t.Errorf("after --%s, the settings are\n%s", start, g.read(rke2.ConfigFile))
		}
	}
}

func TestAJoinThatHasNowhereToGoKeepsTheHold(t *testing.T) {
	t.Parallel()
	d := baketest.New(t, "1.34.3")
	d.Cluster.Server, d.Cluster.Nodes = "", nil
	g := flash(t, d.Bake(), bootspec.Personal{}, macS1).wasReset(bootspec.Reset{Cluster: true})
	g.wantHeld("this server was reset")
	g.Start, g.Token = generation.Join, []byte("secret")
	g.wantHeld("names no other server")
	g.Start, g.Token = "", nil
	g.wantHeld("this server was reset")
}

func TestWhatAResetKeepsSurvivesACutAtAnyStep(t *testing.T) {
	if testing.Short() {
		t.Skip("replays a run for each of its steps")
	}
	t.Parallel()
	d, signer := fleetDisk(t)
	kept := bootspec.Reset{Password: laterHash, Cluster: true, Site: string(ocitest.Must(flashtest.Site(t, signer, "berlin", 3).Encode()))}
	for steps, cut := 0, true; cut; steps++ {
		g := flashWith(t, d, "edge", nil).wasReset(kept)
		_, err := g.try(&fuse{t.Context(), steps})
		cut = errors.Is(err, context.Canceled)
		// Only the site file says that edge is a server that would start a cluster.
		g.wantHeld("this server was reset")
		g.wantPassword(laterHash)
	}
}
