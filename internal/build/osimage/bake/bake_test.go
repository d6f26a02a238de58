package bake_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/osimage/bake"
	"github.com/bundler/bundler/internal/dev/baketest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	certificate = "-----BEGIN CERTIFICATE-----\nb3Vycw==\n-----END CERTIFICATE-----\n"
	wanted      = baketest.Wanted
	passwdFile  = "/etc/passwd"
	groupFile   = "/etc/group"
	keysDir     = "/etc/ssh/authorized_keys.d"
	elBundle    = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"
)

func TestTheRootHoldsEachContentOnce(t *testing.T) {
	t.Parallel()
	d := baketest.New(t, "1.34.3")
	owned := layout.NewFile("/lib/site/owned", 0o600, d.Blob("shared"))
	owned.Owner, owned.Group = "sync", "77"
	d.File("", "/lib/site/a", "shared")
	d.File("", "/etc/site/b", "shared")
	d.Add("", owned)
	d.Bake()
	d.Want(baketest.Binary, "rke2 1.34.3")
	for name, content := range map[string]string{baketest.Binary: "rke2 1.34.3", "/usr/lib/site/a": "shared", "/etc/site/b": "shared"} {
		if n := d.Root.Lstat(name); n == nil || n != d.Pooled(content) || n.Packed {
			t.Errorf("%s is not a hard link to the pool: %+v", name, n)
		}
	}
	if n := d.Root.Lstat(owned.Path); n.UID != 4 || n.GID != 77 || n.Mode != 0o600 || d.Pooled("shared").UID != 0 {
		t.Errorf("%s is %+v", owned.Path, n)
	}
	if !d.Pooled("images 1.34.3").Packed || d.Root.Lstat(layout.DataDir) != nil {
		t.Error("the images are not packed in the pool alone")
	}
	if got, want := bake.ImageBytes(d.Platform), int64(len("images 1.34.3")+4*512); got != want {
		t.Errorf("the archives hold %d bytes, want %d", got, want)
	}
}

func withUsers(d *baketest.Draft) {
	d.Users = []bake.User{{Name: "ops", SSHKeys: []string{"ssh-ed25519 AAAA %h $x\r\n"}, Groups: []string{"adm"}, Sudo: true}, {Name: "root", SSHKeys: []string{"ssh-ed25519 BBBB"}}}
}

func TestUsersAreBakedWithIDsThatOutlastTheirOrder(t *testing.T) {
	t.Parallel()
	d := baketest.New(t, "1.34.3")
	withUsers(d)
	d.File(rke2.Server, rke2.EtcdSysusers, rke2.EtcdSysusersContent)
	d.BaseFiles("/usr/sbin/sshd", "", "/usr/bin/sudo", "", baketest.VendorUnits+"/ssh.service", wanted, "/etc/ssh/sshd_config", "Match User x\n")
	d.Bake().Want(passwdFile, "/bin/sync\netcd:x:", ":/home/ops:/bin/sh\n")
	d.Want(groupFile, "adm:x:4:sync,ops\n")
	d.Want("/etc/shadow", "ops:*:::::::\n")
	d.Want(keysDir+"/ops", "ssh-ed25519 AAAA %h $x\n")
	d.Want(keysDir+"/root", "BBBB")
	d.Want("/etc/ssh/sshd_config", keysDir+"/%u\nMatch User x\n")
	d.Want("/etc/sudoers.d/bundler", `"ops" ALL=`)
	d.Want(hostunits.UnitDir+"/multi-user.target.wants/ssh.service", wanted)
	d.Want(hostunits.UnitDir+"/multi-user.target.wants/bundler-ssh-keys.service", "ssh-keygen -A")
	if strings.Count(d.Read(passwdFile), "root:x") != 1 {
		t.Errorf("passwd:\n%s", d.Read(passwdFile))
	}

	later := baketest.New(t, "1.34.3")
	withUsers(later)
	later.Users = slices.Insert(later.Users, 0, bake.User{Name: "ann"})
	_, row, _ := strings.Cut(d.Read(passwdFile), "\nops:")
	later.Bake().Want(passwdFile, "\nops:"+row)
}

func TestServicesFollowWhatTheBaseHas(t *testing.T) {
	t.Parallel()
	const wants = hostunits.UnitDir + "/multi-user.target.wants/"
	for name, c := range map[string]struct {
		base []string
		dns  string
		want map[string]string
	}{
		"Debian": {
			base: []string{baketest.VendorUnits + "/systemd-timesyncd.service", wanted, "/etc/ssl/certs/ca-certificates.crt", "theirs"},
			want: map[string]string{
				"/etc/ssl/certs/ca-certificates.crt": "theirs\n" + certificate, "/usr/local/share/ca-certificates/bundler.crt": certificate,
				"/etc/systemd/timesyncd.conf.d/bundler.conf": "NTP=ntp.example 2001:db8::1\n", wants + "systemd-timesyncd.service": wanted,
				hostunits.UnitDir + "/dbus-network1.service": wanted, wants + "bundler-resolv.service": "resolv.sh",
				baketest.VendorUnits + "/systemd-networkd-wait-online.service.d/20-bundler-disk.conf": "ExecStart=-/usr/lib/systemd/systemd-networkd-wait-online --any --timeout",
			},
		},
		"EL": {
			base: []string{baketest.VendorUnits + "/chronyd.service", wanted, "/etc/chrony.conf", "pool far.example\nrtcsync", baketest.VendorUnits + "/NetworkManager.service", wanted, elBundle, "theirs"},
			dns:  "192.0.2.53",
			want: map[string]string{
				elBundle: "theirs\n" + certificate, "/etc/pki/ca-trust/source/anchors/bundler.crt": certificate,
				"/etc/chrony.conf": "#pool far.example\nrtcsync\nserver ntp.example iburst\n", wants + "chronyd.service": wanted, wants + "NetworkManager.service": wanted,
				"/etc/resolv.conf": "nameserver 192.0.2.53\n", "/etc/NetworkManager/conf.d/90-bundler-dns.conf": "dns=none",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := baketest.New(t, "1.34.3")
			d.BaseFiles(c.base...)
			d.TimeServers = []string{"ntp.example", "2001:db8::1"}
			d.CACertificates = []byte(strings.ReplaceAll(certificate, "\n", "\r\n") + strings.ReplaceAll(certificate, "CERTIFICATE", "PRIVATE KEY"))
			if c.dns != "" {
				d.DNS = []netip.Addr{netip.MustParseAddr(c.dns)}
			}
			d.Bake()
			for file, text := range c.want {
				if d.Want(file, text); strings.Contains(d.Read(file), "PRIVATE") {
					t.Errorf("%s holds the key", file)
				}
			}
		})
	}
}

func TestATrustBundleUnderVarMovesIntoTheRoot(t *testing.T) {
	t.Parallel()
	d := baketest.New(t, "1.34.3")
	d.BaseFiles("/var/lib/ca-certificates/ca-bundle.pem", "theirs")
	d.BaseLink("/etc/ssl/ca-bundle.pem", "/var/lib/ca-certificates/ca-bundle.pem")
	d.CACertificates = []byte(certificate)
	d.Bake().Want("/etc/ssl/ca-bundle.pem", "theirs\n"+certificate)
	if !d.Root.Lstat("/etc/ssl/ca-bundle.pem").IsFile() {
		t.Error("the bundle is still a link")
	}
}

func TestBakeRefusesWhatWouldNotWork(t *testing.T) {
	t.Parallel()
	for want, edit := range map[string]func(*baketest.Draft){
		"neither systemd-networkd": func(d *baketest.Draft) { d.Root.Remove(baketest.VendorUnits) },
		"no time service":          func(d *baketest.Draft) { d.TimeServers = []string{"ntp"} },
		"not a host name":          func(d *baketest.Draft) { d.TimeServers = []string{"a\nNTP=b"} },
		"cannot name an account":   func(d *baketest.Draft) { d.Users = []bake.User{{Name: "a:0"}} },
		"more than one line":       func(d *baketest.Draft) { d.Users = []bake.User{{Name: "a", SSHKeys: []string{"x\ny"}}} },
		`"wheel", which the base`:  func(d *baketest.Draft) { d.Users = []bake.User{{Name: "a", Groups: []string{"wheel"}}} },
		"cannot log in": func(d *baketest.Draft) {
			d.BaseFiles(passwdFile, "backup:x:34:34::/var/backups:/usr/sbin/nologin\n")
			d.Users = []bake.User{{Name: "backup"}}
		},
		"no certificate":           func(d *baketest.Draft) { d.CACertificates = []byte("text") },
		"/lib cannot be writable":  func(d *baketest.Draft) { d.Writable = []string{"/lib"} },
		"/ cannot be writable":     func(d *baketest.Draft) { d.Writable = []string{"/"} },
		"/run/x cannot be kept":    func(d *baketest.Draft) { d.Writable = []string{"/run/x"} },
		"would have 256 bytes":     func(d *baketest.Draft) { d.Writable = []string{"/" + strings.Repeat("a", 250)} },
		"keeps nothing of yours":   func(d *baketest.Draft) { d.File("", "/lib/bundler/mounts.json", "x") },
		"the base has a directory": func(d *baketest.Draft) { d.File("", "/lib/systemd", "x") },
		`belongs to "nobody"`: func(d *baketest.Draft) {
			d.Add("", layout.Entry{Path: "/srv", Type: layout.Dir, Mode: 0o755, Owner: "nobody"})
		},
	} {
		d := baketest.New(t, "1.34.3")
		edit(d)
		expect.Error(t, d.Try(), failure.Input, want)
	}
}
