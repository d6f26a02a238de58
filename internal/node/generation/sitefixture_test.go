package generation

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

const chartArchive = "QSBjaGFydCwgaW4gYmFzZTY0\n"

// withSites gives the profile sites, and the add-on app with these values of the profile's own.
func withSites(values string) func(*draft) {
	return func(d *draft) {
		d.Sites = &bundle.Sites{Charts: map[string]bundle.SiteChart{"app": {Basis: store.BlobOf([]byte(values)).Digest}}}
		head := "apiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata:\n  name: app\nspec:\n  valuesContent: '" + values + "'\n" + kube.ChartContentKey
		entry := layout.NewFile(manifest, 0o600, store.BlobOf([]byte(head+chartArchive)))
		d.Entries = append(d.Entries, bundle.Entry{Entry: entry, Role: rke2.Server, Parts: []store.Blob{d.put(head), d.put(chartArchive)}})
	}
}

func soleNode(address string) inventory.Inventory {
	return inventory.Inventory{Nodes: []inventory.Node{{Name: "s1", Role: rke2.Server, Bootstrap: true, Address: netip.MustParsePrefix(address)}}}
}

// signedSite is a site file with the key that signed it.
type signedSite struct {
	*site.File
	key *sign.PublicKey
}

// newSite returns a file for the profile of pack, with the node s1. It gives app the value "greeting".
func newSite(t testing.TB, name string, revision int, greeting string, edits ...func(*site.Site)) signedSite {
	t.Helper()
	s := site.Site{Profile: "edge", Name: name, Revision: revision, Cluster: soleNode("192.0.2.10/24")}
	if greeting != "" {
		s.Addons = map[string]site.Addon{"app": {Values: json.RawMessage(`{"greeting":"` + greeting + `"}`)}}
	}
	for _, edit := range edits {
		edit(&s)
	}
	signer, file := ocitest.NewSigner(t), ocitest.Must(site.New(s))
	if err := file.Sign(t.Context(), []*sign.Signer{signer}); err != nil {
		t.Fatal(err)
	}
	return signedSite{file, signer.PublicKey()}
}

func (s signedSite) given(o *Options) { o.Site, o.Keys = s.File, append(o.Keys, s.key) }

func reconfiguring(o *Options) { o.Reconfigure = true }

// newSiteNode returns the node s1, with a bundle and a site file applied.
func newSiteNode(t testing.TB, b *buildtest.Built, s signedSite) *machine {
	m := newMachine(t)
	m.apply(b, s.given, func(o *Options) { o.Node = "s1" })
	return m
}

func (m *machine) tryRenewal(edits ...func(*Options)) (Plan, error) {
	o := m.Options
	for _, edit := range edits {
		edit(&o)
	}
	m.warnings = nil
	return Renew(m.t.Context(), o)
}

func (m *machine) renew(edits ...func(*Options)) Plan {
	m.t.Helper()
	plan, err := m.tryRenewal(edits...)
	m.must(err)
	return plan
}

// wantSite checks the active revision, that app has all of these values, and that nothing has drifted.
func (m *machine) wantSite(revision int, values ...string) {
	m.t.Helper()
	if status := m.status(); status.SiteRevision != revision || status.Check() != nil {
		m.t.Errorf("the node has revision %d, want %d: %v", status.SiteRevision, revision, status.Check())
	}
	for _, value := range values {
		if text := m.Read(manifest); !strings.Contains(text, value) || !strings.HasSuffix(text, chartArchive) {
			m.t.Errorf("the manifest lacks %q or its chart:\n%s", value, text)
		}
	}
}

// alwaysRefuses checks that act fails as it is, in a dry run and when staging, and that it does not touch any path.
func (m *machine) alwaysRefuses(act func(...func(*Options)) (Plan, error), given func(*Options), kind error, texts ...string) {
	m.t.Helper()
	before := m.tree(true)
	for _, mode := range []func(*Options){func(*Options) {}, func(o *Options) { o.DryRun = true }, stageOnly} {
		_, err := act(given, mode)
		expect.Error(m.t, err, kind, texts...)
		m.wantTree(before, true)
	}
}

func (m *machine) applier(b *buildtest.Built) func(...func(*Options)) (Plan, error) {
	return func(edits ...func(*Options)) (Plan, error) { return m.try(b, edits...) }
}

func noFlags(*Options) {}
