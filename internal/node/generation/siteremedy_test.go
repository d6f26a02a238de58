package generation

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
)

func TestARefusalOfASiteFileNamesWhatToChange(t *testing.T) {
	t.Parallel()
	m := newSiteNode(t, pack(t, "1.34.3", withSites("size: 1")), newSite(t, "berlin", 1, "hallo"))
	needsImage := func(s *site.Site) { s.Images = []site.Image{{Ref: "reg.test/extra:1", Named: true}} }
	m.alwaysRefuses(m.tryRenewal, newSite(t, "paris", 2, "x", needsImage).given, failure.Input, "belongs to the site berlin")
	m.alwaysRefuses(m.tryRenewal, newSite(t, "berlin", 2, "x", needsImage).given, failure.Input, "reg.test/extra:1", "upgrade to that build")

	withoutApp := pack(t, "1.34.4", withSites("size: 2"), func(d *draft) { d.Sites.Charts = nil })
	m.alwaysRefuses(m.applier(withoutApp), noFlags, failure.Input, "which this node keeps (site berlin, revision 1)", "--site")
	m.apply(withoutApp, newSite(t, "berlin", 2, "").given)
	m.wantSite(2)
}

func TestDamageToTheKeptSiteFileIsDrift(t *testing.T) {
	t.Parallel()
	berlin := newSite(t, "berlin", 1, "hallo")
	m := newSiteNode(t, pack(t, "1.34.3", withSites("size: 1")), berlin)
	m.write(stateFile, strings.Replace(m.Read(stateFile), `"hallo"`, `"hullo"`, 1))
	if err := m.status().Check(); err == nil || !strings.Contains(err.Error(), stateFile) {
		t.Errorf("the check gives %v", err)
	}
	m.renew(berlin.given)
	m.wantSite(1, "hallo")
}
