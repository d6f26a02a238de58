package generation

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// running returns the current generation. On a node that something else set up, it is just the version that RKE2 last ran.
func (r *run) running() *generation {
	if r.state.Current != nil {
		return r.state.Current
	}
	if version := r.Host.Traces().Version; version != (rke2.Version{}) {
		return &generation{content: content{RKE2: version}}
	}
	return nil
}

func (g *generation) versionOr(other rke2.Version) rke2.Version {
	if g == nil {
		return other
	}
	return g.RKE2
}

// ageSettled reports whether an older bundle may pass: by the flag, or because it has passed before.
func (r *run) ageSettled(to *generation) bool {
	return r.AllowOlder || to.is(r.state.unfinished()) || to.is(r.state.Staged)
}

const olderRemedy = "to go back, use rollback, or pass --allow-older"

// checkAge refuses an older bundle. Bundles hold no time, so among those of one RKE2 version the node goes by its own history.
func (r *run) checkAge(to *generation) error {
	from := r.running()
	if from == nil || r.ageSettled(to) {
		return nil
	}
	seen := slices.Index(r.state.History, to.Digest)
	switch order := to.RKE2.Compare(from.RKE2); {
	case order < 0:
		return failure.Input.Errorf("the bundle has RKE2 %s, which is older than this node's %s; %s", to.RKE2, from.RKE2, olderRemedy)
	case order == 0 && seen >= 0 && seen < slices.Index(r.state.History, from.Digest):
		return failure.Input.Errorf("the bundle %s is older than the active one, %s: this node has already moved on from it; %s", to.Digest.Short(), from.Digest.Short(), olderRemedy)
	}
	return nil
}

// checkCharts refuses to lower a chart's version, since an older application may not read its newer data.
// charts has the name and version of each add-on's chart, with a space between them.
func (r *run) checkCharts(charts map[string]string) error {
	from := r.state.Current
	if from == nil {
		return nil
	}
	r.describeAddons(from)
	var lowered []string
	for _, name := range slices.Sorted(maps.Keys(charts)) {
		oldChart, oldText, _ := strings.Cut(from.Addons[name].Chart, " ")
		newChart, newText, _ := strings.Cut(charts[name], " ")
		old, oldErr := semver.NewVersion(oldText)
		next, nextErr := semver.NewVersion(newText)
		if oldChart == newChart && oldErr == nil && nextErr == nil && next.LessThan(old) {
			lowered = append(lowered, name+" from "+oldText+" to "+newText)
		}
	}
	if lowered != nil {
		return failure.Input.Errorf("this would lower the chart's version for the add-on %s; %s", strings.Join(lowered, ", and for "), olderRemedy)
	}
	return nil
}

// checkKind refuses what no running node can be changed into.
func (r *run) checkKind(to *generation) error {
	const afresh = "drain and delete the node, run rke2-uninstall.sh, remove /var/lib/bundler, and apply again"
	from := r.state.Current
	if from == nil {
		from = &generation{content: content{Role: cmp.Or(r.Host.Traces().Role, to.Role), Install: to.Install}}
	}
	switch {
	case to.Role != from.Role && r.carried != nil:
		return failure.Input.Errorf("this node's role is %s, and cannot change to %s in place; check its name or, to change the role, delete the node from the cluster and flash its disk again", from.Role, to.Role)
	case to.Role != from.Role:
		return failure.Input.Errorf("this node's role is %s, and cannot change to %s in place; check --node and --role or, to change it, %s", from.Role, to.Role, afresh)
	case to.Install != from.Install && r.carried == nil:
		return failure.Input.Errorf("this node's install method is %s, and cannot change to %s in place; set rke2.install: %[1]s or, to change it, %[3]s", from.Install, to.Install, afresh)
	case r.StageOnly && r.storedToken != nil && r.tokenDiffers():
		return failure.Input.Errorf("the token differs from the one in %s, which --stage cannot change; leave out one of --stage and --token-file", rke2.TokenFile)
	}
	return nil
}

// checkPeers keeps a server from rolling out images that another node lacks, whether or not the inventory lists that node.
func (r *run) checkPeers(to *generation) error {
	if r.Staged == nil || r.StageOnly || to.is(r.state.Current) || to.is(r.state.unfinished()) {
		return nil
	}
	ready, waiting := map[string]bool{to.Node: to.Node != ""}, slices.Clone(to.Peers)
	for _, status := range r.Staged {
		has := slices.IndexFunc([]*Summary{&status.Summary, status.Staged}, func(g *Summary) bool { return g != nil && g.Digest == to.Digest })
		switch {
		case has == 0:
			ready[status.Node] = true
		case has == 1:
			ready[status.Staged.Node] = true
		case status.Node != "":
			waiting = append(waiting, status.Node)
		default:
			waiting = append(waiting, "the unlisted node "+cmp.Or(status.Hostname, "whose status has no name"))
		}
	}
	waiting = slices.DeleteFunc(unique(waiting), func(name string) bool { return ready[name] })
	if len(waiting) > 0 {
		return failure.Input.Errorf("no status shows the bundle %s staged or active on %s; stage it there, and collect the status again", to.Digest.Short(), strings.Join(waiting, ", "))
	}
	return nil
}
