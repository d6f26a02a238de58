package osimage

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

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

// checkOutputs finds the paths that RKE2 is told to write to but that are read-only, or are lost at a reboot.
func checkOutputs(in Input) (findings []profile.Finding, err error) {
	data, err := in.Base.Root.ReadFile(bootspec.MountsFile)
	if err != nil {
		return nil, err
	}
	var mounts bootspec.Mounts
	if err := json.Unmarshal(data, &mounts); err != nil {
		return nil, err
	}
	writable := slices.Concat(mounts.Writable, in.Base.Volumes, []string{"/etc", "/dev", "/proc"})
	for _, o := range outputs {
		for _, name := range o.paths(in.Platform.RKE2.Config[rke2.Server]) {
			resolved, err := in.Base.Root.Resolve(name)
			if err != nil {
				resolved = path.Clean(name)
			}
			switch volatile := within(resolved, inMemory...); {
			case volatile && o.persistent:
				findings = append(findings, finding("output/"+o.key, "rke2.config.%s names %q, which is in memory and is lost at each boot; choose a directory under /var", o.key, name))
			case !volatile && !within(resolved, writable...):
				findings = append(findings, finding("output/"+o.key, "rke2.config.%s names %q, which is in the read-only root; add its directory to os.writable, or choose one under /var", o.key, name))
			}
		}
	}
	return findings, nil
}
