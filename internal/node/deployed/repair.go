package deployed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/pkg/store"
)

const (
	// triesAnnotation holds a digest of a HelmChart's chart and values, the number of repairs, and the last one's time.
	triesAnnotation = "bundler.io/mended"
	// The pause between repairs starts at firstPause, and doubles up to longestPause.
	firstPause, longestPause = 10 * time.Second, 3 * time.Minute
	// reportLag is how long a kubelet may take to report that a Job's container is running.
	reportLag = 10 * time.Second
)

// Repairer repairs add-ons, and keeps state between calls. Several servers may run one at the same time.
type Repairer struct {
	Logf func(string, ...any)
	// idleSince holds, by Secret UID, when a pending release record was first seen with no Helm running.
	idleSince map[string]time.Time
}

// Repair retries failed Helm releases and unblocks StatefulSets, where RKE2 and Kubernetes would not.
func (m *Repairer) Repair(ctx context.Context, v *View, addons []Addon, now time.Time) error {
	idleSince := map[string]time.Time{}
	var errs []error
	for _, a := range addons {
		errs = append(errs, m.deleteStuckPods(ctx, v, a.Objects, "default"))
		for _, chart := range v.liveCharts(ctx, a) {
			r := v.release(ctx, chart)
			fix, last := r.remedy(ctx), r.last()
			if fix != nil && last != nil && last.pending() {
				since := cmp.Or(m.idleSince[last.secret.UID], now)
				idleSince[last.secret.UID] = since
				if now.Sub(since) < reportLag {
					continue
				}
			}
			if fix != nil && v.err == nil {
				errs = append(errs, m.apply(ctx, r, fix, now))
			} else if last != nil && last.Info.Status == statusDeployed {
				errs = append(errs, m.deleteStuckPods(ctx, v, last.objects(), chart.namespace()))
			}
		}
	}
	m.idleSince = idleSince
	return cmp.Or(v.err, errors.Join(errs...))
}

func (m *Repairer) apply(ctx context.Context, r *release, fix *remedy, now time.Time) error {
	if claimed, err := r.claim(ctx, now); !claimed {
		return err
	}
	m.Logf("running Helm again for %s, since %s", r.chart.Metadata.Name, fix.reason)
	err := r.dropConflicts(ctx)
	switch {
	case err != nil:
	case fix.forget:
		_, err = r.view.kubectl.Run(ctx, nil, "delete", "--raw", recordsPath(r.chart))
	case fix.base != nil:
		err = r.append(ctx, fix.base)
	}
	if err == nil {
		// The controller recreates the Job, with a fresh back-off and expecting the latest revision.
		err = r.view.delete(ctx, "/apis/batch/v1/namespaces/"+r.job.Metadata.Namespace+"/jobs/"+r.job.Metadata.Name)
	}
	if err != nil {
		return fmt.Errorf("cannot repair %s: %w", r.chart.Metadata.Name, err)
	}
	return nil
}

// claim records an attempt on the HelmChart, unless it is too soon. Its resourceVersion lets only one server win.
func (r *release) claim(ctx context.Context, now time.Time) (bool, error) {
	id := store.BlobOf([]byte(r.chart.Spec.ChartContent + r.chart.Spec.ValuesContent + r.supplied)).Digest.Short()
	var tries, last int64
	if _, err := fmt.Sscanf(r.chart.Metadata.Annotations[triesAnnotation], id+" %d %d", &tries, &last); err == nil {
		// Another server's clock may be ahead.
		if waited := now.Sub(time.Unix(last, 0)).Abs(); waited < min(firstPause<<min(max(tries-1, 0), 10), longestPause) {
			return false, nil
		}
	}
	err := r.view.patch(ctx, "helmcharts.helm.cattle.io/"+r.chart.Metadata.Name, r.chart.Metadata.Namespace, kube.Fields{"metadata": kube.Fields{
		"resourceVersion": r.chart.Metadata.ResourceVersion,
		"annotations":     kube.Fields{triesAnnotation: fmt.Sprintf("%s %d %d", id, tries+1, now.Unix())},
	}})
	return err == nil, err
}

// append adds a deployed record, and marks the one that was deployed as superseded.
func (r *release) append(ctx context.Context, base *record) error {
	secrets := "/api/v1/namespaces/" + r.chart.namespace() + "/secrets"
	write := func(verb, path string, each *record) error {
		body, err := each.secretJSON()
		if err == nil {
			_, err = r.view.kubectl.Run(ctx, bytes.NewReader(body), verb, "--raw", path, "--filename", "-")
		}
		return err
	}
	if err := write("create", secrets, base); err != nil {
		return err
	}
	old := r.lastDeployed()
	if old == nil {
		return nil
	}
	old.Info.Status = statusSuperseded
	return write("replace", secrets+"/"+old.secretName(), old)
}

// delete deletes an object and its dependents, if it exists.
func (v *View) delete(ctx context.Context, path string) error {
	return v.runIfExists(ctx, "delete", "--raw", path+"?propagationPolicy=Background")
}

// deleteStuckPods deletes the pods that block a StatefulSet's rollback. Kubernetes waits for a pod to become ready
// before it replaces any, even if that pod belongs to an abandoned revision.
func (m *Repairer) deleteStuckPods(ctx context.Context, v *View, objects []kube.Object, namespace string) error {
	for _, o := range objects {
		if o.Kind() != "StatefulSet" {
			continue
		}
		w, _ := v.workloadOf(ctx, o, namespace)
		if w == nil || w.Spec.UpdateStrategy.Type != "RollingUpdate" || w.Status.ObservedGeneration < w.Metadata.Generation {
			continue
		}
		for _, p := range v.podsOf(ctx, *w) {
			hash := p.Metadata.Labels["controller-revision-hash"]
			if !p.Metadata.ownedBy(w.Metadata) || !p.troubled() || hash == w.Status.CurrentRevision || hash == w.Status.UpdateRevision {
				continue
			}
			m.Logf("deleting pod %s, which is not ready and belongs to a revision that its StatefulSet has abandoned", p.Metadata)
			if err := v.delete(ctx, "/api/v1/namespaces/"+p.Metadata.Namespace+"/pods/"+p.Metadata.Name); err != nil {
				return err
			}
		}
	}
	return nil
}
