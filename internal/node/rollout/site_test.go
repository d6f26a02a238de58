package rollout

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/dev/ocitest"
)

func siteFile(name string, revision int) *site.File {
	return ocitest.Must(site.New(site.Site{Profile: "edge", Name: name, Revision: revision}))
}

// revisions expands, in a status, R1 to R3 to a generation's file of the site oslo, and S1 to S3 to a root's.
func revisions(status string) string {
	for i, n := range []string{"1", "2", "3"} {
		digest := `"` + string(siteFile("oslo", i+1).Digest) + `"`
		status = strings.NewReplacer("R"+n, `"site": "oslo", "siteDigest": `+digest, "S"+n, `"site": {"digest": `+digest+`}`).Replace(status)
	}
	return status
}

// newSiteMachine has an image with the second revision of each site. With alone, the image holds nothing else.
func newSiteMachine(t *testing.T, status string, alone bool, sites ...string) *machine {
	m := newMachine(t, revisions(status))
	if alone {
		m.Target = Target{}
	}
	if len(sites) > 0 {
		m.Sites, m.SitesSource = t.TempDir(), "SITES"
	}
	for _, name := range sites {
		m.carry(t, siteFile(name, 2))
	}
	return m
}

func (m *machine) carry(t *testing.T, f *site.File) {
	if err := os.WriteFile(filepath.Join(m.Sites, f.Name+site.Extension), ocitest.Must(f.Encode()), 0o644); err != nil {
		t.Fatal(err)
	}
}

const (
	oldRootR1 = `"digest": OLD, R1, "disk": {"state": "good", "running": {"root": OLD, S1}`
	newRootR1 = `"digest": NEW, R1, "disk": {"state": "good", "running": {"root": ROOT, S1}`
)

func TestEachNodeStagesTheFileOfItsOwnSite(t *testing.T) {
	t.Parallel()
	const own, all, others = " --site=SITES/oslo.site", "bern oslo rome", "bern rome"
	for name, c := range map[string]struct {
		status, sites string
		alone         bool
		did, says     string
	}{
		"an upgrade":                {status: `{"digest": OLD, R1}`, sites: all, did: "apply SOURCE --stage --key=a" + own},
		"the running bundle":        {status: `{"digest": NEW, R1}`, sites: all, did: "apply SOURCE --stage --key=a" + own},
		"both are running":          {status: `{"digest": NEW, R2}`, sites: all},
		"no file for this site":     {status: `{"digest": OLD, R1}`, sites: others, did: "apply SOURCE --stage --key=a"},
		"one file, of another site": {status: `{"digest": OLD, R1}`, sites: "bern", did: "apply SOURCE --stage --key=a"},
		"no files":                  {status: `{"digest": OLD, R1, "staged": {"digest": NEW, R1}}`, did: "apply SOURCE --stage --key=a"},
		"a stopped rollout's file":  {status: `{"digest": OLD, R1, "staged": {"digest": NEW, R2}}`, did: "apply SOURCE --stage --key=a", says: "these Plans do not hold"},
		"a first site":              {status: `{"digest": OLD}`, sites: "oslo", did: "apply SOURCE --stage --key=a" + own},
		"a choice of first sites":   {status: `{"digest": OLD}`, sites: all, says: "has no site yet"},

		"a renewal":                  {status: `{"digest": OLD, R1}`, sites: all, alone: true, did: "apply --stage --key=a" + own},
		"a renewal that is done":     {status: `{"digest": OLD, R2}`, sites: all, alone: true},
		"a renewal of other sites":   {status: `{"digest": OLD, R1}`, sites: others, alone: true, says: "belongs to the site oslo, and these Plans hold no file"},
		"a renewal with no site":     {status: `{"digest": OLD}`, sites: "oslo", alone: true, says: "this node has no site"},
		"a renewal after an upgrade": {status: `{"digest": OLD, R1, "staged": {"digest": NEW, R1}}`, sites: all, alone: true, says: "give `bundler plans` the bundle to run"},

		"an update":                 {status: `{` + oldRootR1 + `}}`, sites: all, did: "upgrade SOURCE --stage" + own},
		"the running update":        {status: `{` + newRootR1 + `}}`, sites: all, did: "apply --stage" + own},
		"a disk's renewal":          {status: `{` + oldRootR1 + `}}`, sites: all, alone: true, did: "apply --stage" + own},
		"a disk keeps its file":     {status: `{` + oldRootR1 + `, "staged": {"root": ROOT, S1}}}`, did: "upgrade SOURCE --stage"},
		"a disk's stopped rollout":  {status: `{` + oldRootR1 + `, "staged": {"root": ROOT, S2}}}`, did: "upgrade SOURCE --stage", says: "these Plans do not hold"},
		"a trial with another file": {status: `{"digest": NEW, R1, "disk": {"state": "trial", "running": {"root": ROOT, S1}}}`, sites: all, did: "upgrade SOURCE --stage" + own},
	} {
		t.Run(name, func(t *testing.T) {
			m := newSiteMachine(t, c.status, c.alone, strings.Fields(c.sites)...)
			m.check(t, m.Stage(t.Context(), []string{"a"}, false), c.did, c.says)
		})
	}
}

func TestActivateTellsTwoSiteFilesOverOneBundleApart(t *testing.T) {
	t.Parallel()
	const asks, done = "activate --dry-run --json; ", oldHealth + "; release"
	for name, c := range map[string]struct{ status, plan, did, says string }{
		"new values":           {status: `{"digest": NEW, R1, "staged": {"digest": NEW, R2}}`, plan: `{}`, did: asks + "activate; " + done},
		"new settings":         {status: `{"digest": NEW, R1, "staged": {"digest": NEW, R2}}`, plan: `{"restart": true}`, did: asks + "drain; activate; " + done},
		"done":                 {status: `{"digest": NEW, R2}`, did: done},
		"rolled back":          {status: `{"digest": NEW, R1}`, says: "revision 2 of site oslo is no longer staged"},
		"another file staged":  {status: `{"digest": NEW, R1, "staged": {"digest": NEW, R3}}`, says: "no longer staged"},
		"another bundle":       {status: `{"digest": NEW, R1, "staged": {"digest": OLD, R2}}`, says: "no longer staged"},
		"cut short":            {status: `{"digest": NEW, R1, "interrupted": {"digest": NEW, R2}}`, plan: `{}`, did: asks + "activate; " + done},
		"a rollback cut short": {status: `{"digest": NEW, R2, "interrupted": {"digest": NEW, R1}}`, says: "unfinished switch to another"},
		"a disk's values":      {status: `{"staged": {"generation": 2, "digest": NEW, R2}, ` + newRootR1 + `}}`, plan: `{"renewal": {}}`, did: asks + "activate; " + done},
		"a disk's settings":    {status: `{"staged": {"generation": 2, "digest": NEW, R2}, ` + newRootR1 + `}}`, plan: `{"renewal": {"restart": true}}`, did: asks + "drain; activate; " + done},
		"a root with the file": {status: `{"staged": {"digest": NEW, R2}, ` + newRootR1 + `, "staged": {"root": OLD, S2}}}`, says: "no longer staged"},
		"a disk rolled back":   {status: `{` + newRootR1 + `}}`, says: "no longer staged"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, alone := range []bool{true, false} {
				m := newSiteMachine(t, c.status, alone, "oslo")
				m.drains, m.answer = true, func(string) string { return c.plan }
				m.check(t, m.activate(t, "v2"), c.did, c.says)
			}
		})
	}
}

func TestADiskRetriesARootOnlyWithAnotherSiteFile(t *testing.T) {
	t.Parallel()
	m := newSiteMachine(t, `{`+oldRootR1+`, "staged": {"root": ROOT, S1}}}`, false, "oslo")
	m.check(t, m.activate(t, "v2"), "", "no longer staged")
	m.status = revisions(`{` + oldRootR1 + `, "staged": {"root": ROOT, S2}}}`)
	m.check(t, m.activate(t, "v2"), "activate; reboot", stillUp)

	m.status = revisions(`{` + oldRootR1 + `, "fallback": {"from": {"root": ROOT}}}}`)
	m.check(t, m.Stage(t.Context(), nil, false), "upgrade SOURCE --stage --site=SITES/oslo.site", "")
	m.carry(t, siteFile("oslo", 3))
	m.check(t, m.Stage(t.Context(), nil, false), "upgrade SOURCE --stage --retry --site=SITES/oslo.site", "")
}

func TestASiteFileThatBreaksAnAddonIsRolledBack(t *testing.T) {
	t.Parallel()
	const (
		renewed = `{"digest": NEW, R2, "generation": 2, "addons": [], "previous": {"digest": NEW, R1, "generation": 1}`
		disk    = `, "disk": {"state": "good", "running": {"root": ROOT}`
		broken  = `{"revertible": true, "addons": [{"name": "web", "object": "Deployment web/web", "cause": "CrashLoopBackOff"}]}`
	)
	for name, c := range map[string]struct{ status, did, says string }{
		"a host":                     {renewed + `}`, judges + "; rollback; " + looks, "rolled back from revision 2 of site oslo, and is healthy again"},
		"a disk":                     {renewed + disk + `, "previousSite": {}}}`, judges + "; rollback; " + looks, "rolled back from revision 2 of site oslo"},
		"a file that came in a root": {renewed + disk + `}}`, judges, "health failed"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newSiteMachine(t, c.status, true, "oslo")
			m.answer = func(command string) string {
				return map[string]string{judges: broken, looks: `{"healthy": true}`}[command]
			}
			m.check(t, m.activate(t, "v2"), c.did, c.says)
		})
	}
}
