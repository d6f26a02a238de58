package chart

import (
	"reflect"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/profile"
)

// publishBoth returns an HTTP repository and a registry, which each have these versions of the chart app.
func (b *bench) publishBoth(versions ...string) []string {
	host := serve(b.T, newRegistry())
	b.publish("app", versions...)
	for _, version := range versions {
		push(b.T, host+"/c/app:"+strings.ReplaceAll(version, "+", "_"), mediaTypeChart, packed(sample("app", version, "", nil)))
	}
	return []string{repo, "oci://" + host + "/c"}
}

func TestARangePinsItsNewestVersion(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	for _, from := range b.publishBoth("1.2.3", "1.2.10", "1.9.0", "1.10.0-rc.1", "2.0.0+up0.9.0", "2.0.0+up0.10.0", "v3.1.0", "4.0.0-rc.1") {
		for asked, want := range map[string]string{
			"^1.2": "1.9.0", "~1.2.3": "1.2.10", "1.x": "1.9.0", ">=1.2 <1.3": "1.2.10", "^1.2.0-0": "1.10.0-rc.1",
			"~1.2 || ^2": "2.0.0+up0.10.0", "2.0.0+up0.9.0": "2.0.0+up0.9.0", "^3": "v3.1.0", "1.2.3": "1.2.3",
		} {
			wanted := profile.Chart{Repo: from, Name: "app", Version: asked}
			if pinned, _ := b.pin(wanted); pinned.Version != want || pinned.Requested != "" {
				t.Errorf("%s from %s pins %+v, want %s", asked, from, pinned, want)
			}
			if offer := Survey(t.Context(), b.src, &wanted, nil); offer.Allowed != want || offer.Newest != "v3.1.0" || offer.Err != nil {
				t.Errorf("%s from %s is offered %+v, want %s", asked, from, offer, want)
			}
		}
		b.refuses(profile.Chart{Repo: from, Name: "app", Version: "^5"}, failure.Input, "no version ^5; choose one of: 4.0.0-rc.1, v3.1.0, 2.0.0+up0.10.0")
		b.refuses(profile.Chart{Repo: from, Name: "app", Version: "^4"}, failure.Input, "takes a pre-release only if")
		b.refuses(profile.Chart{Repo: from, Name: "app", Version: "1.2"}, failure.Input, "write 1.2.x")
	}
}

func TestAChartThatIsPublishedAsAWildcardIsTaken(t *testing.T) {
	t.Parallel()
	b, host := newBench(t), serve(t, newRegistry())
	push(t, host+"/c/app:1.x", mediaTypeChart, packed(sample("app", "1.0.0", "", nil)))
	push(t, host+"/c/app:1.5.0", mediaTypeChart, packed(sample("app", "1.5.0", "", nil)))
	wanted := profile.Chart{Repo: "oci://" + host + "/c", Name: "app", Version: "1.x"}
	pinned, _ := b.pin(wanted)
	if _, err := b.locked(wanted, pinned); err != nil || pinned.Version != "1.x" {
		t.Errorf("pinned %+v, %v", pinned, err)
	}
}

func TestAPinStaysForAsLongAsTheRangeHoldsIt(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	asking := func(version string) profile.Chart { return profile.Chart{Repo: repo, Name: "app", Version: version} }
	b.publish("app", "1.2.0")
	pinned, _ := b.pin(asking("^1.2"))
	b.publish("app", "1.3.0", "2.0.0")
	b.site.Reset()
	for _, version := range []string{"^1.2", "1.x", ">=1", "1.2.0", ""} {
		if kept, err := b.locked(asking(version), pinned); err != nil || !reflect.DeepEqual(kept, pinned) {
			t.Errorf("%q gives %+v, %v", version, kept, err)
		}
	}
	_, err := b.locked(asking("^1.3"), pinned)
	refused(t, err, errLocked, "^1.3")
	if n := b.site.Requests("/"); n > 0 {
		t.Errorf("made %d requests", n)
	}
	if again, err := b.try(asking("^1.3"), &pinned); err != nil || again.Version != "1.3.0" {
		t.Errorf("got %+v, %v", again, err)
	}
}

func TestARangeIsCheckedAgainstALocalChartOrAURL(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.publish("app", "1.2.0")
	content := sample("app", "1.2.0", "", nil)
	for _, wanted := range []profile.Chart{
		{URL: repo + "/charts/app-1.2.0.tgz"}, {Local: writeFile(t, "app.tgz", packed(content))}, {Local: writeFolder(t, t.TempDir(), content)},
	} {
		wanted.Version = "^1.1"
		pinned, _ := b.pin(wanted)
		wanted.Version = "^1.3"
		_, err := b.locked(wanted, pinned)
		refused(t, err, failure.Input, "its version is 1.2.0, not ^1.3")
	}
}
