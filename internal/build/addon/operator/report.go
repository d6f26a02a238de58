package operator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/spec/profile"
)

// report collects what the rules say about one add-on.
type report struct {
	addon Addon
	judge *judge
	// ignored holds the fields that the table reads in place of the search.
	ignored map[mention]bool
	images  []discover.Found
	// objects lists those with troubles, in the order of the add-on.
	objects  []string
	troubles map[string]*troubles
	// problems are the findings about something other than an image's name.
	problems []profile.Finding
}

// mention is a field or an image of an object.
type mention struct{ object, text string }

// troubles is what is wrong with the names of one object's images.
type troubles struct {
	invalid []string
	// required and optional are the images that cannot be named.
	required, optional []need
}

func newReport(a Addon, j *judge) *report {
	return &report{addon: a, judge: j, ignored: map[mention]bool{}, troubles: map[string]*troubles{}}
}

func (r *report) troublesOf(object string) *troubles {
	if r.troubles[object] == nil {
		r.objects, r.troubles[object] = append(r.objects, object), &troubles{}
	}
	return r.troubles[object]
}

func (r *report) ignore(object, field string) {
	if field != "" {
		r.ignored[mention{object, field}] = true
	}
}

// ignores reports whether a rule has the image's field, or has the list that it is in as "list[]".
func (r *report) ignores(image discover.Found) bool {
	list, _, _ := strings.Cut(image.Field, "[")
	return r.ignored[mention{image.Object, image.Field}] || r.ignored[mention{image.Object, list + "[]"}]
}

func (r *report) finding(object, text string) profile.Finding {
	return profile.Finding{
		Name:    "operator-images/" + r.addon.Name + "/" + object,
		Message: fmt.Sprintf("add-on %s: %s %s", r.addon.Name, object, text),
	}
}

// problem adds a finding with a name of its own, so that waiving it hides no missing image.
func (r *report) problem(object, name, text string) {
	finding := r.finding(object, text)
	finding.Name += "/" + name
	r.problems = append(r.problems, finding)
}

func (r *report) add(n need) {
	ref, valid := qualify(n.ref)
	switch {
	case n.ref == "":
	case !valid && !n.optional:
		// The name is not quoted, because a part of it may come from a Secret.
		text := fmt.Sprintf("gives %s an image name that is not valid; correct %s",
			n.operator, cmp.Or(n.field, "the registry and the tag that it is made from"))
		if t := r.troublesOf(n.object); !slices.Contains(t.invalid, text) {
			t.invalid = append(t.invalid, text)
		}
	case !valid:
	case strings.Contains(ref, unknown):
		n.ref = ref
		r.addPattern(n)
	default:
		r.addImage(n, ref)
	}
}

func (r *report) addImage(n need, ref string) {
	if !strings.ContainsAny(ref[strings.LastIndex(ref, "/"):], ":@") {
		ref += ":" + oci.DefaultTag
	}
	name, _, _ := strings.Cut(ref, "@")
	if n.pullPolicy == "" && strings.HasSuffix(name, ":"+oci.DefaultTag) {
		n.pullPolicy = discover.PullAlways
	}
	r.images = append(r.images, n.found(ref))
}

func (n need) found(ref string) discover.Found {
	field := cmp.Or(n.field, "derived by the operator")
	return discover.Found{
		Ref: ref, Object: n.object, Field: field, Guessed: n.optional, Optional: n.optional, PullPolicy: n.pullPolicy,
	}
}

func (r *report) addPattern(n need) {
	switch {
	case r.judge.Excludes(n.ref):
		// The pattern goes on to be excluded like an image, so that the entry of images.exclude counts as used.
		n.pullPolicy = ""
		r.images = append(r.images, n.found(n.ref))
	case !r.judge.covers(n):
		t := r.troublesOf(n.object)
		if n.optional {
			t.optional = append(t.optional, n)
		} else {
			t.required = append(t.required, n)
		}
	case n.pullPolicy == discover.PullAlways:
		// Having the image is not enough under this policy, which the air-gap check finds by these entries.
		for _, ref := range r.judge.bundled(n.ref) {
			r.addImage(n, ref)
		}
	}
}

func (r *report) result() Result {
	result := Result{Images: r.mergeImages()}
	for _, object := range r.objects {
		t := r.troubles[object]
		if texts := slices.Concat(r.describe(t.required, "pull"), t.invalid); len(texts) > 0 {
			result.Findings = append(result.Findings, r.finding(object, strings.Join(texts, "\n    It also ")))
			continue
		}
		for _, text := range r.describe(t.optional, "pull, if that part is ever used,") {
			result.Warnings = append(result.Warnings, r.finding(object, text).Message)
		}
	}
	// A problem is reported once for each container that runs the operator.
	result.Findings = append(result.Findings, slices.Compact(r.problems)...)
	return result
}

// mergeImages returns the images of the search and of the table. Where both have one, it keeps the search's place.
func (r *report) mergeImages() []discover.Found {
	derived := map[mention][]discover.Found{}
	for _, image := range r.images {
		derived[mention{image.Object, image.Ref}] = append(derived[mention{image.Object, image.Ref}], image)
	}
	var merged []discover.Found
	seen := map[discover.Found]bool{}
	for _, image := range r.addon.Images {
		same := derived[mention{image.Object, image.Ref}]
		if len(same) == 0 && r.ignores(image) {
			continue
		}
		for _, other := range same {
			image.Guessed = image.Guessed && other.Guessed
			if image.Container == "" && image.PullPolicy != discover.PullAlways {
				image.PullPolicy = cmp.Or(other.PullPolicy, image.PullPolicy)
			}
			// A container's own policy may not be the one that the operator gives it, so that one is kept too.
			seen[other] = seen[other] || other.PullPolicy != discover.PullAlways || image.PullPolicy == discover.PullAlways
		}
		merged = append(merged, image)
	}
	for _, image := range r.images {
		if !seen[image] {
			seen[image], merged = true, append(merged, image)
		}
	}
	return merged
}
