package treeimage

import (
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

func TestRKE2DoesNotStartFromAnImageThatLacksItsSecrets(t *testing.T) {
	t.Parallel()
	blobs := newFixture(t).blobs
	for needs, held := range map[rke2.Role]bool{"": true, rke2.Agent: true, rke2.Server: false} {
		config := bundle.Config{RKE2: bundle.RKE2{Role: rke2.Agent}, Secrets: []secretspec.Secret{{Name: "key", Path: "/etc/key", Role: needs}}}
		entries := must(must(heldForSecrets(bundle.Part{Config: config}, blobs)).Open(blobs)).Entries
		if got := len(entries) == 1 && entries[0].Entry == hostunits.HoldUntilApplied(rke2.Agent).Entry; got != held {
			t.Errorf("an agent's image with a secret for the role %q has the entries %v", needs, entries)
		}
	}
}
