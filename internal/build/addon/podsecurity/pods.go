package podsecurity

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/format/kube"
)

// pod is a pod that the cluster will be asked to admit.
type pod struct {
	// owner is the add-on's object that leads to the pod. role says how, such as "the pods of", unless it is the pod.
	owner     Object
	role      string
	namespace string
	// creator is the user that asks, if that is known.
	creator  string
	template corev1.PodTemplateSpec
	// privilegedFor replaces template if a controller makes a pod that only the level privileged admits. It says why.
	privilegedFor string
}

// The users that create the pods of each kind of workload.
const (
	systemAccount         = "system:serviceaccount:" + systemNamespace + ":"
	daemonSetController   = systemAccount + "daemon-set-controller"
	jobController         = systemAccount + "job-controller"
	replicaSetController  = systemAccount + "replicaset-controller"
	replicationController = systemAccount + "replication-controller"
	statefulSetController = systemAccount + "statefulset-controller"
)

// workloads says where each kind of object has its pods' template, and who creates the pods.
var workloads = map[string]struct{ path, creator string }{
	"/ReplicationController":     {"spec.template", replicationController},
	"apps/DaemonSet":             {"spec.template", daemonSetController},
	"apps/Deployment":            {"spec.template", replicaSetController},
	"apps/ReplicaSet":            {"spec.template", replicaSetController},
	"apps/StatefulSet":           {"spec.template", statefulSetController},
	"batch/CronJob":              {"spec.jobTemplate.spec.template", jobController},
	"batch/Job":                  {"spec.template", jobController},
	"apps.kruise.io/CloneSet":    {"spec.template", ""},
	"apps.kruise.io/DaemonSet":   {"spec.template", ""},
	"apps.kruise.io/StatefulSet": {"spec.template", ""},
	"argoproj.io/Rollout":        {"spec.template", replicaSetController},
	"keda.sh/ScaledJob":          {"spec.jobTargetRef.template", jobController},
}

func podsOf(a Addon, known operators) (pods []pod) {
	for _, o := range a.Objects {
		own, isWorkload := workloadPod(o)
		if o.groupKind() == "/Pod" && a.Chart != nil {
			own.creator = systemAccount + "helm-" + a.Name
		}
		if isWorkload {
			pods = append(pods, own)
		}
		pods = append(pods, known.operands(o, own.template.Spec)...)
	}
	return pods
}

// workloadPod returns the pod that an object is, or has a template for.
func workloadPod(o Object) (_ pod, isWorkload bool) {
	p, template := pod{owner: o, namespace: o.In}, o.Fields
	if o.groupKind() != "/Pod" {
		workload, listed := workloads[o.groupKind()]
		if !listed {
			return pod{}, false
		}
		template, _ = o.Get(strings.Split(workload.path, ".")...).(kube.Fields)
		p.role, p.creator = "the pods of", workload.creator
	}
	p.template = decode[corev1.PodTemplateSpec](template)
	// A StatefulSet replaces a volume that has the name of one of its claims.
	claimed := map[string]bool{}
	for _, claim := range decode[[]corev1.PersistentVolumeClaim](o.Get("spec", "volumeClaimTemplates")) {
		claimed[claim.Name] = true
	}
	p.template.Spec.Volumes = slices.DeleteFunc(p.template.Spec.Volumes, func(v corev1.Volume) bool { return claimed[v.Name] })
	return p, len(p.template.Spec.Containers) > 0
}

// decode reads part of an object as the API server does: a key in the wrong case is ignored, and 1e+06 is a whole
// number. It skips a field of the wrong type, for which the API server refuses the object before it comes to admission.
func decode[T any](value any) (decoded T) {
	var normalised any
	data, _ := json.Marshal(value)
	_ = kubejson.Unmarshal(data, &normalised)
	data, _ = json.Marshal(normalised)
	_ = kubejson.Unmarshal(data, &decoded)
	return decoded
}

// hookEvents returns the events of a Helm hook, and nothing for any other object.
func hookEvents(o Object) []string {
	if o.Direct {
		return nil
	}
	return strings.FieldsFunc(strings.ToLower(o.Text("metadata", "annotations", "helm.sh/hook")), func(r rune) bool { return r == ',' || r == ' ' })
}

// withoutTestHooks drops the objects that only `helm test` creates. RKE2 applies those of plain manifests like any other.
func withoutTestHooks(addons []Addon) []Addon {
	addons = slices.Clone(addons)
	for i, a := range addons {
		addons[i].Objects = slices.DeleteFunc(slices.Clone(a.Objects), func(o Object) bool { return !o.Direct && discover.IsTestHook(o.Object) })
	}
	return addons
}
