package addon_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
)

func operatorDeployment(metadata, image string) string {
	return "apiVersion: apps/v1\nkind: Deployment\nmetadata: {" + metadata + "}\nspec:\n  selector: {matchLabels: {app: op}}\n" +
		"  template:\n    metadata: {labels: {app: op}}\n    spec: {containers: [{name: op, image: '" + image + "'}]}\n"
}

// customResource returns an object named main, after its definition.
func customResource(group, kind, spec string) string {
	crd := strings.NewReplacer("example.com", group, "Widget", kind, "widgets", strings.ToLower(kind)+"s").Replace(widgetCRD)
	return crd + "---\napiVersion: " + group + "/v1\nkind: " + kind + "\nmetadata: {name: main}\nspec: " + spec + "\n"
}

func TestAnOperatorsComponentsAreBundledForAnObjectOfAnotherAddon(t *testing.T) {
	t.Parallel()
	var all []string
	for _, name := range []string{"api", "controller", "exportserver", "handler", "launcher", "operator"} {
		all = append(all, "reg.test/virt-"+name+":v1.6.2")
	}
	p := project(t, all...)
	p.Write("operator.yaml", operatorDeployment("name: op", "reg.test/virt-operator:v1.6.2"))
	p.Write("virt.yaml", customResource("kubevirt.io", "KubeVirt", "{}"))
	p.SetProfile(release + "addons: [{name: op, manifests: [operator.yaml]}, {name: virt, manifests: [virt.yaml]}]")
	wantImages(t, p.MustBuild(), all...)
	warnings := slices.DeleteFunc(slices.Clone(p.Warnings), func(text string) bool { return !strings.Contains(text, "KubeVirt/main") })
	if len(warnings) != 1 || !strings.Contains(warnings[0], "optional images") || strings.Count(warnings[0], ":v1.6.2") != 5 {
		t.Errorf("warnings %q, want one for the five optional images that are absent", warnings)
	}

	p.Write("virt.yaml", customResource("kubevirt.io", "KubeVirt", "{configuration: {developerConfiguration: {featureGates: [VMExport]}}}"))
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, registry.ErrNotFound, "reg.test/virt-exportproxy:v1.6.2", "KubeVirt/main")
}

func TestEveryRemedyForAnUnknownImageWorks(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	const image, addons = "quay.io/prometheus/prometheus:v3.1.0", "addons: [{name: mon, manifests: [mon.yaml]}]\n"
	p := project(t, image)
	p.Write("mon.yaml", customResource("monitoring.coreos.com", "Prometheus", "{}"))
	p.Write("list.txt", image+"\n")
	p.Must(p.Upstream.File("https://example.com/list.txt", []byte(image+"\n")))
	wantFinding(t, p, release+addons, "operator-images/mon/Prometheus/main")
	for _, text := range []string{
		release + addons + "images: {include: [" + image + "]}",
		release + addons + "images: {lists: [list.txt]}",
		release + addons + "images: {lists: ['https://example.com/list.txt']}",
		release + addons + "images: {exclude: [quay.io/prometheus/prometheus]}",
		"rke2: {version: " + tag + ", registries: {mirrors: {quay.io: {endpoint: site.test}}}}\n" + addons,
	} {
		p.SetProfile(text)
		p.MustBuild()
	}
	if warnings := strings.Join(p.Warnings, "\n"); strings.Contains(warnings, "matches no image") {
		t.Errorf("the exclusion is reported as unused: %s", warnings)
	}
	p.Write("mon.yaml", customResource("monitoring.coreos.com", "Prometheus", "{version: v3.1.0}"))
	p.SetProfile(release + addons)
	wantImages(t, p.MustBuild(), image)

	p.Write("mon.yaml", customResource("monitoring.coreos.com", "Prometheus", "{version: v3.1.0, imagePullPolicy: Always}"))
	wantFinding(t, p, release+addons, "pull-policy/mon/Prometheus/main")
}

func TestAnOperatorInAnAbsentAddonOrATestHookDoesNotCount(t *testing.T) {
	t.Parallel()
	p := project(t)
	p.Write("old.yaml", operatorDeployment("name: op", "ghcr.io/cloudnative-pg/cloudnative-pg:1.27.0"))
	writeChart(p, "hook", operatorDeployment("name: hook, annotations: {helm.sh/hook: test}", "ghcr.io/cloudnative-pg/cloudnative-pg:1.27.0"))
	p.Write("db.yaml", customResource("postgresql.cnpg.io", "Cluster", "{}"))
	p.SetProfile(release + `addons:
  - {name: old, manifests: [old.yaml], state: absent}
  - {name: hook, chart: ./hook}
  - {name: db, manifests: [db.yaml]}`)
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "waive: operator-images/db/Cluster/main", "finds in no add-on")
}

func TestWaivingTheGPUDriversHeadersHidesNoMissingImage(t *testing.T) {
	t.Parallel()
	const driver, finding = "reg.test/driver:580-ubuntu24.04", "operator-images/gpu/ClusterPolicy/main"
	const text = release + "addons: [{name: gpu, manifests: [gpu.yaml]}]\nwaive: [" + finding + "/kernel-headers]\n"
	p := project(t, driver)
	p.Write("gpu.yaml", customResource("nvidia.com", "ClusterPolicy", "{driver: {repository: reg.test, image: driver, version: '580'}}"))
	p.SetProfile(text)
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "reg.test/driver:580-*", "waive: "+finding)
	p.SetProfile(text + "images: {include: [" + driver + "]}")
	wantImages(t, p.MustBuild(), driver)
}

func TestALockedBuildDoesWithoutAnOptionalImageThatTheLockLacks(t *testing.T) {
	t.Parallel()
	const manager, tool = "reg.test/longhornio/longhorn-manager:v1.9.1", "reg.test/longhornio/longhorn-cli:v1.9.1"
	const addons = release + "addons: [{name: op, manifests: [operator.yaml]}]\n"
	p := project(t, manager, tool)
	p.Write("operator.yaml", operatorDeployment("name: op", manager))
	p.SetProfile(addons + "images: {exclude: [" + tool + "]}")
	wantImages(t, p.MustBuild(), manager)

	p.SetProfile(addons)
	locked := buildtest.Options{Locked: true}
	wantImages(t, ocitest.Must(p.Build(locked)), manager)
	wantImages(t, p.MustBuild(), tool, manager)
	wantImages(t, ocitest.Must(p.Build(locked)), tool, manager)
}
