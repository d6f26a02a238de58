package rke2

import (
	"slices"
	"strings"
)

// The keys of config.yaml up to v1.36, which are the names of RKE2's flags.
var (
	sharedKeys = strings.Fields(`
		airgap-extra-registry alsologtostderr audit-policy-file bind-address
		cloud-controller-manager-extra-env cloud-controller-manager-extra-mount cloud-controller-manager-image
		cloud-provider-config cloud-provider-name container-runtime-endpoint
		control-plane-probe-configuration control-plane-resource-limits control-plane-resource-requests
		data-dir debug default-runtime disable-default-registry-endpoint enable-pprof
		etcd-extra-env etcd-extra-mount etcd-image image-credential-provider-bin-dir image-credential-provider-config
		kube-apiserver-extra-env kube-apiserver-extra-mount kube-apiserver-image
		kube-controller-manager-extra-env kube-controller-manager-extra-mount kube-controller-manager-image
		kube-proxy-arg kube-proxy-extra-env kube-proxy-extra-mount kube-proxy-image
		kube-scheduler-extra-env kube-scheduler-extra-mount kube-scheduler-image kubelet-arg kubelet-path
		lb-server-port log node-external-dns node-external-ip node-internal-dns node-ip node-label node-name
		node-name-from-cloud-provider-metadata node-taint nonroot-devices pause-image
		pod-security-admission-config-file private-registry profile protect-kernel-defaults resolv-conf
		runtime-image selinux server snapshotter token token-file v vmodule with-node-id`)

	serverKeys = strings.Fields(`
		advertise-address agent-token agent-token-file cluster-cidr cluster-dns cluster-domain cluster-reset
		cluster-reset-restore-path cni datastore-cafile datastore-certfile datastore-endpoint datastore-keyfile
		disable disable-apiserver disable-cloud-controller disable-controller-manager disable-etcd
		disable-kube-proxy disable-scheduler egress-selector-mode embedded-registry enable-servicelb
		etcd-arg etcd-disable-snapshots etcd-expose-metrics etcd-s3 etcd-s3-access-key etcd-s3-bucket
		etcd-s3-bucket-lookup-type etcd-s3-config-secret etcd-s3-endpoint etcd-s3-endpoint-ca etcd-s3-folder
		etcd-s3-insecure etcd-s3-proxy etcd-s3-region etcd-s3-retention etcd-s3-secret-key etcd-s3-session-token
		etcd-s3-skip-ssl-verify etcd-s3-timeout etcd-snapshot-compress etcd-snapshot-dir etcd-snapshot-name
		etcd-snapshot-reconcile-interval etcd-snapshot-retention etcd-snapshot-schedule-cron helm-controller-arg
		helm-job-image ingress-controller kube-apiserver-arg kube-cloud-controller-manager-arg
		kube-controller-manager-arg kube-scheduler-arg prime secrets-encryption secrets-encryption-provider
		service-cidr service-node-port-range servicelb-namespace supervisor-metrics system-default-registry
		tls-san tls-san-security write-kubeconfig write-kubeconfig-group write-kubeconfig-mode`)
)

// KnownKeys lists the settings that a server reads.
func KnownKeys() []string { return slices.Sorted(slices.Values(slices.Concat(sharedKeys, serverKeys))) }

// ServerOnly reports whether an agent would ignore a setting. A final "+" appends to a list.
func ServerOnly(key string) bool { return slices.Contains(serverKeys, strings.TrimSuffix(key, "+")) }

// SecretKeys lists the settings whose value is a secret.
func SecretKeys() []string {
	return []string{"agent-token", "etcd-s3-secret-key", "etcd-s3-session-token", "token"}
}

// BundleKeys lists the settings that decide which files a node needs, and where.
func BundleKeys() []string {
	return []string{"cloud-provider-name", "cni", "data-dir", ingressKey, "profile"}
}

// CriticalKeys lists the settings that RKE2 compares when a server joins. It exits if any differs from the cluster's.
func CriticalKeys() []string {
	return strings.Fields(`cluster-cidr cluster-dns cluster-domain disable-cloud-controller egress-selector-mode embedded-registry
		enable-servicelb secrets-encryption secrets-encryption-provider service-cidr supervisor-metrics`)
}

// ClusterKeys lists other settings that all servers must share, although RKE2 does not compare them.
func ClusterKeys() []string {
	return strings.Fields(`datastore-endpoint disable disable-kube-proxy prime service-node-port-range servicelb-namespace system-default-registry`)
}
