package secret_test

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestSecretSettingsAreRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle for each case")
	}
	t.Parallel()
	const login = "'http://me:" + word + "@proxy:3128'"
	config := func(text string) string { return "rke2: {version: 1.34.3, config: {" + text + "}}" }
	p := buildtest.New(t, smallest)
	for name, profile := range map[string]string{
		"rke2/config/token":                               config("token: " + word),
		"rke2/config/agent-token":                         config("agent-token+: " + word),
		"rke2/config/datastore-endpoint":                  config("datastore-endpoint: 'postgres://me:" + word + "@db/a'"),
		"rke2/config/etcd-s3-proxy":                       config("etcd-s3-proxy: " + login),
		"rke2/config/etcd-extra-env/RKE2_TOKEN":           config("etcd-extra-env: [A=b, RKE2_TOKEN=" + word + "]"),
		"rke2/config/kube-proxy-extra-env/https_proxy":    config("kube-proxy-extra-env: 'https_proxy=me:" + word + "@proxy'"),
		"rke2/config/kube-apiserver-extra-env/HTTP_PROXY": config("kube-apiserver-extra-env: ['HTTP_PROXY=" + login[1:] + "]"),
		"rke2/config/kubelet-arg/a-password":              config("kubelet-arg: [a-password=" + word + "]"),
		"rke2/registries/mirrors/_/endpoint":              "rke2: {version: 1.34.3, registries: {mirrors: {'*': {endpoint: [" + login + "]}}}}",
		"network/values/tls/key/private-key":              smallest + "network: {values: {tls: {key: " + quoted(key) + "}}}",
		"os/kernelArgs/RKE2_TOKEN":                        smallest + "os: {kernelArgs: [systemd.setenv=RKE2_TOKEN=" + word + "]}",
	} {
		t.Run(name, func(t *testing.T) { refused(t, p, profile, "secret/"+name) })
	}
}

func TestAWaivedLoginReachesTheRegistriesFile(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, smallest)
	built := refused(t, p, "rke2: {version: 1.34.3, registries: {configs: {r: {auth: {username: me, password: "+word+"}}}}}", "secret/rke2/registries/configs/r/auth")
	want := "configs:\n  \"r\":\n    auth:\n      \"password\": \"" + word + "\"\n      \"username\": \"me\"\n"
	if got := built.Extract(t, rke2.AMD64, rke2.Agent).Read(rke2.RegistriesFile); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestARecordedURLHoldsNoCredential(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle for each case")
	}
	t.Parallel()
	p := buildtest.New(t, smallest)
	keys := published(p, "a", "text")
	file := func(ending string) string {
		return smallest + "files: [{path: /a, " + strings.Replace(keys, "/a'", "/a"+ending+"'", 1) + "}]"
	}
	for _, start := range []string{
		"?auth=", "?jwt=", "?a=b&X-Amz-Signature=", "?sv=1&sig=", "?access_token=", "?apiKey=", "?key=", "?code=", "?%61uth=", "?a=b;Authorization=",
		"?AWSAccessKeyId=", "?hdnts=", "?auth_key=", "#access_token=", "?next=https%3A%2F%2Fa%3Ftoken%3D", "?t=eyJhbGciOiJ.eyJzdWIiOiI.",
	} {
		t.Run(start, func(t *testing.T) { refused(t, p, file(start+word), "secret/files/a/url") })
	}
	accepted(t, p, file("?ref=main&author=me&raw=true&sortkey=name&design=a&token="))
	refused(t, p, strings.Replace(file(""), "://", "://"+word+"@", 1), "secret/files/a/url")

	p.Must(p.Upstream.Chart(repo, chartWith("app")))
	p.Must(p.Upstream.File(repo+"/a.yaml", []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")))
	for name, source := range map[string]string{
		"repo":          "chart: app, repo: '" + repo + "?jwt=" + word + "'",
		"chart":         "chart: '" + repo + "/charts/app-1.0.0.tgz?jwt=" + word + "'",
		"manifests":     "manifests: ['" + repo + "/a.yaml?jwt=" + word + "']",
		"manifests/url": "manifests: [{url: '" + repo + "/a.yaml?jwt=" + word + "'}]",
	} {
		refused(t, p, smallest+"addons: [{name: a, "+source+"}]", "secret/addons/a/"+name)
	}
}

func TestWhatReachesNoBundleIsNotSearched(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, smallest)
	p.Must(p.Upstream.Chart(repo, chartWith("app")))
	const chart = "repo: '" + repo + "', chart: app, "
	accepted(t, p, smallest+"x-spare: "+quoted(key)+"\naddons:\n"+
		"- {name: a, enabled: false, chart: 'https://me:"+word+"@a/b.tgz'}\n"+
		"- {name: b, "+chart+"state: absent, values: {password: "+word+"}}\n"+
		"- {name: c, "+chart+"lookup: [{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {password: eA==, key: "+encoded(key)+"}}]}\n")
}
