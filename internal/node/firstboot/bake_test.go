package firstboot

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

const certificate = "-----BEGIN CERTIFICATE-----\nb3Vycw==\n-----END CERTIFICATE-----\n"

func (d *draft) pool(content string) *fstree.Node {
	return d.root.Lstat(ContentDir + "/" + store.BlobOf([]byte(content)).Digest.Hex())
}

func TestTheRootHoldsEachContentOnce(t *testing.T) {
	d := newDraft(t, "1.34.3")
	owned := layout.NewFile("/lib/site/owned", 0o600, d.blob("shared"))
	owned.Owner, owned.Group = "sync", "77"
	d.file("", "/lib/site/a", "shared")
	d.file("", "/etc/site/b", "shared")
	d.add("", owned)
	d.bake()
	d.want(binary, "rke2 1.34.3")
	for name, content := range map[string]string{binary: "rke2 1.34.3", "/usr/lib/site/a": "shared", "/etc/site/b": "shared"} {
		if n := d.root.Lstat(name); n == nil || n != d.pool(content) || n.Packed {
			t.Errorf("%s is not a hard link to the pool: %+v", name, n)
		}
	}
	if n := d.root.Lstat(owned.Path); n.UID != 4 || n.GID != 77 || n.Mode != 0o600 || d.pool("shared").UID != 0 {
		t.Errorf("%s is %+v", owned.Path, n)
	}
	if !d.pool("images 1.34.3").Packed || d.root.Lstat(layout.DataDir) != nil {
		t.Error("the images are not packed in the pool alone")
	}
	if got, want := ImageBytes(d.Platform), int64(len("images 1.34.3")+4*512); got != want {
		t.Errorf("the archives hold %d bytes, want %d", got, want)
	}
}

func TestWritableFoldersAreResolvedThroughTheBasesLinks(t *testing.T) {
	d := newDraft(t, "1.34.3")
	for name, target := range map[string]string{"/opt": "var/opt", "/home": "var/home", "/root": "/var/roothome", "/usr/local": "../var/usrlocal", "/srv": "data"} {
		d.link(name, target)
	}
	d.Writable = []string{"/srv/claims/x", "/srv/claims", "/data-2", "/etc/site"}
	d.bake().want(bootspec.MountsFile, `{"version":1,"writable":["/data-2","/data/claims","/var"]}`)
	if !d.root.Lstat("/data/claims").IsDir() {
		t.Error("a mount point is missing")
	}
	g := d.flash(t, bootspec.Personal{Node: "s1"}, macS1)
	g.boot()
	g.want("/var/usrlocal/bin/rke2", "rke2 1.34.3")
	g.want("/var/opt/cni/bin/bridge", "bridge 1.34.3")
}

func TestADiskHasNoRepository(t *testing.T) {
	d := newDraft(t, "1.34.3")
	d.RKE2.Install = rke2.RPM
	d.RPM = &bundle.RPM{Packages: []bundle.Package{{Name: "rke2-server", Path: bundle.RepoDir + "/a.rpm", Roles: []rke2.Role{rke2.Server}}}}
	d.file("", bundle.RepoDir+"/a.rpm", "package")
	d.file("", "/etc/yum.repos.d/bundler.repo", "repo")
	g := d.bake().flash(t, bootspec.Personal{Node: "s1"}, macS1)
	if plan := g.boot(); d.pool("package") != nil || len(plan.Packages) > 0 {
		t.Errorf("the package is in the pool or the plan: %+v", plan)
	}
	g.wantNone(bundle.RepoDir, "/etc/yum.repos.d")
}

func withUsers(d *draft) {
	d.Users = []User{{Name: "ops", SSHKeys: []string{"ssh-ed25519 AAAA %h $x\r\n"}, Groups: []string{"adm"}, Sudo: true}, {Name: "root", SSHKeys: []string{"ssh-ed25519 BBBB"}}}
}

func TestUsersAreBakedWithIDsThatOutlastTheirOrder(t *testing.T) {
	d := newDraft(t, "1.34.3")
	withUsers(d)
	d.file(rke2.Server, rke2.EtcdSysusers, rke2.EtcdSysusersContent)
	d.base("/usr/sbin/sshd", "", "/usr/bin/sudo", "", vendorUnits+"/ssh.service", wanted, "/etc/ssh/sshd_config", "Match User x\n")
	d.bake().want(passwdFile, "/bin/sync\netcd:x:", ":/home/ops:/bin/sh\n")
	d.want(groupFile, "adm:x:4:sync,ops\n")
	d.want("/etc/shadow", "ops:*:::::::\n")
	d.want(keysDir+"/ops", "ssh-ed25519 AAAA %h $x\n")
	d.want(keysDir+"/root", "BBBB")
	d.want("/etc/ssh/sshd_config", keysDir+"/%u\nMatch User x\n")
	d.want("/etc/sudoers.d/bundler", `"ops" ALL=`)
	d.want(hostunits.UnitDir+"/multi-user.target.wants/ssh.service", wanted)
	d.want(hostunits.UnitDir+"/multi-user.target.wants/bundler-ssh-keys.service", "ssh-keygen -A")
	if strings.Count(d.read(passwdFile), "root:x") != 1 {
		t.Errorf("passwd:\n%s", d.read(passwdFile))
	}

	later := newDraft(t, "1.34.3")
	withUsers(later)
	later.Users = slices.Insert(later.Users, 0, User{Name: "ann"})
	_, row, _ := strings.Cut(d.read(passwdFile), "\nops:")
	later.bake().want(passwdFile, "\nops:"+row)
}

func TestServicesFollowWhatTheBaseHas(t *testing.T) {
	const wants = hostunits.UnitDir + "/multi-user.target.wants/"
	for name, c := range map[string]struct {
		base []string
		dns  string
		want map[string]string
	}{
		"Debian": {
			base: []string{vendorUnits + "/systemd-timesyncd.service", wanted, "/etc/ssl/certs/ca-certificates.crt", "theirs"},
			want: map[string]string{
				"/etc/ssl/certs/ca-certificates.crt": "theirs\n" + certificate, "/usr/local/share/ca-certificates/bundler.crt": certificate,
				"/etc/systemd/timesyncd.conf.d/bundler.conf": "NTP=ntp.example 2001:db8::1\n", wants + "systemd-timesyncd.service": wanted,
				hostunits.UnitDir + "/dbus-network1.service": wanted, wants + "bundler-resolv.service": "resolv.sh",
				vendorUnits + "/systemd-networkd-wait-online.service.d/20-bundler-disk.conf": "ExecStart=-/usr/lib/systemd/systemd-networkd-wait-online --any --timeout",
			},
		},
		"EL": {
			base: []string{vendorUnits + "/chronyd.service", wanted, "/etc/chrony.conf", "pool far.example\nrtcsync", vendorUnits + "/NetworkManager.service", wanted, trustStores[1].bundle, "theirs"},
			dns:  "192.0.2.53",
			want: map[string]string{
				trustStores[1].bundle: "theirs\n" + certificate, "/etc/pki/ca-trust/source/anchors/bundler.crt": certificate,
				"/etc/chrony.conf": "#pool far.example\nrtcsync\nserver ntp.example iburst\n", wants + "chronyd.service": wanted, wants + "NetworkManager.service": wanted,
				resolvConf: "nameserver 192.0.2.53\n", "/etc/NetworkManager/conf.d/90-bundler-dns.conf": "dns=none",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDraft(t, "1.34.3")
			d.base(c.base...)
			d.TimeServers = []string{"ntp.example", "2001:db8::1"}
			d.CACertificates = []byte(strings.ReplaceAll(certificate, "\n", "\r\n") + strings.ReplaceAll(certificate, "CERTIFICATE", "PRIVATE KEY"))
			if c.dns != "" {
				d.DNS = []netip.Addr{netip.MustParseAddr(c.dns)}
			}
			d.bake()
			for file, text := range c.want {
				if d.want(file, text); strings.Contains(d.read(file), "PRIVATE") {
					t.Errorf("%s holds the key", file)
				}
			}
		})
	}
}

func TestATrustBundleUnderVarMovesIntoTheRoot(t *testing.T) {
	d := newDraft(t, "1.34.3")
	d.base("/var/lib/ca-certificates/ca-bundle.pem", "theirs")
	d.link("/etc/ssl/ca-bundle.pem", "/var/lib/ca-certificates/ca-bundle.pem")
	d.CACertificates = []byte(certificate)
	d.bake().want("/etc/ssl/ca-bundle.pem", "theirs\n"+certificate)
	if !d.root.Lstat("/etc/ssl/ca-bundle.pem").IsFile() {
		t.Error("the bundle is still a link")
	}
}

func TestBakeRefusesWhatWouldNotWork(t *testing.T) {
	for want, edit := range map[string]func(*draft){
		"neither systemd-networkd": func(d *draft) { d.root.Remove(vendorUnits) },
		"no time service":          func(d *draft) { d.TimeServers = []string{"ntp"} },
		"not a host name":          func(d *draft) { d.TimeServers = []string{"a\nNTP=b"} },
		"cannot name an account":   func(d *draft) { d.Users = []User{{Name: "a:0"}} },
		"more than one line":       func(d *draft) { d.Users = []User{{Name: "a", SSHKeys: []string{"x\ny"}}} },
		`"wheel", which the base`:  func(d *draft) { d.Users = []User{{Name: "a", Groups: []string{"wheel"}}} },
		"cannot log in": func(d *draft) {
			d.base(passwdFile, "backup:x:34:34::/var/backups:/usr/sbin/nologin\n")
			d.Users = []User{{Name: "backup"}}
		},
		"no certificate":          func(d *draft) { d.CACertificates = []byte("text") },
		"/lib cannot be writable": func(d *draft) { d.Writable = []string{"/lib"} },
		"/ cannot be writable":    func(d *draft) { d.Writable = []string{"/"} },
		"/run/x cannot be kept":   func(d *draft) { d.Writable = []string{"/run/x"} },
		"would have 256 bytes":    func(d *draft) { d.Writable = []string{"/" + strings.Repeat("a", 250)} },
		"keeps nothing of yours":  func(d *draft) { d.file("", "/lib/bundler/mounts.json", "x") },
		"the base has a folder":   func(d *draft) { d.file("", "/lib/systemd", "x") },
		`belongs to "nobody"`:     func(d *draft) { d.add("", layout.Entry{Path: "/srv", Type: layout.Dir, Mode: 0o755, Owner: "nobody"}) },
	} {
		d := newDraft(t, "1.34.3")
		edit(d)
		buildtest.WantError(t, d.try(), failure.Input, want)
	}
}
