package profile

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// OS describes a disk.
type OS struct {
	At Position
	// Base may lack an architecture, for which no disk can then be built.
	Base       map[rke2.Arch]Base
	KernelArgs []string // each is one argument, quoted as the kernel reads it
	Modules    []string
	Users      []User
	Login      Login

	DNS            []netip.Addr
	TimeServers    []string
	CACertificates [][]byte // one certificate each, in PEM
	Writable       []string // absolute, clean and sorted
	DisableSELinux bool

	Size, RootSize int64 // 0 is automatic
	SectorSize     int

	// Encrypted means that the data partition and the volumes are LUKS2, and that the TPM opens them.
	Encrypted bool
	Volumes   []bootspec.Volume
	// Watchdog is how long a hung machine waits for its reset, or 0 if no watchdog is armed.
	Watchdog time.Duration

	Upgrades Upgrades
	Install  bootspec.Rule
}

// Base is where a root filesystem comes from: Local or Image.
type Base struct {
	At Position
	// Local is a tar or an OCI layout. It need not exist until a disk is built.
	Local *Path
	Image string // fully qualified
}

// String names the base in messages.
func (b Base) String() string {
	if b.Local != nil {
		return b.Local.Host
	}
	return b.Image
}

var osShape = object("os", "The operating system of a disk. This section does not affect the bundle itself.",
	short(mapOf("base", "The base operating system: a root filesystem tar, an OCI layout or an image reference, or a map with one for each architecture. {{arch}} stands for amd64 or arm64.", text("", ""))),
	texts("kernelArgs", "Extra kernel command-line arguments, one per item."),
	texts("modules", "Extra kernel modules to load before the root is mounted."),
	usersShape,
	loginShape,
	texts("dns", "IP addresses of DNS servers."),
	texts("timeServers", "Host names or addresses of NTP servers."),
	texts("caCertificates", "Paths of PEM files with certificate authorities for the node to trust."),
	texts("writable", "Extra directories to make writable. They are kept on the data partition."),
	text("selinux", "Set to disabled to turn SELinux off in a base that enforces it.", "disabled"),
	text("size", "The size of the whole disk, such as 20GiB. Default: as much as it needs. If it is over 8 GiB more than that, a raw image ends at the default size, and flash or first boot enlarges it."),
	text("rootSize", "The size of each of the two root partitions. Default: what the root needs, with room for upgrades."),
	integer("sectorSize", "The logical sector size of the target drive: 512 or 4096. Default: 512."),
	integer("version", "A number that orders the disks of one RKE2 version. A node refuses an update with a lower number. Default: 0."),
	texts("updateKeys", "Paths of PEM public keys that a node trusts for updates, besides those that sign the build."),
	text("healthTimeout", "How long a new root has to start RKE2 and make the node Ready, before the node falls back to the old root. Default: 15m."),
	watchdogShape,
	encryptShape,
	volumesShape,
	installShape,
)

var modulePattern = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_]{0,55}$`)

func (l *loader) system(v value, arches []rke2.Arch) *OS {
	if !v.IsSet() {
		return nil
	}
	system := &OS{
		At: v.At(), Base: l.bases(v.Get("base"), arches), Users: readUsers(v.Get("users")),
		CACertificates: l.certificates(v.Get("caCertificates")), Writable: writable(v.Get("writable")),
		DisableSELinux: yamldoc.OneOf(v.Get("selinux"), "", "disabled") != "",
		Size:           diskSize(v.Get("size")), RootSize: diskSize(v.Get("rootSize")), SectorSize: 512,
		Upgrades: l.upgrades(v), Install: installRule(v.Get("install")),
		KernelArgs: each(v.Get("kernelArgs"), kernelArg), TimeServers: each(v.Get("timeServers"), timeServer),
		Login: readLogin(v), Watchdog: readWatchdog(v), Encrypted: readEncrypt(v), Volumes: readVolumes(v),
	}
	for _, item := range v.Get("modules").Items() {
		if !modulePattern.MatchString(item.Text()) {
			item.Errorf("%.80q is not a module's name, such as megaraid_sas; its options go in kernelArgs, as name.option=value", item.Text())
		}
		system.Modules = append(system.Modules, item.Text())
	}
	for _, item := range v.Get("dns").Items() {
		server, err := netip.ParseAddr(item.Text())
		if err != nil || server.Zone() != "" || server.IsUnspecified() || server.IsMulticast() {
			item.Errorf("%.60q is not a name server's address, such as 192.0.2.53; give each as an item of a list", item.Text())
		}
		system.DNS = append(system.DNS, server.Unmap())
	}
	switch sector := v.Get("sectorSize"); sector.Text() {
	case "", "512":
	case "4096":
		system.SectorSize = 4096
	default:
		sector.Errorf("%.20q is not a sector size; write 512 or 4096, as `lsblk -o NAME,LOG-SEC` prints for the target", sector.Text())
	}
	if system.Size > 0 && system.Size <= 2*system.RootSize {
		v.Get("size").Errorf("%s cannot hold two roots of %s and the data; raise it, or remove it to have the size chosen automatically", bytesize.Size(system.Size), bytesize.Size(system.RootSize))
	}
	return system
}

func (l *loader) bases(v value, arches []rke2.Arch) map[rke2.Arch]Base {
	bases := map[rke2.Arch]Base{}
	if v.IsSet() && !v.IsMap() {
		for _, arch := range arches {
			bases[arch] = l.osBase(v, arch)
		}
	}
	names := distinct{}
	for name, source := range v.Pairs() {
		if arch, err := rke2.ParseArch(name.Text()); err != nil {
			name.Errorf("%v", err)
		} else if source.IsSet() && slices.Contains(arches, arch) {
			names.claim(name, "architecture", string(arch))
			bases[arch] = l.osBase(source, arch)
		}
	}
	return bases
}

var (
	surelyPath = regexp.MustCompile(`(?i)^[./]|\.(tar|tar\.(gz|zst|xz|bz2)|tgz|tzst|txz)$`)
	// An image has a tag or a digest, or starts with a registry's host.
	likeImage = regexp.MustCompile(`[:@]|^([^/]+\.[^/]+|localhost)/`)
)

// osBase tells a path from an image reference by syntax alone, so that a missing file never causes a pull.
func (l *loader) osBase(v value, arch rke2.Arch) Base {
	base, name := Base{At: v.At()}, expandArch(v.Text(), arch)
	name = strings.TrimPrefix(name, "docker://")
	switch {
	case !required(v, "give a tar, an OCI layout or an image reference"):
	case strings.Contains(name, "://") && !strings.HasPrefix(name, "oci://"):
		v.Errorf("a base cannot be a URL; download it and give its path, or give an image such as registry.example.com/os/base:1")
	case surelyPath.MatchString(name) || !likeImage.MatchString(name) && !strings.Contains(v.Text(), "://"):
		base.Local = new(l.locate(v, name))
	default:
		ref, err := imageref.Parse(name)
		if err != nil {
			v.Errorf("%v; start with ./ to name a file or directory", err)
		}
		base.Image = ref.Canonical().String()
	}
	return base
}

// kernelArg parses as the kernel does: only double quotes group words, and they cannot be escaped.
func kernelArg(v value) string {
	arg, quoted := v.Text(), false
	for _, r := range arg {
		switch {
		case r > unicode.MaxASCII || unicode.IsControl(r):
			v.Errorf("%.80q holds %q; an argument is one line of printable ASCII", arg, r)
		case r == '"':
			quoted = !quoted
		case r == ' ' && !quoted:
			v.Errorf("%.80q is more than one argument; give each as an item of a list, or write name=\"a b\" within single quotes", arg)
		}
	}
	switch name, _, _ := strings.Cut(strings.ReplaceAll(arg, `"`, ""), "="); {
	case quoted:
		v.Errorf("%.80q has a quote that is not closed, and would swallow the arguments after it; close it", arg)
	case name == "" || name == "--":
		v.Errorf("%.80q is not an argument of the kernel, such as console=ttyS0; remove it", arg)
	case strings.HasPrefix(name, "bundler.") || slices.Contains([]string{"init", "rdinit", "root"}, name):
		v.Errorf("the disk finds and starts its own root, so %.80s cannot be set; remove it", name)
	default:
		// This is only a warning, since the profile may never be used to build a disk.
		if _, err := bootspec.QuoteKernelArg(arg); err != nil {
			v.Warnf("no disk can be built, since %.80q %v", arg, err)
		}
	}
	return arg
}

func timeServer(v value) string {
	if ip, err := netip.ParseAddr(v.Text()); err == nil && ip.Zone() == "" {
		return ip.Unmap().String()
	}
	host := strings.TrimSuffix(strings.ToLower(v.Text()), ".")
	if !isHostName(host) {
		v.Errorf("%.80q is not a host name or address, such as ntp.example.com; give each as an item of a list", v.Text())
	}
	return host
}

func writable(v value) []string {
	var dirs []string
	for _, item := range v.Items() {
		dir := nodePath(item, "")
		within := func(parent string) bool { return strings.HasPrefix(dir+"/", parent+"/") }
		switch {
		case within("/etc") || within("/var"):
			item.Warnf("%s is writable already; remove it", dir)
		case slices.ContainsFunc([]string{"/dev", "/proc", "/sys", "/run"}, within):
			item.Errorf("the running system mounts %s itself; remove it", dir)
		case slices.Contains([]string{"/usr", "/usr/lib", "/usr/bin", "/usr/sbin", "/usr/local", "/usr/local/bin", "/usr/local/lib", "/lib", "/bin", "/sbin"}, dir),
			within("/usr/lib/bundler"), within("/usr/lib/modules"), within("/lib/modules"):
			item.Errorf("%s holds the system's programs, and upgrades would not reach a writable copy of them; name a directory of data", dir)
		default:
			dirs = append(dirs, dir)
		}
	}
	return sortedSet(dirs)
}

const maxDiskSize = 1 << 50

func diskSize(v value) int64 {
	if !v.IsSet() {
		return 0
	}
	size, err := bytesize.Parse(v.Text())
	if err != nil || size < 1<<20 || size > maxDiskSize {
		v.Errorf("%.40q is not a size between 1MiB and 1024TiB; give one with its unit, such as 20GiB, or leave it out", v.Text())
		return 0
	}
	return size
}
