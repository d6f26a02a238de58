package firstboot

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/baketest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/node/supply"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/sign"
)

const etcTemplate, usrTemplate = "/etc/whoami", "/usr/share/whoami"

// fleetDisk returns a root that has sites, secrets, templates and the profile's own registries.
func fleetDisk(t *testing.T) (*baketest.Draft, *sign.Signer) {
	d, signer := baketest.New(t, "1.34.3"), ocitest.NewSigner(t)
	flashtest.WithSites(&d.Config)
	d.UpdateKeys = [][]byte{signer.PublicKey().PEM()}
	d.File("", rke2.RegistriesFile, "mirrors: {} # the profile's")
	for _, name := range []string{etcTemplate, usrTemplate} {
		d.Entries = append(d.Entries, bundle.Entry{Entry: layout.NewFile(name, 0o644, d.Blob("{{.Node.Name}} of {{.Site.Name}}")), Template: true})
	}
	return d.Bake(), signer
}

func flashWith(t *testing.T, d *baketest.Draft, node string, supplies diskfile.Supplies) *guest {
	g := flash(t, d, bootspec.Personal{}, macOther)
	g.supplies = supplies
	g.personalise(ocitest.Must(bootspec.Personal{Node: node, Token: "secret"}.Encode()))
	return g
}

func supplied(file *site.File, secrets secretspec.Supplied) diskfile.Supplies {
	return ocitest.Must(diskfile.NewSupplies(file, secrets))
}

func (g *guest) wantNoSecretOnESP() {
	g.t.Helper()
	if bytes.Contains(ocitest.Must(os.ReadFile(g.dir+espFile)), []byte("-content")) {
		g.t.Error("a secret is still on the ESP")
	}
}

func at(address string) func(*site.Site) {
	return func(s *site.Site) { s.Cluster.Nodes[0].Address = netip.MustParsePrefix(address) }
}

func ownRegistries(s *site.Site) {
	s.Files = []site.NodeFile{{Path: rke2.RegistriesFile, Text: "mirrors: {} # the site's"}}
}

func TestOneRootBecomesANodeOfEitherSite(t *testing.T) {
	t.Parallel()
	d, signer := fleetDisk(t)
	for name, c := range map[string]struct {
		edit func(*site.Site)
		node string
		want map[string]string
	}{
		"berlin": {at("192.0.2.10/24"), "edge", map[string]string{networkdFile: "192.0.2.10/24", rke2.RegistriesFile: "profile's", flashtest.Backup: "backup-content", rke2.ConfigFile: "r1.berlin"}},
		"oslo":   {ownRegistries, "w1", map[string]string{rke2.RegistriesFile: "site's", rke2.ConfigFile: "https://edge:9345"}},
	} {
		g := flashWith(t, d, c.node, supplied(flashtest.Site(t, signer, name, 1, c.edit), flashtest.Secrets()))
		writable := []string{"/etc", "/var", "/opt/cni", "/run", "/dev"}
		readOnly := g.tree(writable...)
		g.boot()
		g.wantTree(readOnly, writable...)
		for file, text := range c.want {
			g.want(file, text)
		}
		g.want(etcTemplate, c.node+" of "+name)
		g.want(usrTemplate, c.node+" of "+name)
		g.want(flashtest.Licence, "licence-content")
		g.wantNoSecretOnESP()
		g.wantNone("/var/lib/bundler/saved", "/var/lib/bundler/edits", supply.Dir+"/"+d.Digest.Hex()+".secrets")
		if c.node == "w1" {
			g.wantNone(flashtest.Backup)
		}
		if mode := ocitest.Must(os.Stat(g.dir + flashtest.Licence)).Mode(); mode != 0o600 || g.warnings != "" || !g.boot().Unchanged {
			t.Errorf("%s: mode %v, warnings %q, or the second boot changed something", name, mode, g.warnings)
		}
	}
}

func TestANodeWithoutItsSiteOrSecretsSaysWhyAndCanBePutRight(t *testing.T) {
	t.Parallel()
	d, signer := fleetDisk(t)
	good, all := flashtest.Site(t, signer, "berlin", 1), flashtest.Secrets()
	damaged := func(text string) diskfile.Supplies {
		return bytes.Replace(supplied(good, all), []byte(text), []byte(strings.ToUpper(text)), 1)
	}
	for _, c := range []struct {
		want     string
		supplies diskfile.Supplies
		site     *site.File
		secrets  secretspec.Supplied
	}{
		{"has no site file", supplied(nil, nil), good, all},
		{"no valid signature", supplied(flashtest.Site(t, ocitest.NewSigner(t), "berlin", 1), all), good, nil},
		{"for the profile other", supplied(flashtest.Site(t, signer, "berlin", 1, func(s *site.Site) { s.Profile = "other" }), all), good, nil},
		{"is damaged", damaged("example.com"), good, nil},
		{"backup is missing", supplied(good, secretspec.Supplied{"licence": all["licence"]}), nil, secretspec.Supplied{"backup": all["backup"]}},
		{"are missing", damaged("backup-"), nil, all},
	} {
		g := flashWith(t, d, "edge", c.supplies)
		for range 2 {
			if _, err := g.try(t.Context()); err == nil {
				t.Fatalf("the node booted, though %s", c.want)
			}
			g.want(bootspec.NoticeFile, c.want, "bundler-node first-boot", "--secrets DIR")
			g.wantNone(bootspec.ReadyFile, rke2.ConfigFile)
		}
		// Secrets that read as damaged stay until the node has others, since the next read may succeed.
		if !strings.Contains(g.warnings, "are damaged") {
			g.wantNoSecretOnESP()
		}
		g.AtBoot, g.Site, g.Secrets = false, c.site, c.secrets
		g.boot()
		g.wantNoSecretOnESP()
		g.AtBoot, g.Site, g.Secrets = true, nil, nil
		g.boot()
		g.want(rke2.ConfigFile, flashtest.Mark("berlin", 1))
		g.want(flashtest.Licence, "licence-content")
		g.want(flashtest.Backup, "backup-content")
	}
}

func TestARenewalChangesTheAddressAndNameOnlyWithReconfigureAndIsUndone(t *testing.T) {
	t.Parallel()
	d, signer := fleetDisk(t)
	g := flashWith(t, d, "edge", supplied(flashtest.Site(t, signer, "berlin", 1, at("192.0.2.10/24")), flashtest.Secrets()))
	g.boot()
	before := g.tree()
	g.AtBoot, g.Node = false, "s9"
	g.Site = flashtest.Site(t, signer, "berlin", 2, at("192.0.2.11/24"), ownRegistries, func(s *site.Site) { s.Cluster.Nodes[0].Name = "s9" })
	if _, err := g.try(t.Context()); err == nil || !strings.Contains(err.Error(), "--reconfigure") {
		t.Fatal(err)
	}
	g.wantTree(before)
	g.Reconfigure = true
	g.boot()
	g.want(networkdFile, "192.0.2.11/24")
	g.want(bootspec.HostsFile, "192.0.2.11 s9")
	g.want(rke2.RegistriesFile, "site's")

	g.Node, g.Site, g.Reconfigure, g.GoBack = "", nil, false, true
	g.boot()
	g.AtBoot, g.GoBack = true, false
	g.boot()
	g.want(networkdFile, "192.0.2.10/24")
	g.want(hostnameFile, "edge")
	g.want(rke2.RegistriesFile, "profile's")
}

func TestAFirstBootThatIsCutAtAnyStepLosesNoSecretAndLeavesNone(t *testing.T) {
	if testing.Short() {
		t.Skip("replays a whole run for each of its steps")
	}
	t.Parallel()
	d, signer := fleetDisk(t)
	supplies, skip := supplied(flashtest.Site(t, signer, "berlin", 1), flashtest.Secrets()), []string{"/etc/machine-id", "/usr"}
	whole := flashWith(t, d, "w1", supplies)
	whole.boot()
	want := whole.tree(skip...)
	for steps := 0; ; steps++ {
		g := flashWith(t, d, "w1", supplies)
		_, err := g.try(&fuse{t.Context(), steps})
		if err == nil && steps > 20 {
			return
		} else if !errors.Is(err, context.Canceled) {
			t.Fatalf("step %d gave %v", steps, err)
		}
		g.boot()
		esp := ocitest.Must(os.Open(g.dir + espFile))
		if ocitest.Must(diskfile.ReadSupplies(esp)).HasSecrets() || !g.wantTree(want, skip...) {
			t.Fatalf("after a cut at step %d", steps)
		}
		must(t, errors.Join(esp.Close(), os.RemoveAll(g.dir)))
	}
}

func TestSecretsThatReappearOnTheESPReplaceNoLaterOnes(t *testing.T) {
	t.Parallel()
	d, signer := fleetDisk(t)
	whole := supplied(flashtest.Site(t, signer, "berlin", 1), flashtest.Secrets())
	g := flashWith(t, d, "edge", whole)
	g.Secrets = secretspec.Supplied{"licence": []byte("later")}
	g.boot()
	g.Secrets = nil
	// The second is a wipe that was cut after its first sector.
	torn := bytes.Clone(whole)
	clear(torn[site.MaxSize:][:512])
	for _, g.supplies = range []diskfile.Supplies{whole, torn} {
		g.personalise([]byte(g.read(espFile)))
		g.boot()
		g.wantNoSecretOnESP()
		if g.read(flashtest.Licence) != "later" || g.warnings != "" {
			t.Errorf("the licence is %q, and the warnings are %q", g.read(flashtest.Licence), g.warnings)
		}
	}
}

func TestADiskThatWasFlashedForTheWrongSiteDoesNotUseThatSitesSecrets(t *testing.T) {
	t.Parallel()
	d, signer := fleetDisk(t)
	g := flashWith(t, d, "unlisted", supplied(flashtest.Site(t, signer, "berlin", 1), flashtest.Secrets()))
	_, err := g.try(t.Context())
	expect.Error(t, err, failure.Input, "site berlin: ", "has no node")
	g.AtBoot, g.Node, g.Site = false, "w1", flashtest.Site(t, signer, "oslo", 1)
	_, err = g.try(t.Context())
	expect.Error(t, err, failure.Input, "licence is missing")
	g.Secrets = secretspec.Supplied{"licence": []byte("oslo's")}
	g.boot()
	g.AtBoot, g.Node, g.Site, g.Secrets = true, "", nil, nil
	g.boot()
	g.want(flashtest.Licence, "oslo's")
	g.want(etcTemplate, "w1 of oslo")
}

func TestADamagedRecordOfSiteFilesDoesNotStopANode(t *testing.T) {
	t.Parallel()
	d, signer := fleetDisk(t)
	g := flashWith(t, d, "edge", supplied(flashtest.Site(t, signer, "berlin", 1), flashtest.Secrets()))
	g.Site = flashtest.Site(t, signer, "berlin", 2)
	g.boot()
	g.Site = nil
	g.write(supply.Dir+"/"+d.Digest.Hex()+".json", "{")
	if !g.boot().Unchanged || !strings.Contains(g.warnings, "is damaged") {
		t.Errorf("the node changed, or the warnings are %q", g.warnings)
	}
	if g.boot(); g.warnings != "" {
		t.Errorf("the record was not made again: %s", g.warnings)
	}
}
