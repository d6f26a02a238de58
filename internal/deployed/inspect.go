package deployed

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/kube"
)

// State is how one add-on fares in the cluster.
type State struct {
	Name string
	// Object and Cause say what is wrong with the revision that the cluster has, if anything.
	Object, Cause string
	// Mismatch says why that revision is not the one in this server's file, and MismatchIn in which object.
	Mismatch, MismatchIn string
	// Applied is the checksum of the file that RKE2 last applied under this name, from any server.
	Applied string
}

// Problem returns what keeps the add-on from being healthy on this server. Both are "" if nothing does.
func (s State) Problem() (object, cause string) {
	if s.Mismatch != "" {
		return s.MismatchIn, s.Mismatch
	}
	return s.Object, s.Cause
}

// Inspect returns the state of an add-on.
func (v *View) Inspect(ctx context.Context, a Addon) State {
	applied, mismatch := v.delivery(ctx, a)
	found := v.workloadProblem(ctx, a.Objects, "default")
	for _, resource := range a.Charts() {
		namespace := cmp.Or(resource.Namespace(), "default")
		chart := v.helmChart(ctx, namespace, resource.Name())
		if chart == nil || !chart.is(resource) {
			mismatch = cmp.Or(mismatch, problem{"HelmChart " + namespace + "/" + resource.Name(), v.notApplied(ctx, a.Name)})
		}
		if chart != nil {
			found = cmp.Or(found, v.release(ctx, *chart).problem(ctx))
		}
	}
	if len(a.Objects) == 0 {
		found = v.removalProblem(ctx, a.Name)
	}
	return State{a.Name, found.object, found.cause, mismatch.cause, mismatch.object, applied}
}

// delivery compares the file with RKE2's record of what it has applied.
func (v *View) delivery(ctx context.Context, a Addon) (applied string, mismatch problem) {
	type addonObject struct {
		Metadata meta
		Spec     struct{ Checksum string }
	}
	const path = "/apis/k3s.cattle.io/v1/namespaces/" + systemNamespace + "/addons"
	if record := first(list[addonObject](ctx, v, path), func(o addonObject) bool { return o.Metadata.Name == a.Name }); record != nil {
		applied = record.Spec.Checksum
	}
	if a.Checksum == "" || a.Checksum == applied || v.unserved[path] {
		return applied, problem{}
	}
	return applied, problem{"Addon " + systemNamespace + "/" + a.Name, v.notApplied(ctx, a.Name)}
}

// notApplied adds RKE2's last complaint about the file, if it has one.
func (v *View) notApplied(ctx context.Context, name string) string {
	type event struct {
		InvolvedObject struct{ Name string }
		Message        string
		LastTimestamp  time.Time
	}
	path := "/api/v1/namespaces/" + systemNamespace + "/events?fieldSelector=" + url.QueryEscape("involvedObject.kind=Addon,type=Warning")
	events := slices.DeleteFunc(slices.Clone(list[event](ctx, v, path)), func(e event) bool { return e.InvolvedObject.Name != name })
	if len(events) == 0 {
		return "the cluster is not at this bundle's revision; RKE2 has yet to apply the file, or another server has applied a different one"
	}
	last := slices.MaxFunc(events, func(a, b event) int { return a.LastTimestamp.Compare(b.LastTimestamp) })
	return "the cluster is not at this bundle's revision; RKE2 last said: " + brief(last.Message)
}

// removalProblem looks for the chart of an add-on that is to be absent. Its HelmChart goes once Helm has uninstalled it.
func (v *View) removalProblem(ctx context.Context, name string) problem {
	chart := v.helmChart(ctx, systemNamespace, name)
	if chart == nil || chart.Metadata.Annotations[ownerAnnotation] != name {
		return problem{}
	}
	return problem{"HelmChart " + chart.Metadata.String(), "it has yet to be uninstalled" + v.jobTrouble(ctx, v.job(ctx, *chart))}
}

// ownerAnnotation names the manifest from which RKE2 applied an object, and releaseAnnotation the Helm release that has it.
const (
	ownerAnnotation   = "objectset.rio.cattle.io/owner-name"
	releaseAnnotation = "meta.helm.sh/release-name"
)

// InspectLeft returns the state of an add-on that the bundle no longer has. It is at fault only if a node lacks one of its images.
func (v *View) InspectLeft(ctx context.Context, name string) State {
	for _, kind := range workloadKinds {
		for _, w := range v.workloads(ctx, kind) {
			if w.Metadata.Annotations[releaseAnnotation] != name && w.Metadata.Annotations[ownerAnnotation] != name {
				continue
			}
			if p := first(v.podsOf(ctx, w), pod.lacksImage); p != nil {
				return State{Name: name, Object: kind + " " + w.Metadata.String(), Cause: p.trouble() + "; the add-on has left the profile, so list it again, or mark it `state: absent`"}
			}
		}
	}
	return State{Name: name}
}

// identity tells the objects of one manifest apart, whatever their API's version.
func identity(o kube.Object, namespace string) string {
	return strings.Join([]string{o.Group(), o.Kind(), cmp.Or(o.Namespace(), namespace), o.Name()}, "/")
}

// brief makes one line of another program's message.
func brief(message string) string {
	const limit = 500
	runes := []rune(strings.Join(strings.Fields(message), " "))
	if len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return string(runes)
}
