package deployed

import (
	"context"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// release is a HelmChart in the cluster, with its Job and Helm's records.
type release struct {
	view   *View
	chart  helmChart
	wanted revision
	// supplied is the resourceVersion of the Secret with the chart's supplied values, if it has one.
	supplied string
	// policy is the failure policy in effect, which a HelmChartConfig can override.
	policy rke2.FailurePolicy
	job    *job
	// history is oldest first. unreadable is the error from decoding it.
	history    []*record
	unreadable error
}

func (v *View) release(ctx context.Context, c helmChart) *release {
	config := v.helmResource(ctx, "helmchartconfigs", c.Metadata.Namespace, c.Metadata.Name)
	// The Job is read before the records, so that if it has finished, the records include its result.
	r := &release{view: v, chart: c, wanted: revisionOf(c, config), policy: c.Spec.FailurePolicy, job: v.job(ctx, c)}
	if config != nil && config.Spec.FailurePolicy != "" {
		r.policy = config.Spec.FailurePolicy
	}
	r.history, r.unreadable = v.history(ctx, c)
	r.addSupplied(ctx)
	return r
}

func (r *release) last() *record {
	if len(r.history) == 0 {
		return nil
	}
	return r.history[len(r.history)-1]
}

// lastDeployed returns the record from which Helm would upgrade, or nil.
func (r *release) lastDeployed() *record {
	for _, each := range slices.Backward(r.history) {
		if each.Info.Status == statusDeployed {
			return each
		}
	}
	return nil
}

// retries reports whether the profile asks for a failed install or upgrade to be retried.
func (r *release) retries() bool {
	return r.chart.Metadata.Annotations[rke2.RetryAnnotation] == "true" && r.policy != rke2.Reinstall
}

// faults returns the reasons that the release is not deployed and available as its HelmChart asks. If repairable is
// set, the keeper looks after the release, and a repair that is still due counts as a fault.
func (r *release) faults(ctx context.Context, repairable bool) []Fault {
	if r.chart.Spec.Driver == "configmap" && r.job.complete() {
		// A user's own HelmChart may keep its records in ConfigMaps. Those are not read, so the Job decides.
		return nil
	}
	cause := r.shortfall(ctx)
	if fix := r.remedy(ctx); cause == "" && fix != nil && repairable {
		cause = fix.reason
	}
	if cause != "" {
		return faults(Fault{Object: fmt.Sprintf("release %s/%s", r.chart.namespace(), r.chart.Metadata.Name), Cause: cause})
	}
	return r.view.workloadFaults(ctx, r.last().objects(), r.chart.namespace())
}

// shortfall says why Helm has not deployed what the HelmChart asks for, or "" if it has.
func (r *release) shortfall(ctx context.Context) string {
	var cause string
	switch last := r.last(); {
	case r.unreadable != nil:
		return r.unreadable.Error()
	case last == nil:
		cause = "it is not installed"
	case last.Info.Status != statusDeployed:
		return fmt.Sprintf("revision %d, of %s, is %s: %s", last.Version, last.Chart.Metadata, last.Info.Status, r.view.oneLine(last.Info.Description))
	case last.addedByKeeper():
		cause = "Helm is to run again"
		if n := len(r.history); n > 1 && r.history[n-2].failed() {
			cause += ", after " + r.view.oneLine(r.history[n-2].Info.Description)
		}
	case !r.wanted.matchesRecord(last):
		cause = fmt.Sprintf("revision %d, of %s, has another chart or other values than the bundle", last.Version, last.Chart.Metadata)
	case !r.job.complete() || !r.view.handedOver(ctx, r.chart):
		cause = "its Helm Job has yet to finish"
	default:
		return ""
	}
	return cause + r.view.jobTrouble(ctx, r.job)
}
