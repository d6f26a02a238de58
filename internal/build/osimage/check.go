package osimage

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/disk/squashfs"
	"github.com/bundler/bundler/internal/spec/profile"
)

// check refuses a finished root that would boot, but would not work as the profile and the base describe.
func check(in Input) error {
	writable, err := writableDirs(in)
	if err != nil {
		return err
	}
	if err := checkWayIn(in); err != nil {
		return err
	}
	findings := slices.Concat(checkLogins(in), checkVolumes(in), checkACLs(in), checkIdentities(in))
	if in.Profile.HasSites() {
		return errors.Join(in.Profile.Refuse(verdict, findings...), checkSites(in, writable))
	}
	return in.Profile.Refuse(verdict, slices.Concat(checkOutputs(in, in.Profile, writable), findings, checkAuthorities(in, in.Profile))...)
}

const verdict = "gives a disk that would not work as described"

func finding(name, format string, args ...any) profile.Finding {
	return profile.Finding{Name: "disk/" + strings.ReplaceAll(name, "//", "/"), Message: fmt.Sprintf(format, args...)}
}

// checkLogins requires sshd and sudo for os.users, since accounts have no password and a node cannot add packages.
func checkLogins(in Input) (findings []profile.Finding) {
	users := in.Profile.OS.Users
	if len(users) > 0 && !hasAny(in.Base.Root, sshPrograms...) {
		findings = append(findings, finding("sshd", "os.users log in by SSH, and the base has no sshd; add the package openssh-server to it"))
	}
	if slices.ContainsFunc(users, func(user profile.User) bool { return user.Sudo }) && !hasAny(in.Base.Root, "/usr/bin/sudo") {
		findings = append(findings, finding("sudo", "os.users asks for sudo, which the base lacks; add the package sudo to it"))
	}
	return findings
}

func checkVolumes(in Input) (findings []profile.Finding) {
	for _, dir := range in.Base.DroppedVolumes {
		findings = append(findings, finding("fstab/"+dir, "the base's /etc/fstab mounts a volume at %.80q, which a node would leave unmounted, "+
			"since a missing device would stop its boot; give the line the option nofail, or remove it", dir))
	}
	for _, volume := range in.Profile.OS.Volumes {
		if slices.ContainsFunc(in.Base.Volumes, func(dir string) bool { return within(dir, volume.Path) || within(volume.Path, dir) }) {
			findings = append(findings, finding("volume/"+volume.Path, "the volume at %s overlaps one in the base's /etc/fstab, so either could hide the other; remove one of them", volume.Path))
		}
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
