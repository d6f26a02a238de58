package generation

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// running returns the current generation. If bundler did not install RKE2, it holds only the version that last ran.
func (r *run) running() *generation {
	if r.state.Current != nil {
		return r.state.Current
	}
	if version := r.Host.Traces().Version; version != (rke2.Version{}) {
		return &generation{content: content{RKE2: version}}
	}
	return nil
}

// ageSettled reports whether the age checks are skipped: for --allow-older, or because to has already passed them.
func (r *run) ageSettled(to *generation) bool {
	return r.AllowOlder || to.is(r.state.unfinished()) || to.is(r.state.Staged)
}

func (g *generation) release() nodestate.Release {
	return nodestate.Release{ID: g.Digest, RKE2: g.RKE2}
}

// checkSkew refuses to skip a minor version, in either direction.
func checkSkew(from, to rke2.Version) error {
	if steps := to.Minor - from.Minor; to.Major != from.Major || steps > 1 || steps < -1 {
		return failure.Input.Errorf("going from RKE2 %s to %s would skip a minor version, which Kubernetes does not support; install each minor version in turn", from, to)
	}
	return nil
}

// checkCharts refuses to lower a chart's version, since an older application may not read its newer data.
// Both maps are as chartsOf returns them.
func checkCharts(from, to map[string]string) error {
	var lowered []string
	for _, name := range slices.Sorted(maps.Keys(to)) {
		oldChart, oldText, _ := strings.Cut(from[name], " ")
		newChart, newText, _ := strings.Cut(to[name], " ")
		old, oldErr := semver.NewVersion(oldText)
		next, nextErr := semver.NewVersion(newText)
		if oldChart == newChart && oldErr == nil && nextErr == nil && next.LessThan(old) {
			lowered = append(lowered, name+" from "+oldText+" to "+newText)
		}
	}
	if lowered != nil {
		return failure.Input.Errorf("this would lower the chart's version for the add-on %s; %s", strings.Join(lowered, ", and for "), nodestate.OlderRemedy)
	}
	return nil
}

// role returns the role that the node already has, or else the one that it is about to get.
func (r *run) role(to *generation) rke2.Role {
	if r.state.Current != nil {
		return r.state.Current.Role
	}
	return cmp.Or(r.Host.Traces().Role, to.Role)
}

const (
	reinstall      = "drain and delete the node, run rke2-uninstall.sh, remove /var/lib/bundler, and apply again"
	hostRoleRemedy = "check --node and --role or, to change it, " + reinstall
	diskRoleRemedy = "check its name or, to change the role, delete the node from the cluster and flash its disk again"
)

func checkRole(from, to rke2.Role, remedy string) error {
	if from != to {
		return failure.Input.Errorf("this node's role is %s, and cannot change to %s in place; %s", from, to, remedy)
	}
	return nil
}

// checkInstall applies only to hosts, since a disk's root replaces all of RKE2's programs at once.
func checkInstall(from, to *generation) error {
	if from != nil && from.Install != to.Install {
		return failure.Input.Errorf("this node's install method is %s, and cannot change to %s in place; set rke2.install: %[1]s or, to change it, %[3]s", from.Install, to.Install, reinstall)
	}
	return nil
}

// awaitedPeers returns the nodes that must have the generation before this run may switch to it, or nil.
func (r *run) awaitedPeers(to *generation) []Status {
	if r.StageOnly || to.is(r.state.Current) || to.is(r.state.unfinished()) {
		return nil
	}
	return r.ofThisSite(to, r.Peers)
}

// checkPeers refuses a switch until every other node has the bundle, whether or not the inventory lists that node. A
// server that switched first would roll out images that the others lack.
func checkPeers(to *generation, peers []Status) error {
	if peers == nil {
		return nil
	}
	ready, waiting := map[string]bool{to.Node: to.Node != ""}, slices.Clone(to.Peers)
	for _, status := range peers {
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
