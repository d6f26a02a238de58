// Package discover finds the container images that Kubernetes objects will ask for.
package discover

import (
	"errors"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
)

// Found is one mention of an image.
type Found struct {
	// Ref is fully qualified, and has a tag or a digest.
	Ref string
	// Object is Kind/name. Field is the path within it, in which " > " marks a document embedded in a string.
	Object, Field string
	// Guessed means that the text may not be an image that the cluster pulls, so the registry may well not have it.
	// Any other image fails the build if it is absent.
	Guessed bool
	// Optional marks a guess that is surely an image, but of a part that nothing in the profile turns on.
	Optional bool
	// Container names the container or image volume, if it is one.
	Container string
	// PullPolicy is the effective policy, or "" if an operator chooses it.
	PullPolicy string
}

// PullAlways is the policy that asks the registry even for an image that the node has.
const PullAlways = "Always"

// Result lists mentions in the order of the objects, and by sorted keys within each.
type Result struct {
	Found []Found
	// Skipped lists the mentions in test hooks.
	Skipped []Found
}

// Objects finds the images that objects use. Its error lists all invalid images and unreadable embedded content.
func Objects(objects []kube.Object) (Result, error) {
	var result Result
	var problems []error
	budget := maxUnpacked
	for _, object := range objects {
		w := walker{origin: object.Origin, object: object.String(), budget: &budget}
		w.resource(object, scope{})
		if IsTestHook(object) {
			result.Skipped = append(result.Skipped, w.found...)
		} else {
			result.Found = append(result.Found, w.found...)
			problems = append(problems, w.problems...)
		}
		if budget < 0 {
			return Result{}, w.errorf("the payloads so far unpack to more than %d MiB; split the add-on", maxUnpacked>>20)
		}
	}
	return result, errors.Join(problems...)
}

// IsTestHook reports whether only `helm test` would create the object.
func IsTestHook(object kube.Object) bool {
	for _, event := range hookEvents(object) {
		if !slices.Contains([]string{"test", "test-success", "test-failure"}, event) {
			return false
		}
	}
	return true
}

// IsDeleteHook reports whether `helm uninstall` creates the object.
func IsDeleteHook(object kube.Object) bool {
	return slices.ContainsFunc(hookEvents(object), func(event string) bool { return event == "pre-delete" || event == "post-delete" })
}

// hookEvents returns the object's Helm hook events, or a single empty string if it is not a hook.
func hookEvents(object kube.Object) []string {
	events := strings.Split(object.Text("metadata", "annotations", "helm.sh/hook"), ",")
	for i, event := range events {
		events[i] = strings.ToLower(strings.TrimSpace(event))
	}
	return events
}

// Annotations returns the images that a chart's metadata lists. They are guesses, because such a list covers parts that
// the values switch off, and is often out of date.
func Annotations(chart string, annotations map[string]string) []Found {
	fields := kube.Fields{}
	for _, key := range []string{"artifacthub.io/images", "helm.sh/images", "images"} {
		fields[key] = annotations[key]
	}
	return search("Chart/"+chart, kube.Fields{"annotations": fields}, scope{values: true, doubtful: true})
}

// Values returns the images in a chart's values. It skips those without a tag, which the templates would supply.
func Values(values map[string]any) []Found { return search("values", values, scope{values: true}) }

func search(object string, fields kube.Fields, s scope) []Found {
	budget := maxUnpacked
	w := walker{object: object, budget: &budget}
	w.fields("", fields, s)
	return w.found
}
