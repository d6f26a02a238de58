package airgap

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/format/kube"
)

// These variables of system-upgrade-controller apply to all its Jobs' containers. The policy defaults to IfNotPresent.
const (
	jobPolicy           = "SYSTEM_UPGRADE_JOB_IMAGE_PULL_POLICY"
	jobKubectl          = "SYSTEM_UPGRADE_JOB_KUBECTL_IMAGE"
	defaultKubectlImage = "docker.io/rancher/kubectl"
)

// upgradeJobs finds a system-upgrade-controller whose Jobs would ask a registry for images that the nodes have.
type upgradeJobs struct {
	site Site
	// stores has the ConfigMaps and Secrets, and read says which of them a container takes variables from.
	stores map[store]kube.Object
	read   map[store]bool
	// plansMirrored says that the site's registries serve the images of every Plan among the add-ons.
	plansMirrored bool
}

type store struct{ kind, namespace, name string }

func upgradeJobsOf(site Site, objects []kube.Object) upgradeJobs {
	u := upgradeJobs{site, map[store]kube.Object{}, map[store]bool{}, true}
	for _, object := range objects {
		switch object.Group() + "/" + object.Kind() {
		case "/ConfigMap", "/Secret":
			u.stores[store{object.Kind(), object.Namespace(), object.Name()}] = object
		case "upgrade.cattle.io/Plan":
			images := slices.Concat(textsAt(object.Fields, "spec.upgrade.image"), textsAt(object.Fields, "spec.prepare.image"))
			u.plansMirrored = u.plansMirrored && !slices.ContainsFunc(images, func(image string) bool { return !site.serves(image) })
		}
		for _, container := range containersOf(object) {
			for _, source := range slices.Concat(mapsAt(container.Fields, "envFrom"), mapsAt(container.Fields, "env.valueFrom")) {
				u.read[storeOf(source, object.Namespace())] = true
			}
		}
	}
	return u
}

func containersOf(object kube.Object) []kube.Object {
	return slices.Concat(mapsAt(object.Fields, "spec.template.spec.containers"), mapsAt(object.Fields, "spec.containers"))
}

// storeOf returns what an item of envFrom, or a valueFrom, refers to.
func storeOf(source kube.Object, namespace string) store {
	if name := cmp.Or(source.Text("secretRef", "name"), source.Text("secretKeyRef", "name")); name != "" {
		return store{"Secret", namespace, name}
	}
	return store{"ConfigMap", namespace, cmp.Or(source.Text("configMapRef", "name"), source.Text("configMapKeyRef", "name"))}
}

func (u upgradeJobs) check(object kube.Object) string {
	for _, container := range containersOf(object) {
		policy, setIn := u.variable(object, container, jobPolicy)
		kubectl, _ := u.variable(object, container, jobKubectl)
		if problem := u.judge(policy, kubectl, setIn); problem != "" {
			return problem
		}
	}
	if object.Kind() == "ConfigMap" && !u.read[store{"ConfigMap", object.Namespace(), object.Name()}] {
		// These are the settings of a controller that something else installs.
		return u.judge(entryOf(object, jobPolicy), entryOf(object, jobKubectl), object)
	}
	return ""
}

func (u upgradeJobs) judge(policy, kubectl string, setIn kube.Object) string {
	if policy != discover.PullAlways || u.plansMirrored && u.site.serves(cmp.Or(kubectl, defaultKubectlImage)) {
		return ""
	}
	how := "set it to IfNotPresent in the chart's values (systemUpgradeJobImagePullPolicy in Rancher's chart)"
	if setIn.Direct {
		how = "set it to IfNotPresent; if the manifest is not yours, " + manifest.PatchRemedy
	}
	return fmt.Sprintf("makes the Jobs of system-upgrade-controller ask a registry for images that the node has, so a drain or an upgrade would hang, "+
		"because %s sets %s to Always; mirror the Jobs' images in a site registry, or %s", setIn, jobPolicy, how)
}

// variable returns the value that a container gets, and the object that holds it. env overrides envFrom, and within
// each the last entry wins.
func (u upgradeJobs) variable(workload, container kube.Object, name string) (value string, setIn kube.Object) {
	for _, source := range mapsAt(container.Fields, "envFrom") {
		holder := u.stores[storeOf(source, workload.Namespace())]
		if key, ok := strings.CutPrefix(name, source.Text("prefix")); ok && entryOf(holder, key) != "" {
			value, setIn = entryOf(holder, key), holder
		}
	}
	for _, variable := range mapsAt(container.Fields, "env") {
		if variable.Text("name") != name {
			continue
		}
		value, setIn = variable.Text("value"), workload
		for _, source := range mapsAt(variable.Fields, "valueFrom") {
			setIn = u.stores[storeOf(source, workload.Namespace())]
			value = entryOf(setIn, cmp.Or(source.Text("configMapKeyRef", "key"), source.Text("secretKeyRef", "key")))
		}
	}
	return value, setIn
}

// entryOf returns a value of a ConfigMap or a Secret, or "".
func entryOf(holder kube.Object, key string) string {
	if holder.Kind() != "Secret" {
		return holder.Text("data", key)
	}
	decoded, _ := base64.StdEncoding.DecodeString(holder.Text("data", key))
	return cmp.Or(holder.Text("stringData", key), string(decoded))
}
