package node

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

// Keys of config.yaml.
const (
	cniKey         = "cni"
	podCIDRKey     = "cluster-cidr"
	serviceCIDRKey = "service-cidr"
	ingressKey     = "ingress-controller"
	serverKey      = "server"
	tokenFileKey   = "token-file"
)

var runtimeFolder = regexp.MustCompile(`^(v.+-rke2r\d+)-[0-9a-f]+$`)

// running returns the current generation. On a node that something else set up,
// it is just the version that RKE2 last ran, whose folder its bin link names.
func (r *run) running() *generation {
	if r.state.Current != nil {
		return r.state.Current
	}
	link, _ := r.disk.Readlink(layout.DataDir + "/bin")
	if match := runtimeFolder.FindStringSubmatch(path.Base(path.Dir(link))); match != nil {
		if version, err := rke2.ParseVersion(match[1]); err == nil {
			return &generation{content: content{RKE2: version}}
		}
	}
	return nil
}

// checkAge refuses an older bundle. Bundles hold no time, so among those of one RKE2 version the node goes by its own history.
func (r *run) checkAge(to *generation) error {
	from := r.running()
	if from == nil || r.AllowOlder || to.is(r.state.unfinished()) || to.is(r.state.Staged) {
		return nil
	}
	seen := slices.Index(r.state.History, to.Digest)
	switch order := to.RKE2.Compare(from.RKE2); {
	case order < 0:
		return failure.Input.Errorf("the bundle has RKE2 %s, which is older than this node's %s; to go back, use rollback, or pass --allow-older", to.RKE2, from.RKE2)
	case order == 0 && seen >= 0 && seen < slices.Index(r.state.History, from.Digest):
		return failure.Input.Errorf("the bundle %s is older than the active one, %s: this node has already moved on from it; to go back, use rollback, or pass --allow-older", to.Digest.Short(), from.Digest.Short())
	}
	return nil
}

// checkKind refuses what no running node can be changed into.
func (r *run) checkKind(to *generation) error {
	from := r.state.Current
	if from == nil {
		return nil
	}
	const afresh = "drain and delete the node, run rke2-uninstall.sh, remove /var/lib/bundler, and apply again"
	provider := func(g *generation) string { return strings.TrimPrefix(g.Settings[cniKey], "multus,") }
	switch {
	case to.Role != from.Role && r.carried != nil:
		return failure.Input.Errorf("this node's role is %s, and cannot change to %s in place; check its name or, to change the role, delete the node from the cluster and flash its disk again", from.Role, to.Role)
	case to.Role != from.Role:
		return failure.Input.Errorf("this node's role is %s, and cannot change to %s in place; check --node and --role or, to change it, %s", from.Role, to.Role, afresh)
	case to.Install != from.Install && r.carried == nil:
		return failure.Input.Errorf("this node's install method is %s, and cannot change to %s in place; set rke2.install: %[1]s or, to change it, %[3]s", from.Install, to.Install, afresh)
	case provider(to) != provider(from):
		return failure.Input.Errorf("RKE2 cannot change a cluster's CNI provider from %s to %s; set network.provider: %[1]s, or make a new cluster", provider(from), provider(to))
	}
	for _, key := range []string{podCIDRKey, serviceCIDRKey} {
		if to.Settings[key] != from.Settings[key] {
			return failure.Input.Errorf("RKE2 cannot change a cluster's %s from %s to %s; restore it under network in the profile, or make a new cluster", key, from.Settings[key], to.Settings[key])
		}
	}
	if was, now := from.Settings[ingressKey], to.Settings[ingressKey]; was != now && was != "" {
		r.Warnf("the ingress controller changes from %s to %s, and Ingresses written for the one may not work with the other; to keep it, set %s: %[1]s in rke2.config", was, now, ingressKey)
	}
	if to.Node != from.Node {
		r.Warnf("the node's name changes from %q to %q, so Kubernetes will see a new node; delete the old one from the cluster", from.Node, to.Node)
	}
	return nil
}

// checkMinor decides what happens to etcd.
func (r *run) checkMinor(w *work) error {
	to, from, begun := w.to, r.running(), r.state.unfinished()
	if begun != nil && r.state.Switch.Restore != "" && !to.is(begun) {
		return failure.Input.Errorf("this server was interrupted while it restored etcd for RKE2 %s; finish that first, with activate", begun.RKE2)
	}
	if to.is(begun) {
		w.Restore = r.state.Switch.Restore
		return nil
	}
	if from == nil {
		return nil
	}
	// A reboot or a package's scriptlet may have started the version of an unfinished switch.
	highest := from
	if begun != nil && begun.RKE2.Minor > from.RKE2.Minor {
		highest = begun
	}
	for _, g := range []*generation{from, highest} {
		if steps := to.RKE2.Minor - g.RKE2.Minor; to.RKE2.Major != g.RKE2.Major || steps > 1 || steps < -1 {
			return failure.Input.Errorf("going from RKE2 %s to %s would skip a minor version, which Kubernetes does not support; install each minor version in turn", g.RKE2, to.RKE2)
		}
	}
	switch {
	case to.Role != rke2.Server:
	case to.RKE2.Minor > highest.RKE2.Minor:
		w.Snapshot = true
	case to.RKE2.Minor == highest.RKE2.Minor:
		to.Snapshot = highest.Snapshot
	default:
		return r.planRestore(w, highest)
	}
	return nil
}

func (r *run) planRestore(w *work, from *generation) error {
	const refusal = "a server cannot go back from RKE2 %s to %s without the etcd snapshot from before that upgrade, "
	if from.Snapshot == nil || from.Snapshot.Series != w.to.RKE2.Series() {
		return failure.Input.Errorf(refusal+"and none was taken on this node; stay on %s, or set the node up afresh", from.RKE2, w.to.RKE2, from.RKE2.Series())
	}
	info, err := r.disk.Stat(from.Snapshot.Path)
	if err != nil {
		return err
	}
	if info == nil || info.Size() == 0 {
		return failure.Input.Errorf(refusal+"and %s is missing or empty; put it back from a backup", from.RKE2, w.to.RKE2, from.Snapshot.Path)
	}
	w.Restore = from.Snapshot.Path
	r.Warnf("etcd goes back to the snapshot %s, so every change to the cluster since then is lost; stop RKE2 on the other servers first, and roll back the bootstrap server before them", w.Restore)
	return nil
}

// checkPeers keeps a server from rolling out images that another node lacks.
func (r *run) checkPeers(to *generation) error {
	if r.Staged == nil || r.StageOnly || to.is(r.state.Current) || to.is(r.state.unfinished()) {
		return nil
	}
	ready := map[string]bool{}
	for _, status := range r.Staged {
		for _, g := range []*Summary{&status.Summary, status.Staged} {
			if g != nil && g.Digest == to.Digest {
				ready[g.Node] = true
			}
		}
	}
	waiting := slices.DeleteFunc(slices.Clone(to.Peers), func(name string) bool { return ready[name] })
	if len(waiting) > 0 {
		return failure.Input.Errorf("no status shows the bundle %s staged or active on %s; stage it there, and collect the status again", to.Digest.Short(), strings.Join(waiting, ", "))
	}
	return nil
}

func (r *run) warnOfToken(to *generation) {
	switch {
	case !r.hasToken() && to.readsToken():
		r.Warnf("this node needs the cluster's token to join, and has none; apply again with --token-file")
	case r.storedToken == nil || !r.tokenDiffers():
	case r.StageOnly:
		r.Warnf("the token differs from the one in %s, which staging and activate leave alone; to change it, apply with --token-file and without --stage", rke2.TokenFile)
	case to.Role == rke2.Server:
		r.Warnf("the token differs from the one in %s; a server's data is encrypted with its token, so it will not start unless `rke2 token rotate` has made this the cluster's", rke2.TokenFile)
	}
}
