package podsecurity

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	helmChartKind   = "helm.cattle.io/HelmChart"
	cephClusterKind = "ceph.rook.io/CephCluster"
)

// operators holds what the pods of one object depend on in other objects.
type operators struct {
	// gpuNamespace is that of NVIDIA's GPU operator.
	gpuNamespace string
	// Rook's operator starts Ceph's CSI drivers once there is a CephCluster, unless they are turned off.
	cephCluster, cephDriversOff bool
}

func operatorsOf(addons []Addon) (known operators) {
	for _, a := range addons {
		for _, o := range a.Objects {
			switch o.groupKind() {
			case "apps/Deployment":
				if o.Text("spec", "template", "metadata", "labels", "app") == "gpu-operator" {
					known.gpuNamespace = o.In
				}
			case cephClusterKind:
				known.cephCluster = true
			case "/ConfigMap":
				known.cephDriversOff = known.cephDriversOff || o.Text("data", "ROOK_CSI_DISABLE_DRIVER") == "true"
			}
		}
	}
	return known
}

// operands returns the pods that a well-known controller makes because of an object. own is the object's own pod.
func (known operators) operands(o Object, own corev1.PodSpec) []pod {
	privileged := func(namespace, role, creator, reason string) []pod {
		return []pod{{owner: o, role: role, namespace: namespace, creator: creator, privilegedFor: reason}}
	}
	const upgradeJobs, csiPlugins = "they are privileged, and mount the node's root", "they are privileged, and mount the kubelet's directories"
	switch kind := o.groupKind(); {
	case kind == "/ConfigMap" && o.Text("data", "helperPod.yaml") != "":
		return privileged(o.In, "local-path's helper pod from", "", "the provisioner gives it a hostPath volume")
	case kind == "upgrade.cattle.io/Plan":
		return privileged(o.In, "the Jobs of", jobController, upgradeJobs)
	case kind == "apps/Deployment" && runs(own, "system-upgrade-controller"):
		// The controller takes Plans only from its own namespace, and those of `bundler plans` are not in the bundle.
		return privileged(o.In, "the Jobs of every Plan for", jobController, upgradeJobs)
	case kind == "nvidia.com/ClusterPolicy" && o.Get("spec", "psa", "enabled") != true:
		// With psa.enabled, the operator labels its own namespace.
		return privileged(cmp.Or(known.gpuNamespace, o.In), "the DaemonSets of", daemonSetController, "they are privileged, and mount the node's directories")
	case kind == "kubevirt.io/KubeVirt":
		return privileged(o.In, "the virt-handler pods of", daemonSetController, "they are privileged, and share the node's processes")
	case kind == cephClusterKind && o.Get("spec", "external", "enable") != true:
		return privileged(o.In, "the Ceph daemons of", replicaSetController, "the OSDs are privileged, and mount the node's directories")
	case kind == "csi.ceph.io/Driver",
		kind == "apps/Deployment" && o.Name() == "rook-ceph-operator" && known.cephCluster && !known.cephDriversOff:
		return privileged(o.In, "the CSI plugins of", daemonSetController, csiPlugins)
	case kind == helmChartKind:
		return []pod{helmJob(o)}
	case o.Group() == "monitoring.coreos.com" && monitoringContainers[o.Kind()] != "":
		return []pod{monitoringPod(o)}
	}
	return nil
}

// runs reports whether a container of the pod has an image of this name, from any registry.
func runs(spec corev1.PodSpec, name string) bool {
	return slices.ContainsFunc(spec.Containers, func(c corev1.Container) bool {
		image, _, _ := strings.Cut(c.Image, "@")
		last, _, _ := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
		return last == name
	})
}

// hardened is the security context that the Helm controller and the Prometheus operator give their containers.
func hardened() *corev1.SecurityContext {
	return &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}}
}

// helmJob returns the pod in which the Helm controller runs Helm, in the HelmChart's own namespace.
func helmJob(o Object) pod {
	spec := corev1.PodSpec{
		HostNetwork: o.Get("spec", "bootstrap") == true,
		SecurityContext: cmp.Or(decode[*corev1.PodSecurityContext](o.Get("spec", "podSecurityContext")), &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		}),
		Containers: []corev1.Container{{Name: "helm", SecurityContext: cmp.Or(decode[*corev1.SecurityContext](o.Get("spec", "securityContext")), hardened())}},
	}
	return pod{owner: o, role: "the Helm Job of", namespace: o.In, creator: jobController, template: corev1.PodTemplateSpec{Spec: spec}}
}

// monitoringContainers names the main container of each kind for which the Prometheus operator makes pods.
var monitoringContainers = map[string]string{
	"Alertmanager": "alertmanager", "Prometheus": "prometheus", "PrometheusAgent": "prometheus", "ThanosRuler": "thanos-ruler",
}

// monitoringPod returns the pod that the Prometheus operator makes. The resource has the pod's fields under the same
// names, and its containers are merged over the operator's own.
func monitoringPod(o Object) pod {
	var spec corev1.PodSpec
	spec.HostNetwork, spec.HostUsers = o.Get("spec", "hostNetwork") == true, decode[*bool](o.Get("spec", "hostUsers"))
	spec.SecurityContext = decode[*corev1.PodSecurityContext](o.Get("spec", "securityContext"))
	spec.Volumes = decode[[]corev1.Volume](o.Get("spec", "volumes"))
	spec.InitContainers = decode[[]corev1.Container](o.Get("spec", "initContainers"))
	spec.Containers = decode[[]corev1.Container](o.Get("spec", "containers"))
	main := monitoringContainers[o.Kind()]
	if !slices.ContainsFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == main }) {
		spec.Containers = append(spec.Containers, corev1.Container{Name: main})
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i, c := range containers {
			if slices.Contains([]string{main, "config-reloader", "init-config-reloader", "thanos-sidecar"}, c.Name) {
				containers[i].SecurityContext = overHardened(c.SecurityContext)
			}
		}
	}
	return pod{owner: o, role: "the pods of", namespace: o.In, creator: statefulSetController, template: corev1.PodTemplateSpec{Spec: spec}}
}

func overHardened(given *corev1.SecurityContext) *corev1.SecurityContext {
	base := hardened()
	if given == nil {
		return base
	}
	given.AllowPrivilegeEscalation = cmp.Or(given.AllowPrivilegeEscalation, base.AllowPrivilegeEscalation)
	given.Capabilities = cmp.Or(given.Capabilities, base.Capabilities)
	if given.Capabilities.Drop == nil {
		given.Capabilities.Drop = base.Capabilities.Drop
	}
	return given
}
