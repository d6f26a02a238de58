//go:build cluster

package cluster

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"testing"
)

// crd returns a CRD whose one version has this field, described by that many bytes which do not compress.
func crd(plural, field string, size int) string {
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{plural[0]}).Read(noise) // it never fails
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.example.com}, spec: {
  group: example.com, scope: Namespaced, names: {plural: %[1]s, kind: Of%[1]s},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {%[2]s: {type: string, description: "%[3]s"}}}}}]}}
`, plural, field, base64.StdEncoding.EncodeToString(noise))
}

// storeData puts a user's objects into the cluster, and returns a function that checks that they are still the same ones.
func (c *cluster) storeData() (checkData func(when string)) {
	c.t.Helper()
	c.writeFiles(map[string]string{"data.yaml": `{apiVersion: v1, kind: List, items: [
  {apiVersion: example.com/v1, kind: Ofwidgets, metadata: {name: mine}}, {apiVersion: example.com/v1, kind: Ofgadgets, metadata: {name: mine}},
  {apiVersion: v1, kind: ConfigMap, metadata: {name: mine, namespace: mine}}]}`})
	eventually(c.t, "the cluster takes the user's objects", func() error {
		_, err := c.nodes[0].try("kubectl", "apply", "-f", "/media/data.yaml")
		return err
	})
	uids := func() string {
		return c.kubectl("get", "-f", "/media/data.yaml", "-o", "jsonpath={..uid}{..deletionTimestamp}")
	}
	before := uids()
	return func(when string) { wantSame(c.t, "the user's objects, "+when, uids(), before) }
}

// The released bundler refused a large chart, and advised moving its CRDs to an add-on of manifests.
// This cluster has one CRD from such an add-on, and one that Helm made from the chart while that was small.
func TestAClusterThatTheReleasedVersionInstalled(t *testing.T) {
	t.Parallel()
	s := appSite{newCluster(t, "s1", "a1"), helm3Release}
	n := s.node("s1")
	s.publishWeb(appImage1, "1", 0)
	s.publishWeb(appImage2, "2", 0)
	const operator = "{name: operator, chart: ./operator}"
	chart := func(version string, crds ...string) map[string]string {
		files := map[string]string{
			"operator/Chart.yaml":            "apiVersion: v2\nname: operator\nversion: " + version,
			"operator/templates/config.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: operator}}",
			"crds.yaml":                      crd("gadgets", "old", 10) + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: mine}}",
		}
		for i, text := range crds {
			files[fmt.Sprintf("operator/crds/%d.yaml", i)] = text
		}
		return files
	}
	small := chart("1.0.0", crd("widgets", "old", 10))
	large := chart("2.0.0", crd("widgets", "new", 450_000), crd("gadgets", "new", 450_000))
	steady, moving := app("steady", "node: a1"), app("moving", "node: a1")

	s.use(releasedPrograms(t))
	s.install(s.bundleWith(small, steady, moving, operator, "{name: crds, manifests: [./crds.yaml]}"))
	s.awaitApp("steady", "1")
	s.awaitApp("moving", "1")
	checkData := s.storeData()
	pod := func() string {
		return s.kubectl("get", "pods", "-l", "app=steady", "-o", "jsonpath={..metadata.uid} {..containerID} {..restartCount}")
	}
	podBefore, installed := pod(), n.run("sh", "-c", "helm status steady -o json | grep -o 'first_deployed[^,]*'")
	s.use(currentPrograms(t))

	t.Log("its first upgrade fails, and goes back to the generation that the released version made")
	allow := s.refuseIngresses()
	broken := s.bundleWith(small, steady, app("moving", "node: a1, host: a.example.com, image: "+appImage2), operator, "{name: crds, manifests: [./crds.yaml]}")
	s.node("a1").apply(broken, "--stage")
	n.apply(broken)
	n.await("moving", "helm", "list", "--failed", "--short")
	n.run("bundler-node", "rollback")
	s.awaitOldRelease("moving")
	allow()

	t.Log("it takes a later RKE2, and a chart whose CRDs must be lifted out")
	s.release = retryRelease
	s.install(s.bundleWith(large, steady, moving, operator, "{name: crds, state: absent}"))
	checkData("once their CRDs have moved")
	for _, name := range []string{"widgets", "gadgets"} {
		wantSame(t, "the new field of "+name, s.field("crd/"+name+".example.com", ".spec.versions[0].schema.openAPIV3Schema.properties.new.type"), "string")
	}
	wantSame(t, "the pod", pod(), podBefore)
	wantSame(t, "the release", n.run("sh", "-c", "helm status steady -o json | grep -o 'first_deployed[^,]*'"), installed)
	s.awaitApp("steady", "1")
	for _, each := range s.nodes {
		wantTexts(t, each.status(), "drift none")
	}

	t.Log("uninstalling that chart leaves the user's objects too")
	n.apply(s.bundle(steady, moving, "{name: operator, state: absent}"))
	n.awaitHealth()
	wantSame(t, "the chart's object", s.field("configmap/operator", ".metadata.name"), "")
	checkData("once the chart is uninstalled")
}
