package addon

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/profile"
)

func hasNumeral(value any) bool {
	switch value := value.(type) {
	case profile.Values:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), hasNumeral)
	case []any:
		return slices.ContainsFunc(value, hasNumeral)
	case yamldoc.Numeral:
		return true
	}
	return false
}

// restrict returns the part of merged that came from own.
func restrict(merged, own profile.Values) profile.Values {
	part := make(profile.Values, len(own))
	for key, value := range own {
		part[key] = merged[key]
		if inner, isMap := value.(profile.Values); isMap {
			whole, _ := merged[key].(profile.Values)
			part[key] = restrict(whole, inner)
		}
	}
	return part
}

// GivesVersion reports whether one of the values looks like the image's tag or digest, or contains it.
func GivesVersion(values profile.Values, ref string) bool {
	parsed, err := imageref.Parse(ref)
	_, changed := withOtherVersion(values, parsed)
	return err == nil && changed
}

// named returns the images whose tag or digest comes from own, the site's values. A value may equal a tag by chance, so
// it renders the chart once more with such values changed, and sees which images follow.
func (n *node) named(own profile.Values, uses []Use) []string {
	var suspects []string
	probe := profile.Values{}
	for _, use := range uses {
		ref, _ := imageref.Parse(use.Ref)
		if other, changed := withOtherVersion(own, ref); changed && !slices.Contains(suspects, use.Ref) {
			suspects, probe = append(suspects, use.Ref), kube.MergeValues(probe, other.(profile.Values))
		}
	}
	if suspects == nil {
		return nil
	}
	changes, _ := json.Marshal(probe)
	named, _ := remember(n.memo, memoKey{"named", n.chart, strings.Join(suspects, " "), string(changes)}, func() ([]string, int, error) {
		release := n.release
		release.Values = kube.MergeValues(release.Values, probe)
		// If the changed values do not render, every suspect is taken to be named.
		output, _ := n.memo.render(n.chart, release)
		other := newRenderer(n.chart, release)
		other.memo = n.memo
		objects, _ := other.parse(output.Files)
		result, _ := discover.Objects(objects)
		before, _ := discover.Objects(n.objects)
		return slices.DeleteFunc(suspects, func(ref string) bool {
			return mentions(result, ref) > 0 && mentions(result, ref) >= mentions(before, ref)
		}), 0, nil
	})
	return named
}

func mentions(result discover.Result, ref string) (count int) {
	for _, found := range result.Found {
		if found.Ref == ref {
			count++
		}
	}
	return count
}

// withOtherVersion returns value with another tag and digest wherever it has the image's. Of a map, it returns only the
// entries that change.
func withOtherVersion(value any, image imageref.Reference) (_ any, changed bool) {
	switch value := value.(type) {
	case profile.Values:
		changes := profile.Values{}
		for key, inner := range value {
			if other, changed := withOtherVersion(inner, image); changed {
				changes[key] = other
			}
		}
		return changes, len(changes) > 0
	case []any:
		items := slices.Clone(value)
		for i, item := range value {
			if other, differs := withOtherVersion(item, image); differs {
				items[i], changed = kube.MergeValues(profile.Values{"": item}, profile.Values{"": other})[""], true
			}
		}
		return items, changed
	case int64:
		return value + 1, isTag(strconv.FormatInt(value, 10), image)
	case float64:
		return value + 1, isTag(strconv.FormatFloat(value, 'f', -1, 64), image)
	case string:
		other := textWithOtherVersion(value, image)
		return other, other != value
	}
	return value, false
}

// isTag also accepts the start of a tag, since a chart may add a variant such as -alpine to the version that it is given.
func isTag(text string, image imageref.Reference) bool {
	return text != "" && (strings.HasPrefix(image.Tag+"-", text+"-") || strings.HasPrefix(image.Tag+"-", "v"+text+"-"))
}

func textWithOtherVersion(text string, image imageref.Reference) string {
	if _, hex, _ := strings.Cut(string(image.Digest), ":"); hex != "" && strings.Contains(text, hex) {
		return strings.ReplaceAll(text, hex, withOtherEnd(hex))
	}
	switch {
	case isTag(text, image):
		return withOtherEnd(text)
	case image.Tag != "":
		return strings.ReplaceAll(text, ":"+image.Tag, ":"+withOtherEnd(image.Tag))
	}
	return text
}

func withOtherEnd(text string) string {
	if rest, ok := strings.CutSuffix(text, "0"); ok {
		return rest + "1"
	}
	return text[:max(len(text)-1, 0)] + "0"
}
