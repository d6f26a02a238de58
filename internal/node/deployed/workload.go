package deployed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
)

var workloadKinds = []string{"Deployment", "StatefulSet", "DaemonSet"}

// workload has the fields of all three kinds.
type workload struct {
	Metadata meta
	Spec     struct {
		Replicas       int
		Selector       selector
		UpdateStrategy struct {
			Type          string
			RollingUpdate struct{ Partition int }
		}
	}
	Status struct {
		ObservedGeneration                                              int64
		Replicas, UpdatedReplicas, AvailableReplicas                    int
		DesiredNumberScheduled, UpdatedNumberScheduled, NumberAvailable int
		CurrentRevision, UpdateRevision                                 string
		Conditions                                                      conditions
	}
}

func (v *View) workloads(ctx context.Context, kind string) []workload {
	return list[workload](ctx, v, "/apis/apps/v1/"+strings.ToLower(kind)+"s")
}

// workloadOf returns the cluster's version of an object from a manifest, and whether its kind is a workload.
func (v *View) workloadOf(ctx context.Context, o kube.Object, namespace string) (_ *workload, isWorkload bool) {
	if o.Group() != "apps" || !slices.Contains(workloadKinds, o.Kind()) {
		return nil, false
	}
	return first(v.workloads(ctx, o.Kind()), func(w workload) bool {
		return w.Metadata.Name == o.Name() && w.Metadata.Namespace == cmp.Or(o.Namespace(), namespace)
	}), true
}

// workloadFaults lists the workloads that are not rolled out and available: those among
// the objects, and those that an operator has made for one of them.
func (v *View) workloadFaults(ctx context.Context, objects []kube.Object, namespace string) (found []Fault) {
	judge := func(kind string, w workload) {
		if lack := w.shortfall(kind); lack != "" {
			found = append(found, Fault{kind + " " + w.Metadata.String(), lack + v.shortfallCause(ctx, w), true})
		}
	}
	owners := map[string]bool{}
	for _, o := range objects {
		name := o.Kind() + " " + cmp.Or(o.Namespace(), namespace) + "/" + o.Name()
		switch w, isWorkload := v.workloadOf(ctx, o, namespace); {
		case w != nil:
			judge(o.Kind(), *w)
		case isWorkload:
			found = append(found, Fault{name, "it does not exist", true})
		case strings.Contains(o.Group(), "."):
			owners[name] = true
		}
	}
	for _, kind := range workloadKinds {
		for _, w := range v.workloads(ctx, kind) {
			if by := w.Metadata.OwnerReferences; len(by) > 0 && owners[by[0].Kind+" "+w.Metadata.Namespace+"/"+by[0].Name] {
				judge(kind, w)
			}
		}
	}
	return found
}

// shortfall says why the workload is not fully rolled out and available, or "" if it is.
func (w workload) shortfall(kind string) string {
	wanted, updated, available := w.Spec.Replicas, w.Status.UpdatedReplicas, w.Status.AvailableReplicas
	if kind == "DaemonSet" {
		wanted, updated, available = w.Status.DesiredNumberScheduled, w.Status.UpdatedNumberScheduled, w.Status.NumberAvailable
	}
	// With a partition or OnDelete, old pods stay until somebody replaces them, so they are not a fault.
	due := wanted - w.Spec.UpdateStrategy.RollingUpdate.Partition
	if w.Spec.UpdateStrategy.Type == "OnDelete" {
		due = 0
	}
	switch {
	case w.Status.ObservedGeneration < w.Metadata.Generation:
		return "Kubernetes has yet to act on its last change"
	case updated < due:
		return fmt.Sprintf("%d of %d pods are up to date", updated, wanted)
	case kind == "Deployment" && w.Status.Replicas > updated:
		return "its old pods have yet to be replaced"
	case available < wanted:
		return fmt.Sprintf("%d of %d pods are available", available, wanted)
	}
	return ""
}

// shortfallCause returns "; " and the cause of a shortfall, or "" if that is unknown.
func (v *View) shortfallCause(ctx context.Context, w workload) string {
	if refusal := w.Status.Conditions.find("ReplicaFailure", "True"); refusal != nil {
		return "; " + v.oneLine(refusal.Message)
	}
	if p := first(v.podsOf(ctx, w), pod.troubled); p != nil {
		return "; " + v.trouble(*p)
	}
	return ""
}

type selector struct {
	MatchLabels      map[string]string
	MatchExpressions []struct {
		Key, Operator string
		Values        []string
	}
}

func (s selector) matches(labels map[string]string) bool {
	for key, value := range s.MatchLabels {
		if labels[key] != value {
			return false
		}
	}
	for _, rule := range s.MatchExpressions {
		value, has := labels[rule.Key]
		listed := has && slices.Contains(rule.Values, value)
		if !map[string]bool{"In": listed, "NotIn": !listed, "Exists": has, "DoesNotExist": !has}[rule.Operator] {
			return false
		}
	}
	return true
}

func (v *View) podsOf(ctx context.Context, w workload) []pod {
	return v.pods(ctx, w.Metadata.Namespace, func(p pod) bool { return w.Spec.Selector.matches(p.Metadata.Labels) })
}
