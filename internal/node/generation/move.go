package generation

import (
	"fmt"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// checkMove refuses to move a node that has run to another site, even with --reconfigure: it would keep its old
// cluster's data and certificates, under the other site's addresses. A site that only changes its name passes, and so
// does a node's first site file, which may also bring a new join address.
func (t transition) checkMove() error {
	was, next := t.from.siteName(), t.to.siteName()
	if t.from == nil || !t.traces.Ran || next == "" || next == was {
		return nil
	}
	before, after := t.traits()
	var changes []string
	for _, trait := range []Trait{nodeName, nodeAddress, joinAddress} {
		if value, known := before[trait]; known && value != after[trait] && (trait != joinAddress || was != "") {
			changes = append(changes, trait.describe(before, after))
		}
	}
	if changes == nil {
		return nil
	}
	remedy := reinstall
	if OnDisk(t.Host) {
		remedy = "delete the node from its cluster, and flash its disk again"
	}
	return failure.Input.Errorf("this node has a cluster, and would take that cluster's data to the site %s, which changes:\n  %s\n"+
		"check that the site file is this node's. If it is, first apply one that keeps these as they are, and change them in the next. To move the machine to another cluster, %s",
		next, strings.Join(changes, "\n  "), remedy)
}

// checkSecretsOfNewSite keeps a node that changes its site from going on with the other site's secrets.
func (r *run) checkSecretsOfNewSite(c bundle.Config, role rke2.Role) error {
	own := r.siteKeeper("").siteName()
	if r.Site == nil || own == "" || own == r.Site.Name || r.awaits(r.Site) {
		return nil
	}
	if err := r.Secrets.Check(c.Secrets, role, nil); err != nil {
		return fmt.Errorf("the secrets that this node has are those of the site %s, so they do not count for %s: %w", own, r.Site.Name, err)
	}
	return nil
}

// settingsSource names, for a remedy, where the user writes the generation's settings.
func (g *generation) settingsSource() string {
	if g.Site != nil {
		return "the site or the profile"
	}
	return "the profile"
}
