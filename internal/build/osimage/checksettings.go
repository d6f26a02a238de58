package osimage

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// checkSites checks the settings of each site, since no node runs with the profile's alone. Sites that have the same
// fault share one error.
func checkSites(in Input, writable []string) error {
	var faults []error
	sites := map[string][]string{}
	for s, err := range in.Profile.Sites() {
		if err != nil {
			return err
		}
		fault := s.Profile.Refuse(verdict, slices.Concat(checkOutputs(in, s.Profile, writable), checkAuthorities(in, s.Profile))...)
		if fault == nil {
			continue
		}
		if sites[fault.Error()] == nil {
			faults = append(faults, fault)
		}
		sites[fault.Error()] = append(sites[fault.Error()], s.Name)
	}
	for i, fault := range faults {
		names := sites[fault.Error()]
		faults[i] = failure.ForSites(fmt.Errorf("site %s: %w", strings.Join(names, ", "), fault), names...)
	}
	return errors.Join(faults...)
}

// checkAuthorities finds the registry CA files that are not in the base or the bundle, and are no secret either.
func checkAuthorities(in Input, p *profile.Profile) (findings []profile.Finding) {
	configs := p.RKE2.Registries.Configs
	for _, registry := range slices.Sorted(maps.Keys(configs)) {
		tls := configs[registry].TLS
		if tls == nil || tls.CAFile == "" || in.Base.Root.Stat(tls.CAFile).IsFile() {
			continue
		}
		supplied := slices.ContainsFunc(in.Platform.Secrets, func(secret secretspec.Secret) bool { return !secret.Unused && secret.Path == tls.CAFile })
		if !supplied && !slices.ContainsFunc(in.Platform.Entries, func(entry bundle.Entry) bool { return entry.Path == tls.CAFile }) {
			findings = append(findings, finding("registry-ca/"+registry, "rke2.registries names %s for %s, and the disk has no such file; add it to files", tls.CAFile, registry))
		}
	}
	return findings
}

// output is a setting that tells RKE2, or a component of it, where to write.
type output struct {
	// flag is set if key holds a component's arguments, such as kubelet-arg.
	key, flag string
	// persistent says that what is written there must survive a reboot.
	persistent bool
}

var outputs = []output{
	{"etcd-snapshot-dir", "", true}, {"write-kubeconfig", "", false}, {"log", "", false},
	{"etcd-arg", "data-dir", true}, {"etcd-arg", "wal-dir", true},
	{"kubelet-arg", "root-dir", true}, {"kubelet-arg", "cert-dir", false}, {"kubelet-arg", "volume-plugin-dir", false},
	{"kube-apiserver-arg", "audit-log-path", true},
}

// inMemory lists the directories that start empty at each boot.
var inMemory = []string{"/dev/shm", "/run", "/tmp"}

func within(name string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return name == dir || rootdir.Beneath(name, dir) })
}

// paths returns the absolute paths that a configuration gives for the output.
func (o output) paths(config rke2.Config) (paths []string) {
	for _, item := range slices.Concat(config[o.key].Items, config[o.key+"+"].Items) {
		found := true
		if o.flag != "" {
			item, found = strings.CutPrefix(strings.TrimLeft(item, "-"), o.flag+"=")
		}
		if found && path.IsAbs(item) {
			paths = append(paths, item)
		}
	}
	return paths
}

func writableDirs(in Input) ([]string, error) {
	data, err := in.Base.Root.ReadFile(bootspec.MountsFile)
	if err != nil {
		return nil, err
	}
	var mounts bootspec.Mounts
	err = json.Unmarshal(data, &mounts)
	return slices.Concat(mounts.Writable, in.Base.Volumes, []string{"/etc", "/dev", "/proc"}), err
}

// checkOutputs finds the paths that RKE2 is told to write to but that are read-only, or are lost at a reboot.
func checkOutputs(in Input, p *profile.Profile, writable []string) []profile.Finding {
	findings := checkOutputsOf(in, "rke2.config.", p.ServerConfig(in.Platform.RKE2.Version), writable)
	for _, node := range p.Cluster.Nodes {
		findings = append(findings, checkOutputsOf(in, "node "+node.Name+"'s config.", node.Config, writable)...)
	}
	return findings
}

// checkOutputsOf checks one set of settings. where comes before a key in a message.
func checkOutputsOf(in Input, where string, config rke2.Config, writable []string) (findings []profile.Finding) {
	for _, o := range outputs {
		for _, name := range o.paths(config) {
			resolved, err := in.Base.Root.Resolve(name)
			if err != nil {
				resolved = path.Clean(name)
			}
			switch volatile := within(resolved, inMemory...); {
			case volatile && o.persistent:
				findings = append(findings, finding("output/"+o.key, "%s names %q, which is in memory and is lost at each boot; choose a directory under /var", where+o.key, name))
			case !volatile && !within(resolved, writable...):
				findings = append(findings, finding("output/"+o.key, "%s names %q, which is in the read-only root; add its directory to os.writable, or choose one under /var", where+o.key, name))
			}
		}
	}
	return findings
}
