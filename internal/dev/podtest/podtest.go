// Package podtest has a pod for each check of Pod Security, for the tests of bundler's verdicts.
package podtest

import (
	_ "embed"

	"sigs.k8s.io/yaml"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
)

//go:embed pods.yaml
var table []byte

// Case is a pod, and the least permissive level that admits it in Kubernetes 1.34.
type Case struct {
	Name           string
	Needs          profile.PodSecurity
	Pod, Container kube.Fields
}

// Cases returns the pods.
func Cases() (cases []Case) {
	ocitest.Must(0, yaml.UnmarshalStrict(table, &cases))
	return cases
}

// Object returns the Pod, in a namespace.
func (c Case) Object(namespace string) kube.Object {
	container := kube.MergeValues(kube.Fields{"name": "main", "image": "reg.test/app:1", "securityContext": kube.Fields{
		"allowPrivilegeEscalation": false, "capabilities": kube.Fields{"drop": []any{"ALL"}},
	}}, c.Container)
	spec := kube.MergeValues(kube.Fields{"containers": []any{container}, "securityContext": kube.Fields{
		"runAsNonRoot": true, "seccompProfile": kube.Fields{"type": "RuntimeDefault"},
	}}, c.Pod)
	return kube.Object{Fields: kube.Fields{"apiVersion": "v1", "kind": "Pod", "metadata": kube.Fields{"name": c.Name, "namespace": namespace}, "spec": spec}}
}
