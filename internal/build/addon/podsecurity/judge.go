package podsecurity

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
)

// evaluator has the checks of every version of Kubernetes up to the library's.
var evaluator = sync.OnceValue(func() policy.Evaluator {
	all, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		panic(err) // The library has rejected its own checks.
	}
	return all
})

// verdict says why a pod is refused.
type verdict struct {
	// violations is in the API server's words.
	violations string
	// needs is the least permissive level that admits the pod.
	needs api.Level
}

func (c cluster) judge(a Addon, p pod) (_ refusal, refused bool) {
	if c.exempts(p) {
		return refusal{}, false
	}
	// Helm runs these hooks before it creates the chart's own Namespace.
	without := ""
	if slices.Contains(hookEvents(p.owner), "pre-install") {
		without = a.Name
	}
	p.template.Spec = withDefaults(p.template.Spec, c.minor)
	for _, r := range c.rules(p.namespace, without) {
		found := verdict{c.violations(p, r.LevelVersion), api.LevelBaseline}
		if found.violations == "" {
			continue
		}
		if c.violations(p, api.LevelVersion{Level: api.LevelBaseline, Version: r.Version}) != "" {
			found.needs = api.LevelPrivileged
		}
		return refusal{p, found, a, r}, true
	}
	return refusal{}, false
}

func (c cluster) exempts(p pod) bool {
	class := p.template.Spec.RuntimeClassName
	return slices.Contains(c.exempt.Namespaces, p.namespace) || slices.Contains(c.exempt.Usernames, p.creator) ||
		class != nil && slices.Contains(c.exempt.RuntimeClasses, *class)
}

// violations returns "" if the level admits the pod.
func (c cluster) violations(p pod, level api.LevelVersion) string {
	if level.Level == api.LevelPrivileged {
		return ""
	}
	if p.privilegedFor != "" {
		return p.privilegedFor
	}
	// The cluster has none of the checks that later versions added, even if a label asks for them.
	if own := api.MajorMinorVersion(1, c.minor); own.Older(level.Version) {
		level.Version = own
	}
	result := policy.AggregateCheckResults(evaluator().EvaluatePod(level, &p.template.ObjectMeta, &p.template.Spec))
	return result.ForbiddenDetail()
}

// procMountSince is the first minor version of Kubernetes that does not drop procMount before it judges a pod.
const procMountSince = 33

// withDefaults returns a spec as the API server completes it before admission, as far as Pod Security can tell.
func withDefaults(original corev1.PodSpec, minor int) corev1.PodSpec {
	spec := original.DeepCopy()
	for i, volume := range spec.Volumes {
		if volume.VolumeSource == (corev1.VolumeSource{}) {
			spec.Volumes[i].EmptyDir = &corev1.EmptyDirVolumeSource{}
		}
	}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		for i, port := range container.Ports {
			if spec.HostNetwork && port.HostPort == 0 {
				container.Ports[i].HostPort = port.ContainerPort
			}
		}
		if container.SecurityContext != nil && minor < procMountSince {
			container.SecurityContext.ProcMount = nil
		}
	}
	return *spec
}
