package kube

import (
	"slices"
	"strings"
)

// builtin lists the kinds that Kubernetes serves by default, with the minor versions that added and removed them. added
// is 0 for anything before 1.27, and removed is 0 for what is still served.
var builtin = []struct {
	apiVersion              string
	added, removed          int
	namespaced, clusterWide string
}{
	{"v1", 0, 0, "Binding ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount", "ComponentStatus Namespace Node PersistentVolume"},
	{"admissionregistration.k8s.io/v1", 0, 0, "", "MutatingWebhookConfiguration ValidatingWebhookConfiguration"},
	{"admissionregistration.k8s.io/v1", 30, 0, "", "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding"},
	{"admissionregistration.k8s.io/v1", 36, 0, "", "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding"},
	{"apiextensions.k8s.io/v1", 0, 0, "", "CustomResourceDefinition"},
	{"apiregistration.k8s.io/v1", 0, 0, "", "APIService"},
	{"apps/v1", 0, 0, "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet", ""},
	{"authentication.k8s.io/v1", 0, 0, "", "TokenReview"},
	{"authentication.k8s.io/v1", 28, 0, "", "SelfSubjectReview"},
	{"authorization.k8s.io/v1", 0, 0, "LocalSubjectAccessReview", "SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview"},
	{"autoscaling/v1", 0, 0, "HorizontalPodAutoscaler", ""},
	{"autoscaling/v2", 0, 0, "HorizontalPodAutoscaler", ""},
	{"batch/v1", 0, 0, "CronJob Job", ""},
	{"certificates.k8s.io/v1", 0, 0, "", "CertificateSigningRequest"},
	{"coordination.k8s.io/v1", 0, 0, "Lease", ""},
	{"discovery.k8s.io/v1", 0, 0, "EndpointSlice", ""},
	{"events.k8s.io/v1", 0, 0, "Event", ""},
	{"flowcontrol.apiserver.k8s.io/v1", 29, 0, "", "FlowSchema PriorityLevelConfiguration"},
	{"networking.k8s.io/v1", 0, 0, "Ingress NetworkPolicy", "IngressClass"},
	{"networking.k8s.io/v1", 33, 0, "", "IPAddress ServiceCIDR"},
	{"node.k8s.io/v1", 0, 0, "", "RuntimeClass"},
	{"policy/v1", 0, 0, "PodDisruptionBudget", ""},
	{"rbac.authorization.k8s.io/v1", 0, 0, "Role RoleBinding", "ClusterRole ClusterRoleBinding"},
	{"resource.k8s.io/v1", 34, 0, "ResourceClaim ResourceClaimTemplate", "DeviceClass ResourceSlice"},
	{"scheduling.k8s.io/v1", 0, 0, "", "PriorityClass"},
	{"storage.k8s.io/v1", 0, 0, "CSIStorageCapacity", "CSIDriver CSINode StorageClass VolumeAttachment"},
	{"storage.k8s.io/v1", 34, 0, "", "VolumeAttributesClass"},

	{"helm.cattle.io/v1", 0, 0, "HelmChart HelmChartConfig", ""},
	{"k3s.cattle.io/v1", 0, 0, "Addon", "ETCDSnapshotFile"},

	{"apps/v1beta1", 0, 16, "Deployment StatefulSet", ""},
	{"apps/v1beta2", 0, 16, "DaemonSet Deployment ReplicaSet StatefulSet", ""},
	{"extensions/v1beta1", 0, 16, "DaemonSet Deployment NetworkPolicy ReplicaSet", "PodSecurityPolicy"},
	{"admissionregistration.k8s.io/v1beta1", 0, 22, "", "MutatingWebhookConfiguration ValidatingWebhookConfiguration"},
	{"apiextensions.k8s.io/v1beta1", 0, 22, "", "CustomResourceDefinition"},
	{"apiregistration.k8s.io/v1beta1", 0, 22, "", "APIService"},
	{"certificates.k8s.io/v1beta1", 0, 22, "", "CertificateSigningRequest"},
	{"coordination.k8s.io/v1beta1", 0, 22, "Lease", ""},
	{"extensions/v1beta1", 0, 22, "Ingress", ""},
	{"networking.k8s.io/v1beta1", 0, 22, "Ingress", "IngressClass"},
	{"rbac.authorization.k8s.io/v1beta1", 0, 22, "Role RoleBinding", "ClusterRole ClusterRoleBinding"},
	{"scheduling.k8s.io/v1beta1", 0, 22, "", "PriorityClass"},
	{"storage.k8s.io/v1beta1", 0, 22, "", "CSIDriver CSINode StorageClass VolumeAttachment"},
	{"autoscaling/v2beta1", 0, 25, "HorizontalPodAutoscaler", ""},
	{"batch/v1beta1", 0, 25, "CronJob", ""},
	{"discovery.k8s.io/v1beta1", 0, 25, "EndpointSlice", ""},
	{"events.k8s.io/v1beta1", 0, 25, "Event", ""},
	{"node.k8s.io/v1beta1", 0, 25, "", "RuntimeClass"},
	{"policy/v1beta1", 0, 25, "PodDisruptionBudget", "PodSecurityPolicy"},
	{"autoscaling/v2beta2", 0, 26, "HorizontalPodAutoscaler", ""},
	{"flowcontrol.apiserver.k8s.io/v1beta1", 0, 26, "", "FlowSchema PriorityLevelConfiguration"},
	{"storage.k8s.io/v1beta1", 0, 27, "CSIStorageCapacity", ""},
	{"flowcontrol.apiserver.k8s.io/v1beta2", 0, 29, "", "FlowSchema PriorityLevelConfiguration"},
	{"flowcontrol.apiserver.k8s.io/v1beta3", 0, 32, "", "FlowSchema PriorityLevelConfiguration"},
}

// Builtin returns what RKE2's Kubernetes 1.<minor> serves before any chart is installed. It knows 1.27 to 1.36.
func Builtin(minor int) APIs {
	apis := APIs{map[string]bool{}}
	for _, row := range builtin {
		if minor < row.added || row.removed != 0 && minor >= row.removed {
			continue
		}
		for kind := range strings.FieldsSeq(row.namespaced) {
			apis.clusterWide[row.apiVersion+"/"+kind] = false
		}
		for kind := range strings.FieldsSeq(row.clusterWide) {
			apis.clusterWide[row.apiVersion+"/"+kind] = true
		}
	}
	return apis
}

// Lifetime returns the minor versions that added and removed a built-in type. Either is zero if unknown.
func Lifetime(apiVersion, kind string) (added, removed int) {
	for _, row := range builtin {
		if row.apiVersion == apiVersion && slices.Contains(strings.Fields(row.namespaced+" "+row.clusterWide), kind) {
			return row.added, row.removed
		}
	}
	return 0, 0
}
