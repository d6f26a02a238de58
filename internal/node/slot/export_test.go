package slot

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/node/firstboot"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/pkg/store"
)

// StandIn is a guest for the tests of package rollout's steps, which this package's own tests cannot import.
// It starts on version 0, with revision 2 of berlin's file. Version 1 is good, and version 2 never gets healthy.
type StandIn struct {
	g *guest
	// Update is the version that `upgrade` installs.
	Update int
}

func NewStandIn(t *testing.T) *StandIn {
	p := newPublisher(t)
	first := p.build("1.34.3", withSites)
	p.build("1.34.4", withSites, withExtraSecret)
	p.build("1.34.5", withSites, withExtraSecret, unhealthy)
	return &StandIn{g: p.flashAtBerlin(t, first)}
}

func (s *StandIn) Dir() string { return s.g.dir }

func (s *StandIn) Boot() { s.g.boot() }

func (s *StandIn) SiteFile(revision int) []byte { return ocitest.Must(s.g.berlin(revision).Encode()) }

func (s *StandIn) Digests() (update, root store.Digest) {
	v := s.g.versions[s.Update]
	return v.update.Root.Digest, v.Config.Root.Hash
}

func (s *StandIn) Want(version, revision int) {
	s.g.t.Helper()
	s.g.wantSite(s.g.versions[version], revision)
}

// SupplySecret is `upgrade --stage --secrets`, with the secret that version 1 adds.
func (s *StandIn) SupplySecret() {
	s.g.upgrade(s.g.versions[s.Update], withSecret("extra", "more"), func(o *Options) { o.StageOnly = true })
}

// Program does what bundler-node would, and prints its result as JSON.
func (s *StandIn) Program(ctx context.Context, args ...string) ([]byte, error) {
	o := s.g.Options
	o.StageOnly, o.Retry, o.DryRun = slices.Contains(args, "--stage"), slices.Contains(args, "--retry"), slices.Contains(args, "--dry-run")
	if path, given := strings.CutPrefix(args[len(args)-1], "--site="); given {
		o.Site = ocitest.Must(site.Read(path))
	}
	switch args[0] {
	case "status":
		return asJSON(struct {
			generation.Status
			Disk *Status `json:"disk"`
		}{ocitest.Must(generation.ReadStatus(ctx, o.Host)), ocitest.Must(ReadStatus(ctx, o.Host))}, nil)
	case "health":
		return asJSON(map[string]bool{"healthy": Healthy(ctx, o.Host) == nil}, nil)
	case "apply":
		return asJSON(s.g.tryRenew(o.Site, func(renewal *firstboot.Options) { renewal.StageOnly = o.StageOnly }))
	case "upgrade":
		return asJSON(Upgrade(ctx, s.g.versions[s.Update].update, o))
	case "activate":
		return asJSON(Activate(ctx, o))
	}
	return nil, fmt.Errorf("unexpected command %q", args)
}

func asJSON[T any](result T, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(result)
}
