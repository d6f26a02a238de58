//go:build cluster

package cluster

import (
	"strings"
	"testing"
)

// restrictedDefaults enforces Pod Security as `profile: cis` does. That profile would also change settings of the kernel,
// which the hosts share with the machine.
const restrictedDefaults = `  config: {kube-apiserver-arg: [admission-control-config-file=/etc/admission.yaml]}
files:
  - path: /etc/admission.yaml
    content: |
      apiVersion: apiserver.config.k8s.io/v1
      kind: AdmissionConfiguration
      plugins:
        - name: PodSecurity
          configuration:
            apiVersion: pod-security.admission.config.k8s.io/v1
            kind: PodSecurityConfiguration
            defaults: {enforce: restricted}
            exemptions: {namespaces: [kube-system]}
`

func TestANamespacesLevelFollowsPodSecurity(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "s1")
	c.publishWeb(appImage1, "1", 0)
	bundle := func(name, rest string) string {
		return c.build(name, c.profile(retryRelease, restrictedDefaults+rest), testdata(t, "app"))
	}
	s1 := c.node("s1")
	level := []string{"kubectl", "get", "namespace", "apps", "-o", `jsonpath={.metadata.labels.pod-security\.kubernetes\.io/enforce}`}

	c.install(bundle("labelled", "addons: ["+app("web", "privileged: true", "namespace: apps", "podSecurity: privileged")+"]"))
	s1.awaitPage(c.serviceURL("apps", "web"), "1")
	wantSame(t, "pods that were refused", c.kubectl("get", "events", "-n", "apps", "--field-selector", "reason=FailedCreate", "-o", "name"), "")
	uid := c.field("namespace/apps", ".metadata.uid")

	s1.apply(bundle("unlabelled", "waive: pod-security/web\naddons: ["+app("web", "privileged: true", "namespace: apps")+"]"))
	s1.await("", level...)
	if _, err := s1.try("kubectl", "run", "lax", "-n", "apps", "--image", appImage1, "--dry-run=server"); err == nil || !strings.Contains(err.Error(), "violates PodSecurity") {
		t.Errorf("without the label, a pod gets %v", err)
	}

	s1.run("bundler-node", "rollback")
	s1.await("privileged", level...)
	s1.awaitHealth()
	wantSame(t, "the namespace", c.field("namespace/apps", ".metadata.uid"), uid)
}
