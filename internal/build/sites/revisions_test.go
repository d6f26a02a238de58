package sites_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/pkg/sign"
)

func TestARevisionRisesWithEachChangeAndNeverFalls(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	f.site("oslo", "")
	for _, step := range []struct {
		text     string // of berlin, or "gone"
		locked   bool
		revision int
		changed  []string
	}{
		{"", false, 1, []string{"berlin", "oslo"}},
		{"# only a comment", false, 1, nil},
		{"cluster: {server: a.test}", true, 2, []string{"berlin"}},
		{"cluster: {server: b.test}", false, 2, []string{"berlin"}},
		{"gone", false, 0, nil},
		{"", false, 3, []string{"berlin"}},
	} {
		if f.site("berlin", step.text); step.text == "gone" {
			f.remove("sites/berlin.yaml")
		}
		before := f.read("edge.revisions")
		b := f.run(build.Request{Dir: f.out, Locked: step.locked})
		if file := b.sites["berlin"]; file != nil && file.Revision != step.revision || b.sites["oslo"].Revision != 1 || !slices.Equal(b.changed(), step.changed) {
			t.Errorf("after %q, the site files are %+v", step.text, b.SiteFiles)
		}
		if saved := f.read("edge.revisions") != before; saved != (step.changed != nil && !step.locked) {
			t.Errorf("after %q, the revisions are:\n%s", step.text, f.read("edge.revisions"))
		}
	}
}

func TestABuildAfterLockStillSaysWhichFilesChanged(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	f.site("berlin", "")
	f.site("oslo", "")
	f.build()
	f.values("oslo", "{note: new}")
	if got, want := ocitest.Must(f.Lock()).Sites, []build.LockedSite{{Name: "berlin", Revision: 1}, {Name: "oslo", Revision: 2, Changed: true}}; !slices.Equal(got, want) {
		t.Errorf("lock says %+v", got)
	}
	again := f.buildLocked()
	f.Cache = t.TempDir()
	elsewhere := f.run(build.Request{Dir: t.TempDir(), Locked: true})
	if !slices.Equal(again.changed(), []string{"oslo"}) || again.bytes["oslo"] != elsewhere.bytes["oslo"] || again.bytes["berlin"] != elsewhere.bytes["berlin"] {
		t.Errorf("the builds gave %+v and %+v", again.SiteFiles, elsewhere.SiteFiles)
	}
}

func TestRevisionsAreReadAsGitAndEditorsLeaveThem(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	f.site("berlin", "")
	f.build()
	saved := f.read("edge.revisions")
	windows := "\ufeff" + strings.ReplaceAll(saved, "\n", "\r\n")
	f.Write("edge.revisions", windows)
	if b := f.build(); b.sites["berlin"].Revision != 1 || f.read("edge.revisions") != windows {
		t.Errorf("the site has revision %d, or the file was written again", b.sites["berlin"].Revision)
	}
	f.Write("edge.revisions", saved+"berlin 1 sha256:theirs\n")
	if revision := f.build().sites["berlin"].Revision; revision != 2 {
		t.Errorf("with the lines of both sides of a merge, the site has revision %d", revision)
	}
	for text, want := range map[string]string{
		saved + "<<<<<<< HEAD\n":    "merge conflict",
		saved + "oslo one digest\n": "edge.revisions:5: ",
		"bundler/revisions/v2\n":    "newer bundler",
	} {
		f.Write("edge.revisions", text)
		expect.Error(t, f.try(), failure.Input, want)
	}
}

func TestABuildThatCannotPublishChangesNoSiteFile(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	f.site("berlin", "")
	f.site("oslo", "")
	first := f.build()
	f.values("berlin", "{note: new}")
	f.remove("sites/oslo.yaml")
	f.site("rome", "")
	// The revisions are saved after the site files are in place.
	f.remove("edge.revisions")
	f.Must(os.Symlink(filepath.Join(f.Dir, "no such directory", "file"), filepath.Join(f.Dir, "edge.revisions")))
	expect.Error(t, f.try(), failure.Input, "cannot write")
	entries := ocitest.Must(os.ReadDir(filepath.Join(f.out, "sites")))
	for _, entry := range entries {
		if data := ocitest.Must(os.ReadFile(filepath.Join(f.out, "sites", entry.Name()))); string(data) != first.bytes[strings.TrimSuffix(entry.Name(), ".site")] {
			t.Errorf("%s is new or has changed", entry.Name())
		}
	}
	if len(entries) != 2 {
		t.Errorf("the directory has %v", entries)
	}
}

func TestAnUnchangedSiteFileKeepsTheSignaturesOfOtherKeys(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	f.site("berlin", "")
	f.build()
	first := f.Signer
	f.Signer = ocitest.NewSigner(t)
	file := f.build().sites["berlin"]
	for _, signer := range []*sign.Signer{first, f.Signer} {
		if _, err := file.Verify([]*sign.PublicKey{signer.PublicKey()}); err != nil {
			t.Error(err)
		}
	}
}

func TestLostRevisionsGoOnFromTheSiteFilesInTheOutputDirectory(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	for _, note := range []string{"a", "b"} {
		f.values("berlin", "{note: "+note+"}")
		f.values("oslo", "{note: "+note+", size: 10000000, html: '<&>'}")
		f.build()
	}
	f.remove("edge.revisions")
	f.values("berlin", "{note: c}")
	b := f.build()
	if b.sites["berlin"].Revision != 3 || b.sites["oslo"].Revision != 2 || !slices.Equal(b.changed(), []string{"berlin"}) {
		t.Errorf("the site files are %+v", b.SiteFiles)
	}
	if again := f.run(build.Request{Dir: t.TempDir(), Locked: true}); again.bytes["oslo"] != b.bytes["oslo"] {
		t.Errorf("the revisions are:\n%s", f.read("edge.revisions"))
	}
}
