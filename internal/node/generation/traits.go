package generation

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

var (
	// RKE2 cannot change these in an existing cluster, so --reconfigure does not either. The value is the profile's key.
	fixedTraits = map[Trait]string{provider: "network.provider", podCIDR: "network.podCIDR", serviceCIDR: "network.serviceCIDR"}
	// traits are in the order in which a refusal lists them.
	traits = []Trait{provider, podCIDR, serviceCIDR, profileName, siteName, nodeName, nodeAddress, joinAddress, datastore, clusterDomain, clusterDNS, ingress, serverToken}

	// These settings may be dropped without --reconfigure: each is covered by a trait, or does not affect the cluster.
	dispensable = strings.Fields(`
		token token-file server node-name node-ip with-node-id data-dir datastore-endpoint disable-etcd cluster-domain cluster-dns
		debug v vmodule log alsologtostderr node-label node-taint write-kubeconfig write-kubeconfig-mode write-kubeconfig-group`)
)

// checkMembership applies the rules that keep a node in its cluster. files are the node's files after the switch.
func (r *run) checkMembership(w *work, files host.Files) error {
	t, err := r.transition(w.to, files)
	if err != nil {
		return err
	}
	if err := errors.Join(t.checkDataDir(), t.checkDropped(), t.checkJoining()); err != nil {
		return err
	}
	// A rollback may undo whatever the last switch changed, so it is checked only for edits or a new token.
	if w.rollback && t.foreign == nil && !r.tokenDiffers() {
		return nil
	}
	if err := t.checkMove(); err != nil && !w.rollback {
		return err
	}
	var accepted []Trait
	switch {
	case w.rollback:
		accepted = t.from.Accepted
	case !w.to.is(t.from) || w.Resumed:
		accepted = w.to.Accepted
	}
	changed, err := t.checkTraits(accepted)
	if err == nil && !w.rollback && !w.to.is(t.from) {
		w.to.Accepted = changed
	}
	return err
}

// checkDataDir refuses a data-dir other than the one that holds the bundle's images and manifests.
func (t transition) checkDataDir() error {
	for _, config := range []rke2.Config{t.before, t.after} {
		if dir := dataDirOf(config); !t.disk.SameFile(dir, layout.DataDir) {
			return failure.Input.Errorf("this node's RKE2 has data-dir: %s, and a bundle's images and manifests go to %s, so RKE2 would miss either those or its data; "+
				"bind-mount the first directory on the second, in /etc/fstab too", dir, layout.DataDir)
		}
	}
	return nil
}

// checkDropped refuses to drop a token or a join address that somebody edited into one of the bundle's files.
func (t transition) checkDropped() error {
	switch {
	case t.foreign.Last(tokenKey)+t.foreign.Last(tokenFileKey) != "" && t.after.Last(tokenKey)+t.after.Last(tokenFileKey) == "":
		return failure.Input.Errorf("%s or a drop-in sets token or token-file, which the switch would drop; put the token in a file, and apply with --token-file", rke2.ConfigFile)
	case t.foreign.Last(serverKey) != "" && t.after.Last(serverKey) == "" && !t.Reconfigure && !slices.Contains(t.to.Accepted, joinAddress):
		return failure.Input.Errorf("%s or a drop-in names a server to join, and the bundle names none for this node; "+
			"set cluster.server in %s, pass --join for a bootstrap node, or pass --reconfigure to drop it", rke2.ConfigFile, t.to.settingsSource())
	}
	return nil
}

// checkJoining refuses a node that could never join. Staging goes on without a token, which may come later.
func (t transition) checkJoining() error {
	nowhere := t.after.Last(serverKey) == ""
	switch {
	case t.after.Last(tokenFileKey) == rke2.TokenFile && !t.hasToken() && !t.StageOnly:
		return failure.Input.Errorf("this node must join a cluster, and has no token, so RKE2 is not started; %s", t.remedy("--token-file FILE"))
	case !nowhere && t.Start == NewCluster:
		return errNotBootstrap
	case nowhere && t.state.Join && (t.Start == Join || !t.Host.HasEtcdData()):
		return failure.Input.Errorf("this server must join a cluster, and the bundle names no other server; set cluster.server or list the servers in cluster.nodes, or pass --new-cluster to let it start one")
	case nowhere && t.to.Role == rke2.Agent && t.Host.Live() && !host.EnvironmentSets(t.files, rke2.Agent, "RKE2_URL"):
		return failure.Input.Errorf("this agent has no server to join; list the servers in cluster.nodes and build again, or set server in a file under %s.d", rke2.ConfigFile)
	case nowhere && t.to.Role == rke2.Agent && !t.Host.Live():
		t.Warnf("this agent has no server to join yet; list the servers in cluster.nodes and build again, or set server in a file under %s.d", rke2.ConfigFile)
	}
	return nil
}

// checkTraits returns the traits that change. Each must be in accepted, or else --reconfigure must be given.
func (t transition) checkTraits(accepted []Trait) (changed []Trait, _ error) {
	before, after := t.traits()
	var unasked []string
	for _, trait := range traits {
		was, known := before[trait]
		if !known || was == after[trait] {
			continue
		}
		// A fixed trait may still change if that only undoes an edit, or if RKE2 has never run.
		key, fixed := fixedTraits[trait]
		if fixed && (t.from == nil && t.traces.Ran || t.from != nil && t.from.recordedNetwork()[trait] != after[trait]) {
			return nil, failure.Input.Errorf("RKE2 cannot change a cluster's %s from %s to %s; set %s: %[2]s in %[5]s, or make a new cluster", trait, was, after[trait], key, t.to.settingsSource())
		}
		changed = append(changed, trait)
		if !slices.Contains(accepted, trait) {
			unasked = append(unasked, trait.describe(before, after))
		}
	}
	if lost := t.lostSettings(); lost != nil {
		changed = append(changed, ownSettings)
		if !slices.Contains(accepted, ownSettings) {
			unasked = append(unasked, "its settings, by dropping or changing "+strings.Join(lost, ", ")+"; to keep them, add them to rke2.config")
		}
	}
	if unasked != nil && !t.Reconfigure {
		check := "the bundle is this site's"
		if t.to.Site != nil {
			check = "the site file is this node's"
		}
		return nil, failure.Input.Errorf("this would change what ties the node to its cluster:\n  %s\ncheck that %s; if you mean it, pass --reconfigure", strings.Join(unasked, "\n  "), check)
	}
	for _, change := range unasked {
		t.Stepf("Changing %s", change)
	}
	return changed, nil
}

// remedy says how to give the node these flags.
func (r *run) remedy(flags string) string {
	if OnDisk(r.Host) {
		return "run `bundler-node first-boot` on it as root, or flash its disk again, with " + flags
	}
	return "apply the bundle with " + flags
}

// Keys of config.yaml.
const (
	cniKey         = "cni"
	podCIDRKey     = "cluster-cidr"
	serviceCIDRKey = "service-cidr"
	ingressKey     = "ingress-controller"
	serverKey      = "server"
	tokenKey       = "token"
	tokenFileKey   = "token-file"
	nameKey        = "node-name"
	addressKey     = "node-ip"
	dataDirKey     = "data-dir"
	datastoreKey   = "datastore-endpoint"
)

// Trait is a property that ties a node to its cluster. Its text appears in messages and is stored in the state.
type Trait string

const (
	profileName   Trait = "profile name"
	siteName      Trait = "site"
	nodeName      Trait = "node name"
	nodeAddress   Trait = "address"
	joinAddress   Trait = "join address"
	datastore     Trait = "datastore"
	clusterDomain Trait = "cluster domain"
	clusterDNS    Trait = "cluster DNS address"
	ingress       Trait = "ingress controller"
	serverToken   Trait = "token"
	provider      Trait = "CNI provider"
	podCIDR       Trait = "cluster-cidr"
	serviceCIDR   Trait = "service-cidr"
	// ownSettings stands for whatever else an RKE2 that bundler did not install has in its config.yaml.
	ownSettings Trait = "settings"
)

// traitValues holds a node's traits. An unknown trait is absent, and one that is known to be unset is "".
type traitValues map[Trait]string

// traitsOf reads the traits that follow from RKE2's settings alone.
func traitsOf(config rke2.Config, role rke2.Role) traitValues {
	p := traitValues{
		nodeName:    strings.ToLower(config.Last(nameKey)),
		nodeAddress: canonical(config[addressKey], netip.ParseAddr),
		joinAddress: strings.TrimSuffix(strings.ToLower(config.Last(serverKey)), "/"),
	}
	if role != rke2.Server {
		return p
	}
	p[datastore] = config.Last(datastoreKey)
	if config.IsOn("disable-etcd") {
		p[datastore] = "disable-etcd"
	}
	p[clusterDomain] = config.Last("cluster-domain")
	p[clusterDNS] = canonical(config["cluster-dns"], netip.ParseAddr)
	p.setNetwork(config)
	return p
}

// setNetwork fills in the traits that only a server's settings have.
func (p traitValues) setNetwork(config rke2.Config) {
	providers := slices.DeleteFunc(config[cniKey].Fields(), func(name string) bool { return name == "multus" })
	p[provider] = strings.Join(providers, ",")
	p[podCIDR] = canonical(config[podCIDRKey], netip.ParsePrefix)
	p[serviceCIDR] = canonical(config[serviceCIDRKey], netip.ParsePrefix)
	p[ingress] = strings.Join(config[ingressKey].Fields(), ",")
}

// recordedNetwork returns the network traits that the bundle gives its servers. An agent records them too.
func (g *generation) recordedNetwork() traitValues {
	config, p := rke2.Config{}, traitValues{}
	for key, text := range g.Settings {
		config[key] = rke2.Scalar(text)
	}
	p.setNetwork(config)
	return p
}

// fill gives each trait that is absent or not set its value in defaults.
func (p traitValues) fill(defaults traitValues) {
	for trait, value := range defaults {
		p[trait] = cmp.Or(p[trait], value)
	}
}

// fillDefaults gives a server what RKE2 uses for settings that are left out.
func (p traitValues) fillDefaults(config rke2.Config, traces host.Traces, version rke2.Version) {
	p.fill(traitValues{
		provider: "canal", podCIDR: "10.42.0.0/16", serviceCIDR: "10.43.0.0/16", clusterDomain: "cluster.local",
		ingress: cmp.Or(traces.Ingress, version.DefaultIngress()),
	})
	if services, err := netip.ParsePrefix(strings.Split(p[serviceCIDR], ",")[0]); err == nil {
		const dnsOffset = 10
		address := services.Masked().Addr()
		for range dnsOffset {
			address = address.Next()
		}
		p.fill(traitValues{clusterDNS: address.String()})
	}
	// Disabling the chart is the older way to do without either.
	for _, trait := range []Trait{provider, ingress} {
		if slices.Contains(config["disable"].Fields(), "rke2-"+p[trait]) {
			p[trait] = "none"
		}
	}
}

// canonical normalises addresses or networks, and leaves anything that does not parse as it is.
func canonical[T interface{ String() string }](value rke2.Value, parse func(string) (T, error)) string {
	fields := value.Fields()
	for i, field := range fields {
		if parsed, err := parse(field); err == nil {
			fields[i] = parsed.String()
		}
	}
	return strings.Join(fields, ",")
}

// password returns the secret part of a token, which may have the long form K10HASH::USER:PASSWORD.
func password(token string) string {
	token = strings.TrimSpace(string(textfile.Decode([]byte(token))))
	if _, login, long := strings.Cut(token, "::"); long && strings.HasPrefix(token, "K10") {
		_, token, _ = strings.Cut(login, ":")
	}
	return token
}

// tokenOf returns the secret that the settings give, or "".
func tokenOf(config rke2.Config, files host.Files) string {
	token := config.Last(tokenKey)
	if name := config.Last(tokenFileKey); token == "" && name != "" {
		token, _ = files.Read(name)
	}
	return password(token)
}

func dataDirOf(config rke2.Config) string { return cmp.Or(config.Last(dataDirKey), layout.DataDir) }

// describe explains a change of the trait, without quoting a value that may hold a secret.
func (t Trait) describe(before, after traitValues) string {
	show := func(value string) string {
		if value == "" {
			return "none"
		}
		return strconv.Quote(value)
	}
	text := "the " + string(t) + " from " + show(before[t]) + " to " + show(after[t])
	switch t {
	case serverToken:
		return "the token, with which a server's data is encrypted, so RKE2 starts only if `rke2 token rotate` has made the new one the cluster's"
	case datastore:
		return "the datastore (datastore-endpoint or disable-etcd), and so the cluster's data"
	case ingress:
		return text + "; to keep it, set " + ingressKey + ": " + before[t] + " in rke2.config"
	case joinAddress:
		if after[t] == "" {
			return text + "; to have a bootstrap node go on joining, pass --join"
		}
	}
	return text
}
