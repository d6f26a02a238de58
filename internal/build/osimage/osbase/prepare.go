package osbase

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Prepare checks that the base can run a node, and reports every reason why not. It then removes what is specific to
// the machine that built the base, such as its host keys.
func (b *Base) Prepare(system *profile.OS) (warnings []string, err error) {
	if b.Root.Stat("/usr") == nil {
		return nil, failure.Input.Errorf("the base %s is not a root filesystem: it has no /usr, and starts with %.60q; pack one with tar -C ROOT -c .",
			b.name, b.Root.Names()[:min(3, len(b.Root.Children))])
	}
	warnings, err = b.selinux(system != nil && system.DisableSELinux)
	if err := errors.Join(b.checkArch(), b.checkPrograms(), err); err != nil {
		return nil, failure.Input.Mark(err)
	}
	dropped, err := b.pruneFstab()
	if err := errors.Join(err, b.stripIdentity(), b.prepareDirs()); err != nil {
		return nil, failure.Input.Errorf("the base %s: %w", b.name, err)
	}
	return append(warnings, dropped...), nil
}

type family int

const (
	debian family = iota
	el
	suse
	unknown
)

// requirement is met by any of its programs.
type requirement struct {
	what     string
	programs []string
	packages [unknown]string
}

var systemdPaths = []string{"/usr/lib/systemd/systemd", "/lib/systemd/systemd"}

var requirements = []requirement{
	{"systemd", systemdPaths, [...]string{"systemd", "systemd", "systemd"}},
	{"udev", helper("systemd-udevd"), [...]string{"udev", "systemd-udev", "udev"}},
	{"iptables", command("iptables"), [...]string{"iptables", "iptables-nft", "iptables"}},
	{"/bin/sh", []string{"/bin/sh"}, [...]string{"dash", "bash", "bash-sh"}},
	{"ip", command("ip"), [...]string{"iproute2", "iproute", "iproute2"}},
	{"modprobe", command("modprobe"), [...]string{"kmod", "kmod", "kmod"}},
	{"systemd-networkd or NetworkManager", append(helper("systemd-networkd"), command("NetworkManager")...), [...]string{"network-manager", "NetworkManager", "NetworkManager"}},
}

func helper(name string) []string {
	return []string{"/usr/lib/systemd/" + name, "/lib/systemd/" + name}
}

func command(name string) []string {
	return []string{"/usr/sbin/" + name, "/usr/bin/" + name, "/sbin/" + name, "/bin/" + name}
}

func (b *Base) program(paths []string) *fstree.Node {
	for _, name := range paths {
		if node := b.Root.Stat(name); node.IsFile() && node.Mode&0o111 != 0 {
			return node
		}
	}
	return nil
}

func (b *Base) checkPrograms() error {
	var lines []string
	family := b.family()
	for _, r := range requirements {
		switch {
		case b.program(r.programs) != nil:
		case family == unknown:
			lines = append(lines, fmt.Sprintf("%s: add the package %s (Debian), %s (EL) or %s (SUSE)", r.what, r.packages[debian], r.packages[el], r.packages[suse]))
		default:
			lines = append(lines, fmt.Sprintf("%s: add the package %s", r.what, r.packages[family]))
		}
	}
	if lines == nil {
		return nil
	}
	return fmt.Errorf("the base %s lacks what a node needs:\n  %s", b.name, strings.Join(lines, "\n  "))
}

var releaseIDs = regexp.MustCompile(`(?m)^ID(?:_LIKE)?=(.*)`)

func (b *Base) family() family {
	release, err := b.Root.ReadFile("/etc/os-release")
	if err != nil {
		release, _ = b.Root.ReadFile("/usr/lib/os-release")
	}
	for _, match := range releaseIDs.FindAllStringSubmatch(string(release), -1) {
		for _, id := range strings.Fields(strings.Trim(match[1], "\"' \r")) {
			switch {
			case id == "debian" || id == "ubuntu":
				return debian
			case slices.Contains([]string{"rhel", "centos", "fedora"}, id):
				return el
			case strings.Contains(id, "suse") || id == "sles":
				return suse
			}
		}
	}
	return unknown
}

func (b *Base) checkArch() error {
	systemd := b.program(systemdPaths)
	if systemd == nil {
		return nil
	}
	content, err := systemd.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	found, err := rke2.ArchOfProgram(content)
	if err != nil {
		return err
	}
	if found == "" {
		return fmt.Errorf("the base %s has a systemd that is not an ELF program; install the package systemd again", b.name)
	}
	if found != b.arch {
		return fmt.Errorf("the base %s is built for %s, not %s; give os.base one for each architecture: {amd64: ..., arm64: ...}", b.name, found, b.arch)
	}
	return nil
}

const selinuxConfig = "/etc/selinux/config"

var selinuxMode = regexp.MustCompile(`(?m)^[ \t]*SELINUX=[ \t"']*(\w*).*`)

func (b *Base) selinux(disable bool) (warnings []string, err error) {
	config, err := b.Root.ReadFile(selinuxConfig)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	mode := ""
	if match := selinuxMode.FindSubmatch(config); match != nil {
		mode = strings.ToLower(string(match[1]))
	}
	switch {
	case disable:
		b.KernelArgs = []string{"selinux=0"}
		if mode != "" {
			return nil, b.rewrite(selinuxConfig, selinuxMode.ReplaceAll(config, []byte("SELINUX=disabled")))
		}
	case mode == "enforcing":
		return nil, fmt.Errorf("the base %s enforces SELinux, but bundler does not label files and a read-only root cannot be labelled later, so it would not boot; set os.selinux: disabled", b.name)
	case mode == "permissive":
		return []string{"the base runs SELinux in permissive mode on files with no labels, which fills the audit log; set os.selinux: disabled"}, nil
	}
	return nil, nil
}

// rewrite replaces the content of the file at name, following links, and keeps its attributes.
func (b *Base) rewrite(name string, content []byte) error {
	target, err := b.Root.Resolve(name)
	if err != nil {
		return err
	}
	file, fresh := *b.Root.Stat(target), fstree.File(0, content)
	file.Size, file.Open = fresh.Size, fresh.Open
	return b.Root.Put(target, &file)
}
