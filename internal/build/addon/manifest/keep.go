package manifest

import (
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
)

// HelmPolicyAnnotation stops Helm from deleting an object in an upgrade or an uninstall, if it is "keep".
const HelmPolicyAnnotation = "helm.sh/resource-policy"

// KeptByHelm reports whether Helm leaves the object in the cluster when it leaves a release.
func KeptByHelm(o kube.Object) bool {
	return strings.EqualFold(strings.TrimSpace(o.Text("metadata", "annotations", HelmPolicyAnnotation)), "keep")
}
