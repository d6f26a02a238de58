package airgap

import (
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
)

// download is a kind of object that tells a controller to connect somewhere.
type download struct {
	controller, group string
	// kinds and fields are separated by spaces.
	kinds, fields string
	form          form
	// idle reports whether the object makes its controller download nothing. It may be nil.
	idle func(kube.Object) bool
}

// form says what a field holds.
type form int

const (
	// address is a URL, a Git remote, or a host.
	address form = iota
	// chartURL is a URL, or else the name of a chart in a repository that another field names.
	chartURL
	// reference names content in a registry, which the controller calls itself.
	reference
	// crossplanePackage is a reference that an ImageConfig may redirect.
	crossplanePackage
	// nodeImage is a reference that a node pulls at every start, so a mirror does serve it.
	nodeImage
	// diskImage is a map with a url in a registry. CDI calls the registry itself, unless pullMethod leaves it to the node.
	diskImage
	// gitHosting is a map of hosting services to their settings, in which api replaces the public address.
	gitHosting
	// grafanaCom is anything, and stands for grafana.com.
	grafanaCom
)

const (
	argoSources = "source.repoURL sources.repoURL sourceHydrator.drySource.repoURL"
	// argoGenerators has generators at each depth to which they can be nested.
	argoGenerators = "spec.generators spec.generators.matrix.generators spec.generators.merge.generators " +
		"spec.generators.matrix.generators.matrix.generators spec.generators.matrix.generators.merge.generators " +
		"spec.generators.merge.generators.matrix.generators spec.generators.merge.generators.merge.generators"
	argoTemplates = "list clusters git scmProvider pullRequest clusterDecisionResource plugin matrix merge"
	fleetHelm     = "spec.helm spec.targets.helm"
	volumeSources = "http.url s3.url gcs.url"
)

var downloads = []download{
	{"Flux", "source.toolkit.fluxcd.io", "GitRepository OCIRepository HelmRepository", "spec.url", address, fluxSuspended},
	{"Flux", "source.toolkit.fluxcd.io", "Bucket", "spec.endpoint", address, fluxSuspended},
	{"Flux", "image.toolkit.fluxcd.io", "ImageRepository", "spec.image", reference, fluxSuspended},

	{"Argo CD", "argoproj.io", "Application", within("spec", argoSources), address, nil},
	{"Argo CD", "argoproj.io", "ApplicationSet", within("spec.template.spec", argoSources), address, nil},
	{"Argo CD", "argoproj.io", "ApplicationSet", within(argoGenerators, "git.repoURL"), address, nil},
	{"Argo CD", "argoproj.io", "ApplicationSet", within(argoGenerators, "scmProvider pullRequest"), gitHosting, nil},
	{"Argo CD", "argoproj.io", "ApplicationSet", within("spec.generators", argoTemplates, "template.spec", argoSources), address, nil},

	{"Crossplane", "pkg.crossplane.io", "Provider Configuration Function", "spec.package", crossplanePackage, crossplaneIdle},

	// Fleet's paused only holds back the deployment, and the repository is still cloned.
	{"Fleet", "fleet.cattle.io", "GitRepo", "spec.repo", address, nil},
	{"Fleet", "fleet.cattle.io", "HelmOp HelmApp Bundle", within(fleetHelm, "repo"), address, holdsItsChart},
	{"Fleet", "fleet.cattle.io", "HelmOp HelmApp Bundle", within(fleetHelm, "chart"), chartURL, holdsItsChart},
	{"Fleet", "fleet.cattle.io", "ImageScan", "spec.image", reference, is(true, "spec", "suspend")},

	{"Rancher", "catalog.cattle.io", "ClusterRepo", "spec.url spec.gitRepo", address, is(false, "spec", "enabled")},
	{"system-upgrade-controller", "upgrade.cattle.io", "Plan", "spec.channel", address, hasVersion},
	{"cert-manager", "cert-manager.io", "Issuer ClusterIssuer", "spec.acme.server", address, nil},
	{"Longhorn", "longhorn.io", "BackingImage", "spec.sourceParameters.url", address, nil},

	{"CDI", "cdi.kubevirt.io", "DataVolume VolumeImportSource", within("spec.source", volumeSources), address, nil},
	{"CDI", "cdi.kubevirt.io", "DataVolume VolumeImportSource", "spec.source.registry", diskImage, nil},
	{"CDI", "cdi.kubevirt.io", "DataImportCron", within("spec.template.spec.source", volumeSources), address, nil},
	{"CDI", "cdi.kubevirt.io", "DataImportCron", "spec.template.spec.source.registry", diskImage, nil},
	{"CDI", "kubevirt.io", "VirtualMachine", within("spec.dataVolumeTemplates.spec.source", volumeSources), address, nil},
	{"CDI", "kubevirt.io", "VirtualMachine", "spec.dataVolumeTemplates.spec.source.registry", diskImage, nil},

	{"OLM", "operators.coreos.com", "CatalogSource", "spec.image", nodeImage, nil},
	{"OLM", "operators.coreos.com", "CatalogSource", "spec.address", address, nil},
	{"OLM", "olm.operatorframework.io", "ClusterCatalog", "spec.source.image.ref", reference, nil},

	{"Grafana's operator", "grafana.integreatly.org", "GrafanaDashboard", "spec.url", address, nil},
	{"Grafana's operator", "grafana.integreatly.org", "GrafanaDashboard", "spec.grafanaCom", grafanaCom, nil},
}

// publicHosting has the host that each of Argo CD's generators calls unless it names another.
var publicHosting = map[string]string{
	"github": "api.github.com", "gitlab": "gitlab.com", "bitbucket": "api.bitbucket.org", "awsCodeCommit": "amazonaws.com",
	"azureDevOps": "dev.azure.com", "azuredevops": "dev.azure.com", "gitea": "", "bitbucketServer": "",
}

// within returns every path that takes one choice from each step.
func within(first string, steps ...string) string {
	if len(steps) == 0 {
		return first
	}
	var paths []string
	for start := range strings.FieldsSeq(first) {
		for rest := range strings.FieldsSeq(within(steps[0], steps[1:]...)) {
			paths = append(paths, start+"."+rest)
		}
	}
	return strings.Join(paths, " ")
}

func is(value bool, path ...string) func(kube.Object) bool {
	return func(o kube.Object) bool { return o.Get(path...) == value }
}

// fluxSuspended ignores suspend on a HelmRepository of type oci, whose charts Flux pulls regardless.
func fluxSuspended(o kube.Object) bool {
	return o.Get("spec", "suspend") == true && o.Text("spec", "type") != "oci"
}

// crossplaneIdle reports whether the package is paused, or is only read from Crossplane's own cache.
func crossplaneIdle(o kube.Object) bool {
	return o.Text("metadata", "annotations", "crossplane.io/paused") == "true" || o.Text("spec", "packagePullPolicy") == "Never"
}

// holdsItsChart reports whether Fleet's command line has already put the chart into a Bundle.
func holdsItsChart(o kube.Object) bool {
	return o.Kind() == "Bundle" && o.Get("spec", "helmOpOptions") == nil &&
		(len(valuesAt(o.Fields, "spec.resources")) > 0 || o.Text("spec", "contentsId") != "")
}

func hasVersion(plan kube.Object) bool { return plan.Text("spec", "version") != "" }
