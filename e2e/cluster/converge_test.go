//go:build cluster

package cluster

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// deadWebhook checks Ingresses as an ingress controller's does, and has no pod behind it.
const deadWebhook = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: dead}, webhooks: [{
  name: dead.example.com, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 1, clientConfig: {service: {namespace: default, name: dead}},
  rules: [{apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses], operations: [CREATE, UPDATE]}]}]}`

// refuseIngresses has the cluster fail every change to an Ingress, until the returned function is called or the test ends.
func (c *cluster) refuseIngresses() (allow func()) {
	c.t.Helper()
	c.writeFiles(map[string]string{"webhook.yaml": deadWebhook})
	c.kubectl("apply", "-f", "/media/webhook.yaml")
	return func() { c.kubectl("delete", "-f", "/media/webhook.yaml", "--ignore-not-found") }
}

func TestChartsConverge(t *testing.T) {
	t.Parallel()
	for _, release := range []string{helm3Release, helm4Release, retryRelease} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			s := newAppSite(t, release, "s1")
			s.part("a failed first install heals", checkFirstInstallHeals)
			// The middle release mends these two as the oldest does.
			if release != helm4Release {
				s.part("a failed upgrade keeps the release and heals", checkUpgradeHeals)
				s.part("rollback undoes a failed upgrade", checkRollbackOfFailure)
			}
			switch release {
			case helm3Release:
				s.part("abort waits for an operator", checkAbort)
				s.part("dropped values go", checkDroppedValues)
				s.part("a CRD that leaves a chart stays", checkDroppedCRD)
			case helm4Release:
				s.part("a CRD that leaves a chart stays", checkDroppedCRD)
				s.part("a patched field does not block an upgrade", checkPatchedField)
			case retryRelease:
				s.part("a patched field does not block an upgrade", checkPatchedField)
				s.part("rollback undoes an upgrade that waits for a hook", checkRollbackOfPending)
			}
		})
	}
}

// checkFirstInstallHeals has a chart meet the webhook of another add-on before that has a pod.
func checkFirstInstallHeals(s appSite) {
	const webhook = "{name: webhook, chart: ./webhook, values: {replicas: 0}}"
	n := s.node("s1")
	s.publishNginx(nginxImage)
	n.apply(s.bundleWith(testdata(s.t, "webhook"), webhook))
	n.await("webhook", "helm", "list", "--deployed", "--short", "--filter", "webhook")
	n.apply(s.bundleWith(testdata(s.t, "webhook"), webhook, app("first", "checked: true, installHook: true")))
	n.await("first", "helm", "list", "--failed", "--short", "--filter", "first")
	s.kubectl("scale", "deployment/webhook", "--replicas=1")
	n.await("configmap/first-installed", "kubectl", "get", "configmap", "first-installed", "-o", "name")
	n.awaitHealth()
	wantSame(s.t, "the object that was refused", s.field("configmap/first", ".metadata.labels.checked"), "yes")
	s.awaitApp("first", "1")
}

func checkUpgradeHeals(s appSite) {
	n := s.node("s1")
	s.install(s.bundle(app("kept", "host: a.example.com")))
	s.awaitApp("kept", "1")
	uid, allow := s.field("deployment/kept", ".metadata.uid"), s.refuseIngresses()
	defer allow()
	n.apply(s.bundle(app("kept", "host: b.example.com")))
	n.await("kept", "helm", "list", "--failed", "--short", "--filter", "kept")
	// A second failure shows that the first did not lead to an uninstall.
	n.await("", "sh", "-c", `test "$(helm history kept | grep -c 'failed calling webhook')" -ge 2`)
	n.awaitComplaint("add-on kept", "release default/kept", "failed calling webhook")
	allow()
	n.awaitHealth()
	wantSame(s.t, "the Ingress", s.field("ingress/kept", ".spec.rules[0].host"), "b.example.com")
	wantSame(s.t, "the Deployment's UID", s.field("deployment/kept", ".metadata.uid"), uid)
}

// newChart makes testdata/app version 2.0.0.
var newChart = map[string]string{"app/Chart.yaml": "apiVersion: v2\nname: app\nversion: 2.0.0\n"}

// checkRollbackOfFailure lets an upgrade change an image, add a field and add an object before it fails.
func checkRollbackOfFailure(s appSite) {
	n := s.node("s1")
	s.install(s.bundle(app("back", "replicas: 1")))
	s.awaitApp("back", "1")
	defer s.refuseIngresses()()
	next := s.bundleWith(newChart, app("back", "image: "+appImage2+", env: {NEW: x}, worker: true, host: a.example.com"))
	planned := n.apply(next, "--dry-run")
	n.apply(next)
	n.await("back", "helm", "list", "--failed", "--short", "--filter", "back")
	s.awaitApp("back", "2")

	plannedBack := n.run("bundler-node", "rollback", "--dry-run")
	n.run("bundler-node", "rollback")
	if s.release == retryRelease {
		s.outrunKeeper("back")
	}
	s.awaitOldRelease("back")
	wantSame(s.t, "the added field", s.field("deployment/back", ".spec.template.spec.containers[0].env"), "")
	wantSame(s.t, "the added object", s.field("deployment/back-worker", ".metadata.name"), "")
	wantTexts(s.t, planned, "back: changed, chart app 1.0.0 -> app 2.0.0")
	wantTexts(s.t, plannedBack, "back: changed, chart app 2.0.0 -> app 1.0.0")
}

// outrunKeeper has Helm upgrade a release twice before the keeper looks at it. That happens by chance when a Job's pod
// reads the new chart just before the controller replaces the Job.
func (s appSite) outrunKeeper(name string) {
	n := s.node("s1")
	n.run("systemctl", "stop", "bundler-keeper")
	defer n.run("systemctl", "start", "bundler-keeper")
	n.await(name, "helm", "list", "--deployed", "--short", "--filter", name)
	s.kubectl("delete", "job", "--namespace", "kube-system", "--ignore-not-found", "helm-install-"+name)
	n.await("", "sh", "-c", `test "$(helm history `+name+` | grep -c 'Upgrade complete')" -ge 2`)
}

// awaitOldRelease waits for health, which must then mean that the add-on is back at its first chart and image.
func (s appSite) awaitOldRelease(name string) {
	s.t.Helper()
	n := s.node("s1")
	n.awaitHealth()
	var releases []struct{ Chart, Status string }
	check(s.t, json.Unmarshal([]byte(n.run("helm", "list", "--filter", name, "-o", "json")), &releases))
	wantSame(s.t, "the release", releases[0].Chart+" "+releases[0].Status, "app-1.0.0 deployed")
	wantSame(s.t, "the image", s.field("deployment/"+name, ".spec.template.spec.containers[0].image"), appImage1)
	if !s.t.Failed() {
		s.awaitApp(name, "1")
	}
}

func checkRollbackOfPending(s appSite) {
	n := s.node("s1")
	s.install(s.bundle(app("waits", "replicas: 1")))
	s.awaitApp("waits", "1")
	n.apply(s.bundleWith(newChart, app("waits", "image: "+appImage2+", endlessHook: true")))
	s.awaitApp("waits", "2")
	n.run("bundler-node", "rollback")
	s.awaitOldRelease("waits")
}

func checkPatchedField(s appSite) {
	n := s.node("s1")
	s.install(s.bundle(app("patched", "replicas: 1")))
	s.awaitApp("patched", "1")
	s.kubectl("patch", "deployment", "patched", "-p", `{"spec": {"replicas": 2}}`)
	n.apply(s.bundle(app("patched", "image: "+appImage2)))
	s.awaitApp("patched", "2")
	n.awaitHealth()
	wantSame(s.t, "the patched field", s.field("deployment/patched", ".spec.replicas"), "1")
}

// checkAbort has a second add-on fail beside it. Once that has healed, the keeper has had its chance at both.
func checkAbort(s appSite) {
	n, allow := s.node("s1"), s.refuseIngresses()
	defer allow()
	retried := app("retried", "host: b.example.com")
	n.apply(s.bundle(app("aborted", "host: a.example.com", "failurePolicy: abort"), retried))
	n.awaitComplaint("default/aborted: revision 1, of app 1.0.0, is failed", "default/retried: revision 1, of app 1.0.0, is failed")
	allow()
	n.await("retried", "helm", "list", "--deployed", "--short", "--filter", "retried")
	wantSame(s.t, "the failed release", n.run("helm", "list", "--failed", "--short", "--filter", "aborted"), "aborted")
	s.install(s.bundle(app("aborted", "host: c.example.com", "failurePolicy: abort"), retried))
}

// checkDroppedValues meets Helm's rule that an upgrade with no values at all reuses the old ones.
func checkDroppedValues(s appSite) {
	s.install(s.bundle(app("bare", "image: "+appImage2)))
	s.awaitApp("bare", "2")
	s.node("s1").apply(s.bundle(app("bare", "")))
	s.node("s1").await("2", "sh", "-c", "helm history bare | grep -c ' complete'")
	s.awaitOldRelease("bare")
}

func checkDroppedCRD(s appSite) {
	s.install(s.bundleWith(map[string]string{"app/templates/crd.yaml": crd("widgets", "size", 1)}, app("owner", "replicas: 0")))
	uid := s.field("crd/widgets.example.com", ".metadata.uid")
	s.node("s1").apply(s.bundle(app("owner", "replicas: 0")))
	s.node("s1").await("2", "sh", "-c", "helm history owner | grep -c ' complete'")
	wantSame(s.t, "the CRD", s.field("crd/widgets.example.com", ".metadata.uid"), uid)
}

func TestHealthAndRollbackOfAWorkloadThatDoesNotStart(t *testing.T) {
	t.Parallel()
	s := newAppSite(t, helm3Release, "s1")
	n := s.node("s1")
	s.install(s.bundle(app("db", "kind: StatefulSet"), app("ill", "crash: false")))
	s.awaitApp("db", "1")
	n.apply(s.bundle(app("db", "kind: StatefulSet"), app("ill", "crash: true")))
	n.awaitComplaint("add-on ill", "Deployment default/ill", "CrashLoopBackOff")

	n.apply(s.bundle(app("db", "kind: StatefulSet, crash: true"), app("ill", "crash: true")))
	n.awaitComplaint("add-on db", "StatefulSet default/db", "CrashLoopBackOff")
	result := n.result("bundler-node", "health", "--json", "--since-switch")
	var report struct {
		Healthy, Revertible bool
		Addons              []struct {
			Name, Object     string
			Healthy, Excused bool
		}
	}
	check(t, json.Unmarshal([]byte(result.Stdout), &report))
	if a := report.Addons; result.Code != 1 || report.Healthy || !report.Revertible || len(a) != 2 || a[0].Healthy || a[0].Excused || !a[1].Excused || !strings.Contains(a[0].Object, "db") {
		t.Errorf("only db should count against the switch, but health exits with %d: %s", result.Code, result.Stdout)
	}

	// Kubernetes leaves a StatefulSet's broken pod in place, even when the StatefulSet goes back.
	n.run("bundler-node", "rollback")
	s.awaitApp("db", "1")
	n.await("healthy", "bundler-node", "health", "--since-switch")
}

// checkRollbackOfManifests has RKE2 change one object and add another before it meets one that is invalid.
func checkRollbackOfManifests(s appSite) {
	const (
		config  = "{apiVersion: v1, kind: ConfigMap, metadata: {name: partial, namespace: default}, data: {page: %s}}\n"
		added   = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: partial, namespace: default}}\n"
		invalid = "---\n{apiVersion: v1, kind: Service, metadata: {name: partial, namespace: default}, spec: {ports: [{port: 99999}]}}\n"
	)
	n := s.node("s1")
	with := func(text string) string {
		return s.bundleWith(map[string]string{"partial.yaml": text}, "{name: partial, manifests: [./partial.yaml]}")
	}
	page := []string{"kubectl", "get", "configmap", "partial", "-o", "jsonpath={.data.page}"}
	n.apply(with(fmt.Sprintf(config, "old")))
	n.await("old", page...)
	n.apply(with(fmt.Sprintf(config, "new") + added + invalid))
	n.await("new", page...)
	n.awaitComplaint("add-on partial", "Addon kube-system/partial", "99999")
	n.run("bundler-node", "rollback")
	n.awaitHealth()
	wantSame(s.t, "the changed object", n.run(page...), "old")
	wantSame(s.t, "the added object", s.field("serviceaccount/partial", ".metadata.name"), "")
}
