package generation

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/store"
)

func TestAWrongSiteFileIsRefusedBeforeAnythingChanges(t *testing.T) {
	t.Parallel()
	b, own := pack(t, "1.34.3", withSites("size: 1")), newSite(t, "berlin", 2, "hallo")
	needsImage := func(s *site.Site) {
		s.Addons["app"] = site.Addon{Values: s.Addons["app"].Values, Images: []site.Image{{Ref: "reg.test/extra:1", Named: true}}}
	}
	for name, c := range map[string]struct {
		file signedSite
		kind error
		text string
		// anywhere means that a new node refuses it too.
		anywhere bool
	}{
		"forged":          {signedSite{newSite(t, "berlin", 3, "x").File, own.key}, failure.Verification, "no valid signature", true},
		"another profile": {newSite(t, "berlin", 3, "x", func(s *site.Site) { s.Profile = "core" }), failure.Input, "for the profile core", true},
		"a lacking image": {newSite(t, "berlin", 3, "x", needsImage), failure.Input, "reg.test/extra:1", true},
		"another site":    {newSite(t, "paris", 3, "x"), failure.Input, "belongs to the site berlin", false},
		"older":           {newSite(t, "berlin", 1, "x"), failure.Input, "--allow-older", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newSiteNode(t, b, own)
			m.alwaysRefuses(m.applier(b), c.file.given, c.kind, c.text)
			m.alwaysRefuses(m.tryRenewal, c.file.given, c.kind, c.text)
			if fresh := newMachine(t); c.anywhere {
				fresh.alwaysRefuses(fresh.applier(b), c.file.given, c.kind, c.text)
			}
		})
	}
}

func TestABundleAndANodeMustAgreeOnHavingASite(t *testing.T) {
	t.Parallel()
	fleet, plain := pack(t, "1.34.3", withSites("size: 1")), pack(t, "1.34.3", func(d *draft) { d.Cluster = soleNode("192.0.2.10/24") })
	berlin, m := newSite(t, "berlin", 1, "hallo"), newMachine(t)
	m.Options.Node = "s1"
	m.alwaysRefuses(m.applier(fleet), noFlags, failure.Input, "pass --site")
	m.alwaysRefuses(m.applier(plain), berlin.given, failure.Input, "built without sites")
	m.alwaysRefuses(m.tryRenewal, berlin.given, failure.Input, "no bundle is active")

	m.apply(plain)
	m.write(etcdData, "data")
	m.alwaysRefuses(m.tryRenewal, berlin.given, failure.Input, "built without sites")
	if plan := m.apply(fleet, berlin.given); plan.Restart || plan.To.Site != "berlin" {
		t.Errorf("a profile that only gains sites gives %+v", plan)
	}
	m.alwaysRefuses(m.applier(plain), allowOlder, failure.Input, "would lose the site's inventory", "--reconfigure")
	m.apply(plain, allowOlder, reconfiguring, stageOnly)
	m.do(Activate)
	m.wantSite(0)
	m.do(Rollback)
	m.wantSite(1, "hallo")
}

func TestANodeOfAProfileForOneSiteMovesToTheFleet(t *testing.T) {
	t.Parallel()
	fleet, berlin, m := pack(t, "1.34.3", withSites("size: 1")), newSite(t, "berlin", 1, "hallo"), newMachine(t)
	m.apply(pack(t, "1.34.3", func(d *draft) { d.Name, d.Cluster = "berlin", soleNode("192.0.2.10/24") }), func(o *Options) { o.Node = "s1" })
	m.write(etcdData, "data")
	config := m.Read(rke2.ConfigFile)
	_, err := m.try(fleet, berlin.given)
	expect.Error(t, err, failure.Input, `profile name from "berlin" to "edge"`, "--reconfigure")
	// The flag that the move needs must not also let another site's file through.
	_, err = m.try(fleet, newSite(t, "paris", 1, "salut", elsewhere).given, reconfiguring)
	expect.Error(t, err, failure.Input, "would take that cluster's data to the site paris")

	m.apply(fleet, berlin.given, reconfiguring)
	m.wantSite(1, "hallo")
	m.wantFile(rke2.ConfigFile, config)
	m.wantFile(etcdData, "data")
	m.do(Rollback)
	if text := m.Read(stateFile); !strings.Contains(text, `"version": 1`) {
		t.Errorf("without a site, the state is not of the first version:\n%s", text)
	}
}

func elsewhere(s *site.Site) { s.Cluster = soleNode("198.51.100.10/24") }

func TestOnlyANodeWithoutAClusterMovesToAnotherSite(t *testing.T) {
	t.Parallel()
	m, paris := newSiteNode(t, pack(t, "1.34.3", withSites("size: 1")), newSite(t, "berlin", 5, "hallo")), newSite(t, "paris", 1, "salut", elsewhere)
	m.renew(paris.given, reconfiguring, stageOnly)
	m.renew(paris.given)
	m.wantSite(1, "salut")
	m.do(Rollback)

	m.write(etcdData, "data")
	_, err := m.tryRenewal(paris.given, reconfiguring)
	expect.Error(t, err, failure.Input, `"192.0.2.10" to "198.51.100.10"`, "rke2-uninstall.sh")
	// The remedy: first the name, and then the address.
	m.renew(newSite(t, "paris", 1, "salut").given, reconfiguring)
	moved := newSite(t, "paris", 2, "salut", elsewhere)
	_, err = m.tryRenewal(moved.given)
	expect.Error(t, err, failure.Input, "the site file is this node's", "--reconfigure")
	m.renew(moved.given, reconfiguring)
	m.wantSite(2)
}

func TestAnotherSiteNeedsItsOwnSecrets(t *testing.T) {
	t.Parallel()
	b := pack(t, "1.34.3", withSites("size: 1"), func(d *draft) { d.Secrets = []secretspec.Secret{{Name: "s3", Path: "/etc/s3"}} })
	m, paris := newMachine(t), newSite(t, "paris", 1, "salut")
	m.Options.Node, m.Secrets = "s1", secretspec.Supplied{"s3": []byte("key")}
	m.apply(b, newSite(t, "berlin", 1, "hallo").given)
	_, err := m.tryRenewal(paris.given, reconfiguring, func(o *Options) { o.Secrets = nil })
	expect.Error(t, err, failure.Input, "those of the site berlin", "s3")
	m.renew(paris.given, reconfiguring)
}

func TestASitesSettingsAreJudgedLikeTheProfiles(t *testing.T) {
	t.Parallel()
	m := newSiteNode(t, pack(t, "1.34.3", withSites("size: 1")), newSite(t, "berlin", 1, "hallo"))
	_, err := m.tryRenewal(newSite(t, "berlin", 2, "hallo", withSiteSetting(podCIDRKey, "10.8.0.0/16")).given, reconfiguring)
	expect.Error(t, err, failure.Input, "cannot change a cluster's cluster-cidr", "in the site or the profile")
	_, err = m.tryRenewal(newSite(t, "berlin", 2, "hallo", withSiteSetting("cluster-domain", "berlin.local")).given)
	expect.Error(t, err, failure.Input, "cluster domain", "--reconfigure")
	_, err = m.tryRenewal(newSite(t, "berlin", 2, "hallo", func(s *site.Site) { s.Cluster.Nodes[0].Name = "b1" }).given)
	expect.Error(t, err, failure.Input, "site berlin: cluster.nodes has no node")
}

func withSiteSetting(key, value string) func(*site.Site) {
	return func(s *site.Site) { s.Config = rke2.Config{key: rke2.Scalar(value)} }
}

func TestOneDeltaUpgradesEverySiteWithTheFileThatItHas(t *testing.T) {
	t.Parallel()
	first := pack(t, "1.34.3", withSites("size: 1"))
	for values, next := range map[string]string{"size: 1": "1.34.4", "size: 2": "1.34.3"} {
		small, carried := deltaOf(t, first, pack(t, next, withSites(values)))
		if strings.Contains(carried, chartArchive) || strings.Contains(carried, "size: 1") {
			t.Error("the delta carries a part of the manifest that has not changed")
		}
		for _, greeting := range []string{"hallo", ""} {
			m := newSiteNode(t, first, newSite(t, "berlin", 1, greeting))
			m.apply(small, func(o *Options) { o.DryRun = true })
			m.apply(small)
			m.wantSite(1, values, greeting)
			m.apply(small, newSite(t, "berlin", 2, "moin").given)
			m.wantSite(2, values, "moin")
		}
		m := newMachine(t)
		m.Options.Node = "s1"
		m.alwaysRefuses(m.applier(small), newSite(t, "berlin", 1, "hallo").given, failure.Input, "has no bundle yet")
	}
}

func TestPeersOfAnotherSiteDoNotCount(t *testing.T) {
	t.Parallel()
	first, second := pack(t, "1.34.3", withSites("size: 1")), pack(t, "1.34.4", withSites("size: 1"))
	m := newSiteNode(t, first, newSite(t, "berlin", 1, "hallo", func(s *site.Site) {
		s.Cluster.Nodes = append(s.Cluster.Nodes, s.Cluster.Nodes[0])
		s.Cluster.Nodes[1].Name, s.Cluster.Nodes[1].Role, s.Cluster.Nodes[1].Bootstrap = "a1", rke2.Agent, false
	}))
	peer := func(site, node string, digest store.Digest) Status {
		return Status{Summary: Summary{Site: site, Node: node, Digest: digest}}
	}
	_, err := m.try(second, func(o *Options) { o.Peers = []Status{peer("paris", "a1", second.Root.Digest)} })
	expect.Error(t, err, failure.Input, "staged or active on a1")
	m.apply(second, func(o *Options) {
		o.Peers = []Status{peer("berlin", "a1", second.Root.Digest), peer("paris", "a2", first.Root.Digest)}
	})
}

func TestAnAddonThatLeavesKeepsTheImagesOfThisSitesValues(t *testing.T) {
	t.Parallel()
	held := func(d *draft) {
		for _, ref := range []string{"reg.test/named:1", "reg.test/named:2", "reg.test/chosen:2", "reg.test/paris:1"} {
			d.Images = append(d.Images, bundle.Image{Ref: ref, Source: bundle.SiteValues})
		}
	}
	m := newSiteNode(t, pack(t, "1.34.3", withSites("size: 1"), held), newSite(t, "berlin", 1, "hallo", func(s *site.Site) {
		s.Addons["app"] = site.Addon{Values: s.Addons["app"].Values, Images: []site.Image{{Ref: "reg.test/named:1", Named: true}, {Ref: "reg.test/chosen:1"}}}
	}))
	m.apply(pack(t, "1.34.4", func(d *draft) { d.Sites = &bundle.Sites{} }), newSite(t, "berlin", 2, "").given)
	var kept []string
	for _, image := range ocitest.Must(inspect(m.Host)).state.Left["app"] {
		kept = append(kept, image.Name)
	}
	if want := []string{"reg.test/named:1", "reg.test/chosen:2"}; !slices.Equal(kept, want) {
		t.Errorf("the node keeps %q, want %q", kept, want)
	}
}

func TestTheFirstStateWithASiteOpens(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write(stateFile, string(ocitest.Must(os.ReadFile("testdata/state-with-site.json"))))
	s := ocitest.Must(inspect(m.Host)).state
	active, previous := ocitest.Must(s.Current.site()), ocitest.Must(s.Previous.site())
	if status := m.status(); status.Site != "berlin" || status.SiteDigest != active.Digest || active.Revision != 2 || previous.Revision != 1 {
		t.Errorf("got %+v, %+v and %+v", status, active, previous)
	}
	m.apply(pack(t, "1.34.4", withSites("size: 2")))
	m.wantSite(2, "size: 2", "moin")
}

func TestADamagedCopyOfTheSiteFileIsMendedByGivingItAgain(t *testing.T) {
	t.Parallel()
	b, berlin := pack(t, "1.34.3", withSites("size: 1")), newSite(t, "berlin", 1, "hallo")
	m := newSiteNode(t, b, berlin)
	m.write(stateFile, strings.Replace(m.Read(stateFile), "hallo", "hello", 1))
	m.alwaysRefuses(m.applier(b), noFlags, failure.Verification, "give the file again with --site")
	m.renew(berlin.given)
	m.apply(b)
	m.wantSite(1, "hallo")
}
