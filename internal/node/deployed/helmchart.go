package deployed

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// helmChart is a HelmChart resource, or a HelmChartConfig, which has some of its fields.
type helmChart struct {
	Metadata meta
	Spec     struct {
		TargetNamespace, ChartContent, ValuesContent, Driver string
		FailurePolicy                                        rke2.FailurePolicy
		ValuesSecrets                                        []secretRef
		// These are other sources of values, which bundler does not write.
		Set, Values json.RawMessage
	}
}

func (v *View) helmChart(ctx context.Context, namespace, name string) *helmChart {
	return v.helmResource(ctx, "helmcharts", namespace, name)
}

// liveCharts returns those of the add-on's HelmCharts that exist in the cluster.
func (v *View) liveCharts(ctx context.Context, a Addon) (charts []helmChart) {
	for _, resource := range a.Charts() {
		if chart := v.helmChart(ctx, cmp.Or(resource.Namespace(), "default"), resource.Name()); chart != nil {
			charts = append(charts, *chart)
		}
	}
	return charts
}

func (v *View) helmResource(ctx context.Context, resource, namespace, name string) *helmChart {
	all := list[helmChart](ctx, v, "/apis/helm.cattle.io/v1/namespaces/"+namespace+"/"+resource)
	return first(all, func(c helmChart) bool { return c.Metadata.Name == name })
}

// is reports whether the cluster's resource has the chart and the values of the one in a file.
func (c helmChart) is(resource kube.Object) bool {
	return c.Metadata.DeletionTimestamp == nil && c.Spec.ChartContent == resource.Text("spec", "chartContent") &&
		c.Spec.ValuesContent == resource.Text("spec", "valuesContent") && c.Spec.TargetNamespace == resource.Text("spec", "targetNamespace") &&
		slices.Equal(suppliedKeys(c.Metadata.Name, c.Spec.ValuesSecrets), suppliedKeys(c.Metadata.Name, refsOf(resource)))
}

func (c helmChart) namespace() string { return cmp.Or(c.Spec.TargetNamespace, c.Metadata.Namespace) }

// hasOtherValues reports whether the resource gives values besides valuesContent and a supplied secret.
func (c helmChart) hasOtherValues() bool {
	return len(c.Spec.Set)+len(c.Spec.Values) > 0 || len(c.Spec.ValuesSecrets) > 0 && suppliedKeys(c.Metadata.Name, c.Spec.ValuesSecrets) == nil
}

// job is the Job in which the Helm controller runs Helm for a chart.
type job struct {
	Metadata meta
	Status   struct{ Conditions conditions }
}

func (j *job) complete() bool { return j != nil && j.Status.Conditions.holds("Complete") }

// gaveUp reports whether Kubernetes has stopped retrying the Job.
func (j *job) gaveUp() bool { return j != nil && j.Status.Conditions.holds("Failed") }

func (v *View) jobs(ctx context.Context) []job {
	return list[job](ctx, v, "/apis/batch/v1/jobs?labelSelector="+rke2.ChartLabel)
}

func (v *View) job(ctx context.Context, c helmChart) *job {
	name := "helm-install-" + c.Metadata.Name
	if c.Metadata.DeletionTimestamp != nil {
		name = "helm-delete-" + c.Metadata.Name
	}
	return first(v.jobs(ctx), func(j job) bool { return j.Metadata.Namespace == c.Metadata.Namespace && j.Metadata.Name == name })
}

// Activity returns a value that changes whenever the Helm controller acts on a chart. It costs one small request.
func (v *View) Activity(ctx context.Context) string {
	var versions []string
	for _, j := range v.jobs(ctx) {
		versions = append(versions, j.Metadata.UID+"@"+j.Metadata.ResourceVersion)
	}
	return strings.Join(versions, " ")
}

func (v *View) podsOfJob(ctx context.Context, j *job) []pod {
	if j == nil {
		return nil
	}
	return v.pods(ctx, j.Metadata.Namespace, func(p pod) bool { return p.Metadata.ownedBy(j.Metadata) })
}

// jobTrouble returns "; " and Helm's last error or the reason that its pod does not run. If there is neither, it is "".
func (v *View) jobTrouble(ctx context.Context, j *job) string {
	for _, p := range v.podsOfJob(ctx, j) {
		// If the log is unavailable, as when its node is down, the pod's status is used instead.
		log, _ := v.kubectl.Run(ctx, nil, "get", "--raw", fmt.Sprintf("/api/v1/namespaces/%s/pods/%s/log?tailLines=40", p.Metadata.Namespace, p.Metadata.Name))
		for _, line := range slices.Backward(strings.Split(string(log), "\n")) {
			if said, ok := strings.CutPrefix(line, "Error: "); ok {
				return fmt.Sprintf("; Job %s says: %s", j.Metadata, v.oneLine(said))
			}
		}
		if trouble := v.trouble(p); trouble != "" && !j.complete() {
			return "; " + trouble
		}
	}
	return ""
}

// handedOver reports whether the controller has put the current chart archive in the ConfigMap that its Job reads.
func (v *View) handedOver(ctx context.Context, c helmChart) bool {
	type configMap struct{ Data map[string]string }
	path := "/api/v1/namespaces/" + c.Metadata.Namespace + "/configmaps?fieldSelector=metadata.name%3Dchart-content-" + c.Metadata.Name
	return c.Spec.ChartContent == "" || slices.ContainsFunc(list[configMap](ctx, v, path), func(m configMap) bool {
		return m.Data[c.Metadata.Name+".tgz.base64"] == c.Spec.ChartContent
	})
}
