package chart

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/fetch"
)

func (b *bench) list(version, address, digest string) {
	check(b, b.site.File(repo+"/index.yaml", fmt.Appendf(nil, "entries: {app: [{version: %s, urls: [%q], digest: %q}]}", version, address, digest)))
}

func TestAnIndexThatListsAnotherVersionsDigestIsCaughtWithAWarmCache(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.publish("app", "1.0.0", "2.0.0")
	older, _ := b.pin(profile.Chart{Repo: repo, Name: "app", Version: "1.0.0"})
	b.list("2.0.0", "charts/app-2.0.0.tgz", older.Digest.Hex())
	b.refuses(profile.Chart{Repo: repo, Name: "app"}, failure.Verification, "index.yaml disagrees", "`chart: "+repo+"/charts/app-2.0.0.tgz`")

	// An archive may carry another version than its entry, as long as it has the listed digest.
	b.list("2.0.0", "charts/app-1.0.0.tgz", older.Digest.Hex())
	b.pin(profile.Chart{Repo: repo, Name: "app"})
}

func TestTheRemedyForAStaleIndexCanBeCopiedAndHoldsNoSecret(t *testing.T) {
	t.Parallel()
	b, host := newBench(t), serve(t, newRegistry())
	archive, stale := packed(sample("app", "1.0.0", "", nil)), strings.Repeat("c", 64)
	check(t, b.site.File(repo+"/a b.tgz", []byte(archive)))
	b.list("1.0.0", "a%20b.tgz?key=hunter2", stale)
	_, err := b.try(profile.Chart{Repo: repo, Name: "app"}, nil)
	refused(t, err, failure.Verification, "`chart: "+repo+"/a%20b.tgz` (with its query")
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a secret is in %v", err)
	}

	push(t, host+"/app:1.0.0", mediaTypeChart, archive)
	b.list("1.0.0", "oci://"+host+"/app", stale)
	b.refuses(profile.Chart{Repo: repo, Name: "app"}, failure.Verification, "index.yaml disagrees", "`chart: oci://"+host+"/app:1.0.0`")
}

func TestAnArchivesAddressGetsTheLoginOfTheRepositoryThatItLiesIn(t *testing.T) {
	b := newBench(t)
	b.publish("app", "1.0.0")
	b.newHost(fetch.Options{})
	private := "http://" + serve(t, guarded(b.site.Site)) + strings.TrimPrefix(repo, "https:/")
	t.Setenv("HELM_REPOSITORY_CONFIG", writeFile(t, "r.yaml", "repositories: [{url: '"+private+"/', username: me, password: word, pass_credentials_all: true}]").Host)
	b.pin(profile.Chart{URL: private + "/charts/app-1.0.0.tgz"})
	for _, address := range []string{private + "2/app.tgz", "https://other.test/app.tgz"} {
		if repositoryLogin("", address) != nil {
			t.Errorf("%s is sent the login", address)
		}
	}
}

func TestAnOCIChartBehindARedirectGetsHelmsLoginForTheSecondRegistry(t *testing.T) {
	b, backend := newBench(t), newRegistry()
	push(t, serve(t, backend)+"/charts/app:1.0.0", mediaTypeChart, packed(sample("app", "1.0.0", "", nil)))
	second := serve(t, guarded(backend))
	first := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the first registry is sent a login")
		}
		http.Redirect(w, r, "http://"+second+r.URL.RequestURI(), http.StatusFound)
	}))
	wanted := profile.Chart{Repo: "oci://" + first + "/charts", Name: "app"}
	b.refuses(wanted, failure.Network, "docker login "+second)
	login := fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, second, base64.StdEncoding.EncodeToString([]byte("me:word")))
	t.Setenv("HELM_REGISTRY_CONFIG", writeFile(t, "config.json", login).Host)
	if pinned, _ := b.pin(wanted); pinned.Version != "1.0.0" {
		t.Errorf("pinned %+v", pinned)
	}
}
