package cli

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/build/outdated"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	agingRepo     = "https://charts.test"
	agingImage    = "registry.test/web:v1"
	agingBase     = "registry.test/os:13"
	agingManifest = "https://files.test/policy.yaml"
	agingProfile  = `rke2: {version: v1.34}
cniPlugins: {version: 1.7.1}
os: {base: ` + agingBase + `}
addons:
  - {name: web, repo: ` + agingRepo + `, chart: web, version: ^1.0}
  - {name: fixed, repo: ` + agingRepo + `, chart: web, version: 1.0.0}
  - {name: direct, chart: ` + agingRepo + `/charts/web-1.0.0.tgz}
  - {name: own, chart: ./own}
  - {name: policy, manifests: [` + agingManifest + `]}
`
)

// aging is a project whose upstream moves on.
type aging struct {
	*buildtest.Project
	t *testing.T
}

func newAging(t *testing.T, profile string) aging {
	a := aging{buildtest.Empty(t), t}
	a.SetProfile(profile)
	a.Write("own/Chart.yaml", "apiVersion: v2\nname: own\nversion: 0.1.0\ndependencies: [{name: web, version: ~1.0, repository: '"+agingRepo+"'}]\n")
	a.release("v1.34.3+rke2r1", "v1.34", "stable")
	a.Must(a.Upstream.CNIPlugins("1.7.1", rke2.AMD64, nil))
	a.Must(a.Upstream.LatestCNIPlugins("1.7.1"))
	a.chart("1.0.0")
	a.manifest("a")
	a.Registry.Publish(agingImage, images.Spec{})
	a.Registry.Publish(agingBase, images.Spec{})
	return a
}

func (a aging) release(tag string, channels ...string) {
	a.Must(a.Upstream.Release(upstream.Release{Tag: tag, Sets: []rke2.ImageSet{"core", "canal"}}))
	for _, channel := range channels {
		a.Must(a.Upstream.Channel(channel, tag))
	}
}

func (a aging) chart(version string) {
	a.Must(a.Upstream.Chart(agingRepo, upstream.AppChart("web", version, agingImage)))
}

func (a aging) manifest(name string) {
	a.Must(a.Upstream.File(agingManifest, []byte("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: "+name+", namespace: default}\n")))
}

func (a aging) moveOn() {
	a.release("v1.34.5+rke2r1", "v1.34")
	a.Must(a.Upstream.Channel("v1.35", "v1.35.7+rke2r1"))
	a.Must(a.Upstream.Channel("stable", "v1.36.1+rke2r1"))
	a.Must(a.Upstream.LatestCNIPlugins("1.9.0"))
	for _, version := range []string{"1.0.1", "1.1.0", "2.0.0", "3.0.0-rc.1"} {
		a.chart(version)
	}
	a.manifest("b")
	a.Registry.Publish(agingImage, images.Spec{Layers: []string{"new"}})
	a.Registry.Publish(agingBase, images.Spec{Layers: []string{"new"}})
}

// run returns the standard output of a command on the profile.
func (a aging) run(code int, command string, flags ...string) string {
	a.t.Helper()
	args := []string{command, filepath.Join(a.Dir, buildtest.ProfileFile), "--cache-dir", a.Cache, "--mirror", a.Upstream.Mirror(), "--registry-mirror", a.Registry.Mirror()}
	var stdout, stderr strings.Builder
	if got := Main(a.t.Context(), append(args, flags...), strings.NewReader(""), &stdout, &stderr); got != code {
		a.t.Fatalf("%s %v exits with %d, want %d:\n%s%s", command, flags, got, code, &stdout, &stderr)
	}
	a.t.Logf("%s %v:\n%s%s", command, flags, &stdout, &stderr)
	return stdout.String()
}

func (a aging) items(code int, flags ...string) map[string]outdated.Item {
	a.t.Helper()
	var report outdated.Report
	a.Must(json.Unmarshal([]byte(a.run(code, "outdated", append(flags, "--json")...)), &report))
	items := map[string]outdated.Item{}
	for _, it := range report.Items {
		items[it.Name] = it
	}
	return items
}

// wantItems compares "state pinned allowed newest" with a pattern, for each name.
func (a aging) wantItems(items map[string]outdated.Item, want map[string]string) {
	a.t.Helper()
	for name, pattern := range want {
		it := items[name]
		a.matches(name+": "+strings.Join(append([]string{string(it.State), it.Pinned, it.Allowed, it.Newest}, it.Notes...), " "), ": "+pattern)
	}
}

func (a aging) matches(text string, patterns ...string) {
	a.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			a.t.Errorf("%q is not in:\n%s", pattern, text)
		}
	}
}

// files returns everything in the project's directory and its cache.
func (a aging) files() map[string]string {
	all := map[string]string{}
	for _, dir := range []string{a.Dir, a.Cache} {
		a.Must(filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
			all[name] = ""
			if err == nil && entry.Type().IsRegular() {
				all[name] = string(ocitest.Must(os.ReadFile(name)))
			}
			return err
		}))
	}
	return all
}

func TestOutdatedSaysWhatAnUpdateThenTakes(t *testing.T) {
	t.Parallel()
	a := newAging(t, agingProfile)
	a.run(0, "lock")
	a.matches(a.run(0, "outdated", "--check"), `^2 unchecked, 8 current$`, `chart direct: cannot be checked`, `chart own: cannot be checked`)
	a.matches(a.run(0, "lock", "--update"), `\(unchanged\)`, `^changes +nothing changed$`)

	a.moveOn()
	a.Upstream.Reset()
	a.Registry.Reset()
	before := a.files()
	items := a.items(0)
	a.wantItems(items, map[string]string{
		"RKE2":        `outdated v1.34.3\S+ v1.34.5\S+ v1.36.1\S+ .*go to v1.35.7\+rke2r1 first`,
		"CNI plugins": "outdated 1.7.1 1.7.1 1.9.0$", "web": "outdated 1.0.0 1.1.0 2.0.0$", "fixed": "outdated 1.0.0 1.0.0 2.0.0$",
		"own/web": "outdated 1.0.0 1.0.1 2.0.0$", "own": "unchecked 0.1.0", "direct": "unchecked 1.0.0",
		agingImage: "outdated sha256:", agingBase: "outdated sha256:", agingManifest: "outdated sha256:",
	})
	a.matches(a.run(1, "outdated", "--check"), `^chart web +1.0.0 +1.1.0 +2.0.0 +outdated$`,
		`--update rke2 --update web --update own --update policy --update os --update images$`)
	if !maps.Equal(before, a.files()) {
		t.Error("outdated changed the project or the cache")
	}
	if n := a.Upstream.Requests("/releases/download/") + a.Upstream.Requests(".tgz") + a.Registry.Requests("/blobs/"); n > 0 {
		t.Errorf("outdated made %d requests for payloads", n)
	}

	a.matches(a.run(0, "lock", "--update"), `\(updated\)`, `changed +RKE2 +v1.34.3\S+ -> v1.34.5`, `changed +web +1.0.0 -> 1.1.0`,
		`own/web +1.0.0 -> 1.0.1`, `registry.test/web +digest \S+ -> \S+; the tag v1 moved`, `OS base +digest`, `policy.yaml +digest`)
	for name, it := range a.items(0) {
		if it.State != outdated.Unchecked && it.Pinned != items[name].Allowed || it.Update != "" {
			t.Errorf("after the update: %+v; outdated promised %s", it, items[name].Allowed)
		}
	}
}

func TestLockPrintsItsChangesAsJSON(t *testing.T) {
	t.Parallel()
	a := newAging(t, agingProfile)
	lock := func(flags ...string) (report lockReport) {
		a.Must(json.Unmarshal([]byte(a.run(0, "lock", append(flags, "--json")...)), &report))
		return report
	}
	if first := lock(); !first.Created || !first.Changed || first.Changes != nil {
		t.Errorf("a new lock: %+v", first)
	}
	a.moveOn()
	if kept := lock(); kept.Created || kept.Changed || kept.Changes.Count() > 0 {
		t.Errorf("without --update: %+v", kept)
	}
	got := lock("--update=web")
	if charts := got.Changes.Charts; !got.Changed || len(charts) != 1 || charts[0].Old["version"] != "1.0.0" || charts[0].New["version"] != "1.1.0" {
		t.Errorf("--update web: %+v", got.Changes)
	}
	if built, err := a.Build(buildtest.Options{Locked: true}); err != nil || built.Lock.Addon("web").Chart.Version != "1.1.0" {
		t.Errorf("a locked build does not have the range's pin: %v", err)
	}
}

func TestOutdatedWorksWithoutALock(t *testing.T) {
	t.Parallel()
	a := newAging(t, agingProfile)
	before := a.files()
	a.wantItems(a.items(0, "--check"), map[string]string{"RKE2": `unpinned  v1.34.3`, "web": "unpinned  1.0.0 1.0.0", "tags": "unchecked .*no lock"})
	a.moveOn()
	a.wantItems(a.items(1, "--check"), map[string]string{"RKE2": `outdated  v1.34.5`, "web": "outdated  1.1.0 2.0.0"})
	if !maps.Equal(before, a.files()) {
		t.Error("outdated changed the project or the cache")
	}
}

func TestASourceThatFailsIsUnknownAndHidesNoOther(t *testing.T) {
	t.Parallel()
	a := newAging(t, agingProfile)
	a.run(0, "lock")
	a.moveOn()
	for name, path := range map[string]string{
		"RKE2": "channels/stable", "CNI plugins": "releases/latest", "web": "index.yaml", agingManifest: "policy.yaml", agingImage: "web/manifests",
	} {
		for _, server := range []*faults.Injector{a.Upstream.Injector, a.Registry.Injector} {
			server.Reset()
			server.Add(faults.Fault{Kind: faults.Status, Code: http.StatusBadRequest, Path: path})
		}
		a.wantItems(a.items(4, "--check"), map[string]string{name: "unknown", agingBase: "outdated"})
	}
	a.matches(a.run(4, "outdated", "--offline"), `^chart web +1.0.0 +- +- +unknown$`, `^8 unknown, 2 unchecked$`)
}

func TestOutdatedNeverAdvisesSkippingAMinorVersion(t *testing.T) {
	t.Parallel()
	a := newAging(t, "rke2: {version: stable}")
	a.run(0, "lock")
	a.release("v1.36.1+rke2r1", "stable")
	a.wantItems(a.items(0), map[string]string{"RKE2": `outdated .*go to v1.35 first.*would skip a minor version`})
	if text := a.run(0, "outdated"); strings.Contains(text, "--update") {
		t.Errorf("outdated advises the update:\n%s", text)
	}
	before := a.files()
	a.matches(a.run(0, "lock", "--update", "--json"), "skips a minor version")

	a.release("v1.35.7+rke2r1", "v1.35")
	a.release("v1.36.1+rke2r1", "v1.36")
	locked := filepath.Join(a.Dir, buildtest.LockFile)
	for series, warns := range map[string]bool{"v1.35": false, "v1.36": true} {
		a.Write(buildtest.LockFile, before[locked])
		a.SetProfile("rke2: {version: " + series + "}")
		if text := a.run(0, "lock", "--json"); strings.Contains(text, "skips a minor version") != warns {
			t.Errorf("for %s:\n%s", series, text)
		}
	}
}

func TestOutdatedOrdersReleasesOfRKE2(t *testing.T) {
	t.Parallel()
	for want, channels := range map[string]map[string]string{
		`current \S+ \S+ v1.34.3\+rke2r1$`:                          {"v1.34": "v1.34.3+rke2r1", "stable": "v1.33.9+rke2r1", "v1.35": "v1.35.0-rc1+rke2r1"},
		`outdated \S+ \S+ v1.34.3\+rke2r3 `:                         {"v1.34": "v1.34.3+rke2r3"},
		`outdated \S+ \S+ v1.34.10\+rke2r1 `:                        {"stable": "v1.34.10+rke2r1"},
		`outdated .*next minor version is v1.35.1`:                  {"stable": "v1.35.1+rke2r1"},
		`unchecked .*stable has v1.33.9.*lacks \S+/channels/v1.34;`: {"stable": "v1.33.9+rke2r1"},
		`unchecked v1.34.3\S+ v1.34.3\S+  cannot`:                   {},
		`current .*newer minor versions are not known`:              {"v1.34": "v1.34.3+rke2r1"},
	} {
		a := aging{buildtest.Empty(t), t}
		a.SetProfile("rke2: {version: 1.34.3}")
		for channel, tag := range channels {
			a.Must(a.Upstream.Channel(channel, tag))
		}
		a.wantItems(a.items(0), map[string]string{"RKE2": want})
	}
}

func TestOutdatedFindsCNIPluginsOnAMirrorOfReleaseFiles(t *testing.T) {
	t.Parallel()
	a := newAging(t, "rke2: {version: v1.34}\ncniPlugins: {version: 1.7.1}")
	a.wantItems(a.items(0, "--mirror", "*=file://"+a.Upstream.Dir), map[string]string{"CNI plugins": "current", "RKE2": "unpinned"})
	a.Must(os.Remove(a.Upstream.Path(rke2.LatestCNIPluginsURL)))
	a.wantItems(a.items(0), map[string]string{"CNI plugins": "unchecked .*the mirror lacks"})
	for _, version := range []string{"1.8.0", "1.9.1"} {
		a.Must(a.Upstream.CNIPlugins(version, rke2.AMD64, nil))
	}
	a.wantItems(a.items(0), map[string]string{"CNI plugins": "outdated 1.7.1 1.7.1 1.9.1"})
	a.Upstream.Add(faults.Fault{Kind: faults.Status, Code: http.StatusNotFound, Path: "containernetworking"})
	a.wantItems(a.items(0), map[string]string{"CNI plugins": "unchecked"})
}

func TestOutdatedSeesAChartThatWasReplacedOrWithdrawn(t *testing.T) {
	t.Parallel()
	a := newAging(t, agingProfile)
	a.run(0, "lock")
	a.Must(a.Upstream.Chart(agingRepo, upstream.AppChart("web", "1.0.0", "registry.test/other:v1")))
	a.wantItems(a.items(0), map[string]string{"fixed": "outdated 1.0.0 1.0.0 1.0.0 .*published again"})
	a.Must(os.Remove(a.Upstream.Path(agingRepo + "/index.yaml")))
	a.chart("2.0.0")
	a.wantItems(a.items(0), map[string]string{"fixed": "outdated 1.0.0  2.0.0 updating the lock would fail"})
}

func TestOutdatedShowsAUserOfAPreReleaseTheNextOne(t *testing.T) {
	t.Parallel()
	a := newAging(t, "rke2: {version: v1.34}\naddons: [{name: web, repo: "+agingRepo+", chart: web, version: 2.0.0-rc.1}]")
	a.chart("2.0.0-rc.1")
	a.wantItems(a.items(0), map[string]string{"web": "current 2.0.0-rc.1 2.0.0-rc.1 2.0.0-rc.1$"})
	a.chart("2.0.0-rc.2")
	a.wantItems(a.items(0), map[string]string{"web": "outdated 2.0.0-rc.1 2.0.0-rc.1 2.0.0-rc.2$"})
	a.chart("2.0.0")
	a.chart("3.0.0-alpha.1")
	a.wantItems(a.items(0), map[string]string{"web": "outdated 2.0.0-rc.1 2.0.0-rc.1 2.0.0$"})
}

func TestOutdatedStopsAskingARegistryThatIsDown(t *testing.T) {
	t.Parallel()
	var refs []string
	for i := range 40 {
		refs = append(refs, fmt.Sprintf("down.test/app:v%d", i))
	}
	a := newAging(t, "rke2: {version: v1.34}\nimages: {include: ["+strings.Join(refs, ", ")+", "+agingImage+"]}")
	a.Registry.Generate(images.Spec{})
	a.run(0, "lock")
	a.Registry.Reset()
	a.Registry.Add(faults.Fault{Kind: faults.Status, Code: http.StatusTooManyRequests, RetryAfter: "3600", Path: "down.test"})
	a.matches(a.run(4, "outdated"), "^40 unknown, 2 current$")
	if n := a.Registry.Requests("down.test"); n > 20 {
		t.Errorf("the registry had %d requests", n)
	}
}

func TestOutdatedAsksForTheImagesOfSitesAndForTagsBesideDigests(t *testing.T) {
	t.Parallel()
	a := newAging(t, "")
	const siteImage = "registry.test/site:v1"
	a.Registry.Publish(siteImage, images.Spec{})
	both := agingBase + "@" + string(a.Registry.Publish(agingBase, images.Spec{}))
	a.SetProfile("rke2: {version: v1.34}\nsites: [berlin.yaml]\nimages: {include: ['" + both + "']}\naddons: [{name: web, repo: " + agingRepo + ", chart: web}]")
	a.Write("berlin.yaml", "apiVersion: bundler/site/v1\nname: berlin\naddons: [{name: web, values: {image: '"+siteImage+"'}}]\n")
	a.matches(a.run(0, "lock"), `^sites +1 site in .*berlin`)
	a.Registry.Publish(siteImage, images.Spec{Layers: []string{"new"}})
	a.moveOn()
	a.wantItems(a.items(0), map[string]string{siteImage: "outdated", both: "outdated .*names a digest"})
}
