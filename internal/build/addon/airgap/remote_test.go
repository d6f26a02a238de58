package airgap_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/build/addon/airgap"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
)

// wantMessage checks that the only finding of this check has the text, or that there is none if want is "".
func wantMessage(t *testing.T, check, manifest, want string) {
	t.Helper()
	app := airgap.Addon{Name: "app"}
	for _, o := range ocitest.Must(kube.Parse("in.yaml", []byte(manifest))) {
		app.Possible = append(app.Possible, o.InNamespace("apps"))
	}
	got := airgap.Check([]airgap.Addon{app}, airgap.Site{
		Serves: func(ref string) bool { return strings.HasPrefix(ref, "mirrored.test/") },
		Hosts:  []string{"https://Registry.site.test:5000/v2"}, Networks: []netip.Prefix{netip.MustParsePrefix("192.0.2.10/24")}, Domain: "edge.test",
	})
	if want == "" && len(got) == 0 {
		return
	}
	if len(got) != 1 || want == "" || !strings.HasPrefix(got[0].Name, check+"/app/") || !strings.Contains(got[0].Message, want) || strings.Contains(got[0].Message, "hunter2") {
		t.Errorf("%s gives %q, want %q", manifest, got, want)
	}
}

func TestOnlyAHostOutsideTheSiteIsAFinding(t *testing.T) {
	t.Parallel()
	others := "---\n" + object("v1", "Service", "") + "---\n" + object("networking.k8s.io/v1", "Ingress", "spec: {rules: [{host: git.shop.test}]}")
	for address, want := range map[string]string{
		"https://me:hunter2@Git.test/a?token=hunter2": "to git.test,", "git@git.test:a/b.git": "to git.test,", "ssh://git@git.test:22/a": "to git.test,",
		"https://me:hunter2/x@git.test/a": "cannot tell", "https://${HOST}/a": "cannot tell", "https://git.test?a=hunter2": "to git.test,",
		"oci://mirrored.test/a": "mirrors do not apply", "http://198.51.100.7/a": "198.51.100.7", "http://[2001:db8::1]:80/a": "2001:db8::1",
		"https://git.local.test/a": "git.local.test", "http://x.other/a": "x.other",

		"http://gitea:3000/a": "", "http://x.apps/a": "", "http://a.b.svc/a": "", "http://a.b.svc.cluster.local./a": "", "http://a.b.svc.edge.test": "",
		"git@git.internal:a": "", "http://10.0.0.1/a": "", "http://[fd00::1]:80": "", "http://192.0.2.77": "", "oci://registry.site.test/a": "",
		"https://git.shop.test/a": "", "file:///srv/a": "",
	} {
		wantMessage(t, "remote-source", object("source.toolkit.fluxcd.io/v1", "GitRepository", "spec: {url: '"+address+"'}")+others, want)
	}
}

func TestEachControllersDownloadsAreKnown(t *testing.T) {
	t.Parallel()
	const (
		flux, argo, crossplane, fleet = "source.toolkit.fluxcd.io/v1", "argoproj.io/v1alpha1", "pkg.crossplane.io/v1", "fleet.cattle.io/v1alpha1"
		far, near                     = "'https://far.test/a'", "'http://10.0.0.1/a'"
		generated                     = "template: {spec: {source: {repoURL: '{{ .url }}'}}}, "
	)
	rewrite := "---\n" + object(crossplane, "ImageConfig", "spec: {matchImages: [{prefix: far.test/a}], rewriteImage: {prefix: registry.site.test/a}}")
	for _, c := range []struct{ api, kind, spec, others, want string }{
		{flux, "HelmRepository", "url: " + far, "", "spec.url"},
		{flux, "HelmRepository", "suspend: true, url: " + far, "", ""},
		{flux, "HelmRepository", "suspend: true, type: oci, url: 'oci://far.test/a'", "", "far.test"},
		{flux, "Bucket", "endpoint: 'far.test:9000'", "", "far.test"},
		{"image.toolkit.fluxcd.io/v1", "ImageRepository", "image: library/nginx", "", "docker.io"},
		{"other.test/v1", "GitRepository", "url: " + far, "", ""},
		{argo, "Application", "sources: [{repoURL: " + near + "}, {repoURL: far.test/charts}]", "", "spec.sources.repoURL"},
		{argo, "Application", "source: {repoURL: " + near + "}, destination: {server: " + far + "}", "", ""},
		{argo, "ApplicationSet", "generators: [{matrix: {generators: [{git: {repoURL: " + far + "}}]}}]", "", "far.test"},
		{argo, "ApplicationSet", "generators: [{pullRequest: {github: {repo: a}}}]", "", "api.github.com"},
		{argo, "ApplicationSet", generated + "generators: [{scmProvider: {gitea: {api: " + near + "}}}]", "", ""},
		{argo, "ApplicationSet", generated + "generators: [{list: {elements: [{url: " + near + "}]}}]", "", ""},
		{argo, "ApplicationSet", generated + "generators: [{list: {elements: [{url: " + far + "}]}}]", "", "far.test"},
		{argo, "ApplicationSet", generated + "generators: [{clusters: {}}]", "", "cannot tell"},
		{crossplane, "Function", "package: 'mirrored.test/a:1'", "", "mirrored.test"},
		{crossplane, "Provider", "package: 'vendor/a:1'", "", "cannot tell"},
		{crossplane, "Provider", "package: 'far.test/a/b:1'", rewrite, ""},
		{crossplane, "Provider", "package: 'far.test/b:1'", rewrite, "far.test"},
		{crossplane, "Provider", "package: cached, packagePullPolicy: Never", "", ""},
		{"apps/v1", "Deployment", "template: {spec: {initContainers: [{args: [core, init, --provider, 'far.test/a:1']}]}}", "", "Crossplane"},
		{fleet, "GitRepo", "paused: true, repo: " + far, "", "Fleet"},
		{fleet, "HelmOp", "helm: {chart: 'oci://far.test/a'}", "", "far.test"},
		{fleet, "HelmOp", "helm: {chart: a.b, repo: " + near + "}", "", ""},
		{fleet, "Bundle", "helm: {repo: " + far + "}", "", "far.test"},
		{fleet, "Bundle", "resources: [{name: a}], helm: {repo: " + far + "}", "", ""},
		{"catalog.cattle.io/v1", "ClusterRepo", "gitRepo: " + far, "", "Rancher"},
		{"upgrade.cattle.io/v1", "Plan", "channel: " + far, "", "spec.channel"},
		{"upgrade.cattle.io/v1", "Plan", "version: v1, channel: " + far, "", ""},
		{"cert-manager.io/v1", "ClusterIssuer", "acme: {server: " + far + "}", "", "cert-manager"},
		{"longhorn.io/v1beta2", "BackingImage", "sourceParameters: {url: " + far + "}", "", "Longhorn"},
		{"kubevirt.io/v1", "VirtualMachine", "dataVolumeTemplates: [{spec: {source: {http: {url: " + far + "}}}}]", "", "CDI"},
		{"cdi.kubevirt.io/v1beta1", "DataVolume", "source: {registry: {url: 'docker://mirrored.test/a'}}", "", "CDI"},
		{"cdi.kubevirt.io/v1beta1", "DataVolume", "source: {registry: {url: 'docker://mirrored.test/a', pullMethod: node}}", "", ""},
		{"operators.coreos.com/v1alpha1", "CatalogSource", "image: 'far.test/a:1'", "", "catalog"},
		{"operators.coreos.com/v1alpha1", "CatalogSource", "image: 'mirrored.test/a:1'", "", ""},
		{"grafana.integreatly.org/v1beta1", "GrafanaDashboard", "grafanaCom: {id: 1}", "", "grafana.com"},
	} {
		wantMessage(t, "remote-source", object(c.api, c.kind, "spec: {"+c.spec+"}")+c.others, c.want)
	}
}

func TestUpgradeJobsMustNotAlwaysPull(t *testing.T) {
	t.Parallel()
	const policy, kubectl = "SYSTEM_UPGRADE_JOB_IMAGE_PULL_POLICY", "SYSTEM_UPGRADE_JOB_KUBECTL_IMAGE"
	controller := func(container string) string {
		return object("apps/v1", "Deployment", "spec: {template: {spec: {containers: [{"+container+"}]}}}") + "---\n"
	}
	settings := func(data string) string { return object("v1", "ConfigMap", "data: {"+data+"}") + "---\n" }
	const fromSettings = "envFrom: [{configMapRef: {name: x}}]"
	mirrored := controller(fromSettings) + settings(policy+": Always, "+kubectl+": mirrored.test/kubectl")
	for _, c := range [][2]string{
		{controller("env: [{name: " + policy + ", value: Always}]"), "because Deployment/x sets"},
		{controller(fromSettings) + settings(policy+": Always"), "because ConfigMap/x sets"},
		{controller("envFrom: [{prefix: SYSTEM_UPGRADE_, configMapRef: {name: x}}]") + settings("JOB_IMAGE_PULL_POLICY: Always"), "ConfigMap/x sets"},
		{controller("env: [{name: "+policy+", valueFrom: {secretKeyRef: {name: x, key: a}}}]") + object("v1", "Secret", "data: {a: QWx3YXlz}"), "Secret/x sets"},
		{settings(policy + ": Always"), "ConfigMap/x sets"},
		{mirrored + object("upgrade.cattle.io/v1", "Plan", "spec: {upgrade: {image: far.test/a}}"), "IfNotPresent"},
		{mirrored, ""},
		{controller(fromSettings) + settings("a: Always"), ""},
		{controller(fromSettings+", env: [{name: "+policy+", value: IfNotPresent}]") + settings(policy+": Always"), ""},
	} {
		wantMessage(t, "job-pull-policy", c[0], c[1])
	}
}
