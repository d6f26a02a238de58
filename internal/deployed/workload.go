package deployed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/kube"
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

// workloadOf returns the live object for one of a manifest, and whether that is a workload at all.
func (v *View) workloadOf(ctx context.Context, o kube.Object, namespace string) (_ *workload, isWorkload bool) {
	if o.Group() != "apps" || !slices.Contains(workloadKinds, o.Kind()) {
		return nil, false
	}
	return first(v.workloads(ctx, o.Kind()), func(w workload) bool {
		return w.Metadata.Name == o.Name() && w.Metadata.Namespace == cmp.Or(o.Namespace(), namespace)
	}), true
}

// workloadProblem finds the first of the objects' workloads that is not rolled out and available.
func (v *View) workloadProblem(ctx context.Context, objects []kube.Object, namespace string) problem {
	for _, o := range objects {
		w, isWorkload := v.workloadOf(ctx, o, namespace)
		if !isWorkload {
			continue
		}
		name := o.Kind() + " " + cmp.Or(o.Namespace(), namespace) + "/" + o.Name()
		if w == nil {
			return problem{name, "it does not exist"}
		}
		if lack := w.shortfall(o.Kind()); lack != "" {
			return problem{name, lack + v.why(ctx, *w)}
		}
	}
	return problem{}
}

// shortfall says what the workload lacks, or "".
func (w workload) shortfall(kind string) string {
	wanted, updated, available := w.Spec.Replicas, w.Status.UpdatedReplicas, w.Status.AvailableReplicas
	if kind == "DaemonSet" {
		wanted, updated, available = w.Status.DesiredNumberScheduled, w.Status.UpdatedNumberScheduled, w.Status.NumberAvailable
	}
	// These strategies leave old pods for somebody else to replace.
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

// why returns a clause on the cause of a shortfall, or "".
func (v *View) why(ctx context.Context, w workload) string {
	if refusal, ok := w.Status.Conditions.find("ReplicaFailure", "True"); ok {
		return "; " + brief(refusal.Message)
	}
	if p := first(v.podsOf(ctx, w), func(p pod) bool { return p.trouble() != "" }); p != nil {
		return "; " + p.trouble()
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
