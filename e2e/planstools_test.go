//go:build e2e

package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// controllerAccount may do only what the controller's own service account may.
const controllerAccount = `
{apiVersion: v1, kind: Namespace, metadata: {name: system-upgrade}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: system-upgrade, namespace: system-upgrade}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: jobs}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [get]}
  - {apiGroups: [upgrade.cattle.io], resources: [plans], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: jobs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: jobs}
subjects: [{kind: ServiceAccount, name: system-upgrade, namespace: system-upgrade}]
`

// fleetCluster is an API server that takes Plans. The test plays the controller and the kubelets.
type fleetCluster struct {
	*apiServer
	t *testing.T
	// account is the directory that a Job's pod would find at rollout.AccountDir.
	account string
}

func startFleetCluster(t *testing.T) fleetCluster {
	t.Helper()
	c := fleetCluster{startAPIServer(t), t, t.TempDir()}
	c.applyFile(t, "testdata/plan-crd.yaml")
	c.apply(t, "account.yaml", []byte(controllerAccount))
	var issued struct{ Status struct{ Token string } }
	c.must(c.call(http.MethodPost, "/api/v1/namespaces/system-upgrade/serviceaccounts/system-upgrade/token", kube.Fields{}, &issued))
	c.write(c.account, map[string]string{"token": issued.Status.Token, "namespace": "system-upgrade", "ca.crt": c.authority})
	return c
}

func (c fleetCluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c fleetCluster) write(root string, files map[string]string) {
	c.t.Helper()
	for name, content := range files {
		path := filepath.Join(root, name)
		c.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)))
	}
}

// edit changes an object, or with "/status" its status.
func (c fleetCluster) edit(path, part string, change func(kube.Object)) {
	c.t.Helper()
	var o kube.Object
	c.must(c.call(http.MethodGet, path, nil, &o.Fields))
	change(o)
	c.must(c.call(http.MethodPut, path+part, o.Fields, nil))
}

func (c fleetCluster) addNode(name, labels string) {
	c.t.Helper()
	c.apply(c.t, name, fmt.Appendf(nil, "apiVersion: v1\nkind: Node\nmetadata: {name: %s, labels: {%s}}\n", name, labels))
	c.report(name, "True", rke2Tag)
}

// report is what a kubelet on this machine would.
func (c fleetCluster) report(node, ready, version string) {
	c.t.Helper()
	boot := ocitest.Must(os.ReadFile("/proc/sys/kernel/random/boot_id"))
	c.edit("/api/v1/nodes/"+node, "/status", func(o kube.Object) {
		o.Fields["status"] = kube.Fields{
			"conditions": []kube.Fields{{"type": "Ready", "status": ready, "message": "as the test says"}},
			"nodeInfo":   kube.Fields{"bootID": string(boot[:len(boot)-1]), "kubeletVersion": version},
		}
	})
}

func (c fleetCluster) label(node, key, value string) {
	c.t.Helper()
	c.edit("/api/v1/nodes/"+node, "", func(o kube.Object) { o.Get("metadata", "labels").(kube.Fields)[key] = value })
}

// addPods gives the node one pod of each kind that a drain tells apart. With no grace period, they go without a kubelet.
func (c fleetCluster) addPods(node string) {
	c.t.Helper()
	const owner = "ownerReferences: [{apiVersion: apps/v1, kind: %s, name: a, uid: a, controller: true}]"
	const containers = "containers: [{name: a, image: a}]"
	text := `{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: kube-system}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: a, namespace: kube-system}
spec: {selector: {matchLabels: {a: a}}, template: {metadata: {labels: {a: a}}, spec: {` + containers + `}}}
`
	for name, metadata := range map[string]string{
		"web": fmt.Sprintf(owner, "ReplicaSet"), "daemon": fmt.Sprintf(owner, "DaemonSet"),
		"bare": "labels: {}", "job": "labels: {upgrade.cattle.io/controller: a}",
	} {
		text += fmt.Sprintf(`---
apiVersion: v1
kind: Pod
metadata: {name: %s, namespace: kube-system, %s}
spec: {nodeName: %s, terminationGracePeriodSeconds: 0, volumes: [{name: a, emptyDir: {}}], %s}
`, name, metadata, node, containers)
	}
	c.apply(c.t, "pods.yaml", []byte(text))
}

// expectNode checks whether the node s1 is cordoned, and which of its pods are left.
func (c fleetCluster) expectNode(cordoned bool, pods string) {
	const name = "s1"
	c.t.Helper()
	var node struct{ Spec struct{ Unschedulable bool } }
	var list struct {
		Items []struct{ Metadata struct{ Name string } }
	}
	c.must(c.call(http.MethodGet, "/api/v1/nodes/"+name, nil, &node))
	c.must(c.call(http.MethodGet, "/api/v1/pods?fieldSelector=spec.nodeName%3D"+name, nil, &list))
	var left []string
	for _, pod := range list.Items {
		left = append(left, pod.Metadata.Name)
	}
	if node.Spec.Unschedulable != cordoned || strings.Join(left, " ") != pods {
		c.t.Fatalf("cordoned is %t with the pods %v; want %t with %s", node.Spec.Unschedulable, left, cordoned, pods)
	}
}

// resolve is the controller seeing a Plan's version.
func (c fleetCluster) resolve(plan, version string) {
	c.t.Helper()
	c.edit("/apis/upgrade.cattle.io/v1/namespaces/system-upgrade/plans/"+plan, "/status", func(o kube.Object) {
		o.Fields["status"] = kube.Fields{"latestVersion": version, "latestHash": hashOfPlan(version)}
	})
}

// complete is the controller seeing Jobs succeed.
func (c fleetCluster) complete(plan, version string, nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		c.label(node, "plan.upgrade.cattle.io/"+plan, hashOfPlan(version))
	}
}

func hashOfPlan(version string) string { return store.BlobOf([]byte(version)).Digest.Short() }

// join gives root what RKE2 keeps on a server of this cluster: the real kubectl, its configs, and the kubelet's certificate.
func (c fleetCluster) join(root, node string) {
	c.t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	c.must(err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "system:node:" + node}}
	certificate := ocitest.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	config := fmt.Sprintf(`current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: %q, certificate-authority: ca.crt}}]
users: [{name: u, user: {token: %q}}]
`, c.url, c.token)
	c.write(root+layout.DataDir, map[string]string{
		"bin/kubectl":                  string(ocitest.Must(os.ReadFile(need(c.t, "kubectl")))),
		"agent/client-kubelet.crt":     string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		"agent/kubelet.kubeconfig":     config,
		"agent/ca.crt":                 c.authority,
		"server/cred/admin.kubeconfig": config,
		"server/cred/ca.crt":           c.authority,
	})
}
