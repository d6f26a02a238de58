package deployed

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/format/kube"
)

// State is the condition of one add-on in the cluster.
type State struct {
	Name string
	// Mismatch, unless it is zero, says why the cluster's revision is not the one in this server's file.
	Mismatch Fault
	// Faults are the problems of whichever revision the cluster has.
	Faults []Fault
	// Applied is the checksum of the file that RKE2 last applied under this name, from any server.
	Applied string
}

// Problems returns every reason that the add-on is unhealthy on this server, the most important first.
func (s State) Problems() []Fault { return append(faults(s.Mismatch), s.Faults...) }

// Inspect returns the state of an add-on.
func (v *View) Inspect(ctx context.Context, a Addon) State {
	state := State{Name: a.Name}
	if a.Unreadable != nil {
		state.Faults = faults(Fault{Object: "its file", Cause: a.Unreadable.Error()})
		return state
	}
	if record := v.addonRecord(ctx, a.Name); record != nil {
		state.Applied = record.Spec.Checksum
	}
	if a.Checksum != "" && a.Checksum != state.Applied && !v.unserved[addonsPath] {
		state.Mismatch = Fault{Object: "Addon " + systemNamespace + "/" + a.Name, Cause: v.notApplied(ctx, a.Name)}
	}
	if a.Supplied {
		state.Mismatch = v.secretsFault(ctx, a)
	}
	for _, o := range a.Objects {
		if o.Group() != helmGroup {
			continue
		}
		namespace := cmp.Or(o.Namespace(), "default")
		chart := v.helmChart(ctx, namespace, o.Name())
		if o.Kind() == "HelmChart" && (chart == nil || !chart.is(o)) {
			state.Mismatch = cmp.Or(state.Mismatch, Fault{Object: "HelmChart " + namespace + "/" + o.Name(), Cause: v.notApplied(ctx, a.Name)})
		}
		// A HelmChartConfig takes on the faults of the chart that it configures, such as one of RKE2's own.
		if chart != nil {
			state.Faults = append(state.Faults, v.release(ctx, *chart).faults(ctx, o.Kind() == "HelmChart")...)
		}
	}
	if len(a.Objects) == 0 {
		state.Faults = faults(v.removalFault(ctx, a.Name))
	}
	state.Faults = append(state.Faults, v.workloadFaults(ctx, a.Objects, "default")...)
	return state
}

// notApplied explains that a file has not been applied, with RKE2's last warning event about it, if there is one.
func (v *View) notApplied(ctx context.Context, name string) string {
	if warning := v.lastWarning(ctx, name); warning != "" {
		return "the cluster is not at this bundle's revision; RKE2 last said: " + warning
	}
	return "the cluster is not at this bundle's revision; RKE2 has yet to apply the file, or another server has applied a different one"
}

// lastWarning returns RKE2's last warning event about a file, or "".
func (v *View) lastWarning(ctx context.Context, name string) string {
	type event struct {
		InvolvedObject struct{ Name string }
		Message        string
		LastTimestamp  time.Time
	}
	path := "/api/v1/namespaces/" + systemNamespace + "/events?fieldSelector=" + url.QueryEscape("involvedObject.kind=Addon,type=Warning")
	events := slices.DeleteFunc(slices.Clone(list[event](ctx, v, path)), func(e event) bool { return e.InvolvedObject.Name != name })
	if len(events) == 0 {
		return ""
	}
	last := slices.MaxFunc(events, func(a, b event) int { return a.LastTimestamp.Compare(b.LastTimestamp) })
	return v.oneLine(last.Message)
}

// removalFault checks an add-on that is to be absent. Its HelmChart disappears once Helm has uninstalled it.
func (v *View) removalFault(ctx context.Context, name string) Fault {
	chart := v.helmChart(ctx, systemNamespace, name)
	if chart == nil || chart.Metadata.Annotations[ownerAnnotation] != name {
		return Fault{}
	}
	return Fault{Object: "HelmChart " + chart.Metadata.String(), Cause: "it has yet to be uninstalled" + v.jobTrouble(ctx, v.job(ctx, *chart))}
}

// These annotations name the manifest from which RKE2 applied an object, and the Helm release that owns it.
const (
	ownerAnnotation   = "objectset.rio.cattle.io/owner-name"
	releaseAnnotation = "meta.helm.sh/release-name"
)

// InspectLeft returns the state of an add-on that has left the bundle. Only an image that a node lacks is a fault.
func (v *View) InspectLeft(ctx context.Context, name string) State {
	for _, kind := range workloadKinds {
		for _, w := range v.workloads(ctx, kind) {
			if w.Metadata.Annotations[releaseAnnotation] != name && w.Metadata.Annotations[ownerAnnotation] != name {
				continue
			}
			if p := first(v.podsOf(ctx, w), pod.lacksImage); p != nil {
				cause := v.trouble(*p) + "; the add-on has left the profile, so list it again, or mark it `state: absent`"
				return State{Name: name, Faults: faults(Fault{Object: kind + " " + w.Metadata.String(), Cause: cause})}
			}
		}
	}
	return State{Name: name}
}

// identity returns a key for an object that does not depend on its API version.
func identity(o kube.Object, namespace string) string {
	return strings.Join([]string{o.Group(), o.Kind(), cmp.Or(o.Namespace(), namespace), o.Name()}, "/")
}
