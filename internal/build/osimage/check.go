package osimage

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/disk/squashfs"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// check refuses a finished root that would boot, but would not work as the profile and the base describe.
func check(in Input) error {
	outputs, err := checkOutputs(in)
	if err != nil {
		return err
	}
	findings := slices.Concat(outputs, checkLogins(in), checkVolumes(in), checkACLs(in), checkIdentities(in), checkAuthorities(in))
	return in.Profile.Refuse("gives a disk that would not work as described", findings...)
}

func finding(name, format string, args ...any) profile.Finding {
	return profile.Finding{Name: "disk/" + strings.ReplaceAll(name, "//", "/"), Message: fmt.Sprintf(format, args...)}
}

// checkLogins requires sshd and sudo for os.users, since accounts have no password and a node cannot add packages.
func checkLogins(in Input) (findings []profile.Finding) {
	has := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return in.Base.Root.Stat(name).IsFile() })
	}
	users := in.Profile.OS.Users
	if len(users) > 0 && !has("/usr/sbin/sshd", "/usr/bin/sshd") {
		findings = append(findings, finding("sshd", "os.users log in by SSH, and the base has no sshd; add the package openssh-server to it"))
	}
	if slices.ContainsFunc(users, func(user profile.User) bool { return user.Sudo }) && !has("/usr/bin/sudo") {
		findings = append(findings, finding("sudo", "os.users asks for sudo, which the base lacks; add the package sudo to it"))
	}
	return findings
}

func checkVolumes(in Input) (findings []profile.Finding) {
	for _, dir := range in.Base.DroppedVolumes {
		findings = append(findings, finding("fstab/"+dir, "the base's /etc/fstab mounts a volume at %.80q, which a node would leave unmounted, "+
			"since a missing device would stop its boot; give the line the option nofail, or remove it", dir))
	}
	return findings
}

// checkACLs finds ACLs that squashfs would drop. That can also widen access: the group gets the mask's rights.
func checkACLs(in Input) []profile.Finding {
	losses := slices.DeleteFunc(squashfs.Losses(in.Base.Root), func(loss squashfs.Loss) bool {
		// systemd-tmpfiles sets these ACLs at each boot.
		return within(loss.Path, "/var/log/journal", "/run", "/var/lib/tpm2-tss")
	})
	if len(losses) == 0 {
		return nil
	}
	return []profile.Finding{finding("acl", "the root cannot hold ACLs, so %s would lose %s (%d ACLs in all), which changes who may use it; "+
		"remove them from the base, and set what you need with a tmpfiles.d line", losses[0].Path, losses[0].Xattr, len(losses))}
}

// storageIdentities are files by which a storage array tells machines apart. The build cannot just remove them as it
// does the machine ID, because an upgrade would then rename a node that an array already knows.
var storageIdentities = []struct {
	name, path, remedy string
	set                *regexp.Regexp
}{
	{"iscsi", "/etc/iscsi/initiatorname.iscsi", "make it hold only GenerateName=yes (Debian) or remove it (EL, SUSE)", regexp.MustCompile(`(?m)^\s*InitiatorName=\S`)},
	{"nvme", "/etc/nvme/hostnqn", "remove it and /etc/nvme/hostid", regexp.MustCompile(`(?m)^nqn\.`)},
}

func checkIdentities(in Input) (findings []profile.Finding) {
	for _, identity := range storageIdentities {
		// A missing or unreadable file sets no identity.
		content, _ := in.Base.Root.ReadFile(identity.path)
		if identity.set.Match(content) {
			findings = append(findings, finding("identity/"+identity.name, "%s would give every node one name, so a storage array would take them for one machine; "+
				"in the base, %s", identity.path, identity.remedy))
		}
	}
	return findings
}

// checkAuthorities finds the registry CA files that are in neither the base nor the bundle.
func checkAuthorities(in Input) (findings []profile.Finding) {
	configs := in.Profile.RKE2.Registries.Configs
	for _, registry := range slices.Sorted(maps.Keys(configs)) {
		tls := configs[registry].TLS
		if tls == nil || tls.CAFile == "" || in.Base.Root.Stat(tls.CAFile).IsFile() {
			continue
		}
		if !slices.ContainsFunc(in.Platform.Entries, func(entry bundle.Entry) bool { return entry.Path == tls.CAFile }) {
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
