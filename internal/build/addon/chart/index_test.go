package chart

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/realdata"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/fetch"
)

func TestAnIndexGivesTheVersionAskedFor(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.src.Indexes = &Indexes{}
	b.publish("app", "1.0.0", "v1.0.0", "v1.9.0", "303.0.1+up0.19.0", "303.0.1+up0.18.0", "304.0.0-rc1", "99.0.0")
	for asked, want := range map[string]string{
		"1.0.0": "1.0.0", "v1.0.0": "v1.0.0", "1.9.0": "v1.9.0", "v99.0.0": "99.0.0",
		"303.0.1+up0.18.0": "303.0.1+up0.18.0", "304.0.0-rc1": "304.0.0-rc1", "": "303.0.1+up0.19.0",
	} {
		wanted := profile.Chart{Repo: repo, Name: "app", Version: asked}
		pinned, c := b.pin(wanted)
		if pinned.Version != want || pinned.URL != repo+"/charts/app-"+want+".tgz" {
			t.Errorf("%q pins %+v", asked, pinned)
		}
		contains(t, rendered(t, c, release(nil)), "app@"+want+"\n")
		_, err := b.locked(wanted, pinned)
		check(t, err)
	}
	b.refuses(profile.Chart{Repo: repo, Name: "app", Version: "303.0.1"}, failure.Input, "no version 303.0.1;", "304.0.0-rc1, 303.0.1+up0.19.0")
	b.refuses(profile.Chart{Repo: repo, Name: "ap"}, failure.Input, "no chart ap;", "one of: app")
	if n := b.site.Requests("index.yaml"); n != 1 {
		t.Errorf("the index was downloaded %d times", n)
	}
}

func TestAPinHoldsWhileTheProfileAsksForTheSame(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.publish("app", "1.0.0")
	wanted := profile.Chart{Repo: repo, Name: "app"}
	pinned, _ := b.pin(wanted)
	b.publish("app", "2.0.0")
	b.site.Reset()
	if again, err := b.locked(wanted, pinned); err != nil || !reflect.DeepEqual(again, pinned) || b.site.Requests("") != 0 {
		t.Fatalf("got %+v, %v after %d requests", again, err, b.site.Requests(""))
	}
	_, err := b.locked(profile.Chart{Repo: repo, Name: "app", Version: "2.0.0"}, pinned)
	refused(t, err, errLocked)

	options := fetch.Options{Mirrors: []fetch.Mirror{must(fetch.ParseMirror(b.site.Mirror()))}}
	b.newHost(options)
	if _, err := b.locked(wanted, pinned); err != nil || b.site.Requests("") != 1 {
		t.Fatalf("an empty cache gives %v after %d requests", err, b.site.Requests(""))
	}
	b.newHost(options)
	check(t, b.site.Chart(repo, sample("app", "1.0.0", "description: replaced\n", nil)))
	_, err = b.locked(wanted, pinned)
	refused(t, err, failure.Verification)
}

func TestIndexesAsServersWriteThem(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	for _, address := range []string{repo + "/a.tgz", "https://charts.test/a.tgz", "https://other.test/a.tgz"} {
		check(t, b.site.File(address, []byte(packed(sample("app", "1.10.0", "", nil)))))
	}
	for text, want := range map[string]string{
		"\ufeffentries:\r\n  no: 3\r\n  app:\r\n  - null\r\n  - junk\r\n  - {version: 9.0.0}\r\n  - {version: 1.10, urls: [a.tgz]}\r\n": repo + "/a.tgz",
		`{"entries": {"app": [null, 7, {"version": "1.10", "description": "\ud83d\ude00", "urls": ["..\/a.tgz"]}]}}`:                    "https://charts.test/a.tgz",
		"entries: {app: [{version: '1.10', urls: ['https://other.test/a.tgz']}]}":                                                       "https://other.test/a.tgz",
	} {
		check(t, b.site.File(repo+"/index.yaml", []byte(text)))
		if pinned, _ := b.pin(profile.Chart{Repo: repo, Name: "app"}); pinned.URL != want || pinned.Version != "1.10" {
			t.Errorf("%q pins %+v", text, pinned)
		}
	}
	local := writeFile(t, "a.tgz", packed(sample("app", "1.0.0", "", nil)))
	const listing = "entries: {app: [{version: 1.0.0, %s}]}"
	for text, kind := range map[string]error{
		"<html>Sign in</html>":                                                  failure.Input,
		fmt.Sprintf(listing, "urls: ['file://"+local.Host+"']"):                 failure.Verification,
		fmt.Sprintf(listing, "urls: [a.tgz], digest: "+strings.Repeat("a", 64)): failure.Verification,
	} {
		check(t, b.site.File(repo+"/index.yaml", []byte(text)))
		b.refuses(profile.Chart{Repo: repo, Name: "app"}, kind)
	}
	check(t, os.Truncate(b.site.Path(repo+"/index.yaml"), maxIndex+1))
	if _, err := b.try(profile.Chart{Repo: repo, Name: "app"}, nil); err == nil || !strings.Contains(err.Error(), "limit of 512") {
		t.Errorf("an index over the limit gives %v", err)
	}
}

func TestAnArchiveIsPinnedByAddressOrPath(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	archive := packed(sample("app", "1.0.0+x", "", nil))
	check(t, b.site.File(repo+"/a.tgz", []byte(archive)))
	for _, wanted := range []profile.Chart{{URL: repo + "/a.tgz"}, {Local: writeFile(t, "a.tgz", archive)}} {
		pinned, c := b.pin(wanted)
		if pinned.Name != "app" || pinned.Version != "1.0.0+x" || string(must(c.Inline())) != archive {
			t.Errorf("pinned %+v", pinned)
		}
		_, err := b.locked(wanted, pinned)
		check(t, err)
		_, err = b.locked(profile.Chart{Local: writeFile(t, "a.tgz", packed(sample("app", "1.0.1", "", nil)))}, pinned)
		refused(t, err, errLocked)
		wanted.Version = "2.0.0"
		b.refuses(wanted, failure.Input, "1.0.0+x, not 2.0.0")
	}
	b.refuses(profile.Chart{Local: writeFile(t, "a.tgz", "kind: Pod")}, failure.Input, "a.tgz", "not a chart archive")
}

func TestHelmsSavedLoginGoesOnlyToItsRepository(t *testing.T) {
	b := newBench(t)
	b.publish("app", "1.0.0")
	server := httptest.NewServer(guarded(b.site.Site))
	defer server.Close()
	b.newHost(fetch.Options{})
	private := server.URL + "/charts.test/stable"
	wanted := profile.Chart{Repo: private, Name: "app"}
	b.refuses(wanted, failure.Network, "401")
	t.Setenv("HELM_REPOSITORY_CONFIG", writeFile(t, "r.yaml", "repositories: [{url: '"+private+"/', username: me, password: word}]").Host)
	b.pin(wanted)
	if login := repositoryLogin(private, "https://other.test/a.tgz"); login != nil {
		t.Error("another host is told the password")
	}
	t.Setenv("HELM_REPOSITORY_CONFIG", writeFile(t, "r.yaml", "repositories: [{url: '"+private+"', username: me}]"+strings.Repeat("\n", maxLogins)).Host)
	if login := repositoryLogin(private, private); login != nil {
		t.Error("a file past the limit was read")
	}
}

func guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "word" {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func TestTheRealTurtlesChartsResolveAndRender(t *testing.T) {
	if testing.Short() {
		t.Skip("packs large charts")
	}
	t.Parallel()
	dir := realdata.Path(t, "helm/suse-edge")
	b := newBench(t)
	b.newHost(fetch.Options{Offline: true, Mirrors: []fetch.Mirror{{From: repo, To: "file://" + dir}}})
	for wanted, want := range map[[2]string]string{
		{"rancher-turtles", "0.8.1+up0.19.0"}:         "registry.rancher.com/rancher/rancher/turtles:v0.19.0",
		{"rancher-turtles-airgap-resources", "0.8.1"}: "provider-components: core",
	} {
		_, c := b.pin(profile.Chart{Repo: repo, Name: wanted[0], Version: wanted[1]})
		contains(t, rendered(t, c, release(nil)), want)
		check(t, c.CheckRelease(release(nil), must(c.Render(release(nil)))))
		_, err := c.Inline()
		check(t, err)
	}
	if b.warnings != "" {
		t.Error(b.warnings)
	}
}

func TestProvenanceIsCheckedAgainstTheKeyring(t *testing.T) {
	t.Parallel()
	const name = "signtest-0.1.0.tgz"
	archive, statement := realdata.Read(t, "helm/signtest/"+name), realdata.Read(t, "helm/signtest/"+name+".prov")
	keyring := &profile.Path{Host: realdata.Path(t, "helm/signtest/helm-test-key.pub"), Name: "key.pub"}
	b := newBench(t)
	check(t, b.site.File(repo+"/"+name, archive))
	check(t, b.site.File(repo+"/"+name+".prov", statement))
	b.pin(profile.Chart{URL: repo + "/" + name, Keyring: keyring})
	b.pin(profile.Chart{Local: &profile.Path{Host: realdata.Path(t, "helm/signtest/"+name), Name: name}, Keyring: keyring})
	check(t, b.site.File(repo+"/"+name, []byte(packed(sample("signtest", "0.1.0", "", nil)))))
	b.refuses(profile.Chart{URL: repo + "/" + name, Keyring: keyring}, failure.Verification, "key.pub")
}
