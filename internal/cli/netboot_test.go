package cli

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/cli/progress"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/netboottest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/ship/netboot"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/sign"
)

// accepted is how a netboot ends that has passed every check of its inputs, since no interface has so long a name.
const accepted, absentInterface = "this machine has no interface", "an-interface-that-cannot-exist"

func writeNetbootInputs(t *testing.T) *sign.Signer {
	t.Chdir(t.TempDir())
	signer, other := ocitest.NewSigner(t), ocitest.NewSigner(t)
	siteWith := func(edit func(*site.Site)) []byte {
		return ocitest.Must(flashtest.Site(t, signer, "berlin", 1, func(s *site.Site) { s.Cluster.Nodes[1].MAC = netboottest.AgentMAC }, edit).Encode())
	}
	for name, content := range map[string][]byte{
		"a.pub": signer.PublicKey().PEM(), "b.pub": other.PublicKey().PEM(),
		"berlin.site": siteWith(func(*site.Site) {}),
		"forged.site": ocitest.Must(flashtest.Site(t, other, "berlin", 1).Encode()),
		"token.site":  siteWith(func(s *site.Site) { s.Cluster.Nodes[1].Config = rke2.Config{"token": rke2.Scalar("k10-content")} }),
		"s3.site":     siteWith(func(s *site.Site) { s.Config["etcd-s3-secret-key"] = rke2.Scalar("s3-content") }),
		"login.site": siteWith(func(s *site.Site) {
			s.Files = []site.NodeFile{{Path: "/etc/rancher/rke2/registries.yaml", Text: "configs:\n  reg.test:\n    auth:\n      username: site\n      password: Zq81-content\n"}}
		}),
	} {
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return signer
}

func expectNetboot(t *testing.T, code int, line, want string) {
	t.Helper()
	var said bytes.Buffer
	got := Main(t.Context(), strings.Fields("netboot --interface "+absentInterface+" "+line), strings.NewReader(""), &said, &said)
	if got != code || !strings.Contains(said.String(), want) || strings.Contains(said.String(), "-content") {
		t.Errorf("%s: exit %d, want %d and %q:\n%s", line, got, code, want, &said)
	}
}

func TestNetbootRefusesWhatWouldLeakOrNotInstall(t *testing.T) {
	if testing.Short() {
		t.Skip("hashes an ISO many times")
	}
	signer := writeNetbootInputs(t)
	personal := func(p bootspec.Personal) netboottest.Options {
		return netboottest.Options{Files: map[string][]byte{bootspec.PersonalFile: ocitest.Must(p.Encode())}}
	}
	supplied := func(s diskfile.Supplies) netboottest.Options {
		return netboottest.Options{Config: flashtest.WithSites, Files: map[string][]byte{bootspec.SuppliesFile: s}}
	}
	built := func(n *diskfile.Netboot) netboottest.Options {
		return netboottest.Options{Contents: func(c *diskfile.Contents) { c.Netboot = n }}
	}
	alone := func(locked bool) netboottest.Options {
		return netboottest.Options{
			Config:   func(c *bundle.Config) { c.Cluster, c.RKE2.Role = inventory.Inventory{}, rke2.Server },
			Contents: func(c *diskfile.Contents) { c.Netboot.Admin, c.NeedsPassword, c.Encrypted = false, locked, locked },
		}
	}
	const leak, mac = "holds a token, a secret, a password or a recovery key", "--mac " + netboottest.OtherMAC
	for _, c := range []struct {
		iso   netboottest.Options
		wants map[string]string
	}{
		{netboottest.Options{}, map[string]string{
			"": "no mac for a2", "--site berlin.site": "built without sites", "--join": "knows of none", "--mac 52:54": "not a network card's", "--listen [::]:80": "not an IPv4 address",
		}},
		{personal(bootspec.Personal{Token: "k10-content"}), map[string]string{"": leak}},
		{personal(bootspec.Personal{Password: "hash-content"}), map[string]string{"": leak}},
		{personal(bootspec.Personal{Recovery: &bootspec.Recovery{}}), map[string]string{"": leak}},
		{personal(bootspec.Personal{Node: "s1"}), map[string]string{"": "a copy that flash made"}},
		{supplied(ocitest.Must(diskfile.NewSupplies(nil, flashtest.Secrets()))), map[string]string{"--site berlin.site": leak}},
		{supplied(ocitest.Must(diskfile.NewSupplies(flashtest.Site(t, signer, "oslo", 1), nil))), map[string]string{"": "a copy that flash made"}},
		{built(nil), map[string]string{"": "from an earlier bundler"}},
		{built(&diskfile.Netboot{Admin: true}), map[string]string{"": "lacks the modules nfit and nd_pmem"}},
		{built(&diskfile.Netboot{RAMDisk: true}), map[string]string{"": "never sends (token), and none", "--allow-no-login": accepted}},
		{built(&diskfile.Netboot{RAMDisk: true, Admin: true, Waivers: []string{"secret/files/a", "secret/files/b"}}), map[string]string{
			"--not-secret secret/files/a": "let it carry secret/files/b,", "--not-secret secret/files/a --not-secret secret/files/b": accepted,
		}},
		{built(&diskfile.Netboot{RAMDisk: true, Admin: true, Waivers: []string{"secret/rke2/config/token"}}), map[string]string{"--not-secret secret/rke2/config/token": "the cluster's token"}},
		{built(&diskfile.Netboot{RAMDisk: true, Admin: true, Waivers: []string{"secret"}}), map[string]string{"--not-secret secret": "the cluster's token"}},
		{alone(false), map[string]string{"": "no machine is listed", mac: accepted}},
		{alone(true), map[string]string{mac: "(password, recovery key)"}},
		{netboottest.Options{Config: flashtest.WithSites}, map[string]string{
			mac: "pass --site", "--site berlin.site": accepted, "--site token.site": "the cluster's token",
			"--site s3.site": "secret/site/rke2/config/etcd-s3-secret-key", "--site login.site": "secret/site/files/etc/rancher/rke2/registries.yaml",
		}},
	} {
		if err := os.RemoveAll("edge.iso" + diskfile.Suffix); err != nil {
			t.Fatal(err)
		}
		netboottest.WriteISO(t, "edge.iso", signer, c.iso)
		for flags, want := range c.wants {
			expectNetboot(t, 2, "edge.iso --key a.pub "+flags, want)
		}
	}
	expectNetboot(t, 3, "edge.iso --key b.pub", "only by other keys")
	expectNetboot(t, 3, "edge.iso --key a.pub --site forged.site", "no valid signature")
	expectNetboot(t, 3, "edge.iso --key a.pub --key b.pub --site forged.site", "first boot would refuse")
	if err := os.Truncate("edge.iso", 39<<20); err != nil {
		t.Fatal(err)
	}
	expectNetboot(t, 3, "edge.iso --key a.pub", "no copy that flash has changed")
}

func TestNetbootLaysTheSiteOverTheISOAsFlashDoes(t *testing.T) {
	signer := writeNetbootInputs(t)
	netboottest.WriteISO(t, "edge.iso", signer, netboottest.Options{Config: flashtest.WithSites})
	var said bytes.Buffer
	if Main(t.Context(), strings.Fields("flash edge.iso flashed.iso --key a.pub --site berlin.site --spare"), strings.NewReader(""), &said, &said) != 0 {
		t.Fatal(&said)
	}
	flags, o := pflag.NewFlagSet("", pflag.ContinueOnError), netbootOptions{flash: flashOptions{keys: cmdutil.PublicKeyFlag{"a.pub"}}}
	o.flash.site.Register(flags, "")
	if err := flags.Set("site", "berlin.site"); err != nil {
		t.Fatal(err)
	}
	r := ocitest.Must(o.openRack(t.Context(), &cmdutil.Console{Reporter: progress.New(&said)}, "edge.iso"))
	defer r.file.Close()
	if served := ocitest.Must(io.ReadAll(io.NewSectionReader(r.image, 0, r.image.Size))); !bytes.Equal(served, ocitest.Must(os.ReadFile("flashed.iso"))) {
		t.Error("netboot's bytes are not flash's")
	}
	if len(r.machines) != 1 || r.machines[0].Node.Name != "w1" || !slices.Equal(r.lacks, []netboot.Lack{netboot.Token, netboot.Secrets}) {
		t.Errorf("the machines are %v, and lack %q", r.machines, r.lacks)
	}
}

func TestNetbootSaysHowNodesGetWhatTheyLack(t *testing.T) {
	t.Parallel()
	for want, lacks := range map[string][]netboot.Lack{
		"\n  sudo bundler-node recovery-key FILE": {netboot.RecoveryKey},
		"\n  sudo bundler-node first-boot --token-file FILE --password-file FILE\n  sudo bundler-node recovery-key FILE": {netboot.Token, netboot.Password, netboot.RecoveryKey},
	} {
		if got := supplyCommands(lacks); got != want {
			t.Errorf("%q: got %q", lacks, got)
		}
	}
}
