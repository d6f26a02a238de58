package discover

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/imageref"
)

var (
	containerLists = []string{"containers", "initContainers", "ephemeralContainers"}
	placeholder    = regexp.MustCompile(`%%[A-Za-z]\w*%%`)
	// unexpanded matches a template, variable or pattern, or a marker such as __IMAGE__.
	unexpanded = regexp.MustCompile(`[{}$*?<>%]|\[\[|^[A-Z_]+$|__[A-Z]`)
)

// containerImage reads the image of a container or image volume, and returns the key it consumed, or else nil.
func (w *walker) containerImage(parent string, fields kube.Fields, s scope) map[string]bool {
	if s.values {
		return nil
	}
	name, _ := fields["name"].(string)
	if s.secret > 0 {
		name = strings.TrimPrefix(w.path[min(s.secret, len(w.path))-1], ".")
	}
	found := Found{Container: clip(name)}
	volume, isVolume := fields["image"].(kube.Fields)
	_, isText := fields["image"].(string)
	switch {
	case parent == "volumes" && isVolume:
		found.PullPolicy, _ = volume["pullPolicy"].(string)
		w.addPulled(".image.reference", volume["reference"], found, s)
	case !slices.Contains(containerLists, parent):
		return nil
	case !s.workload && !isText:
		// A custom resource may patch a container and leave its image alone.
		return nil
	default:
		found.PullPolicy, _ = fields["imagePullPolicy"].(string)
		w.addPulled(".image", fields["image"], found, s)
	}
	return map[string]bool{"image": true}
}

// addPulled adds an image that the kubelet pulls exactly as written, so it must be a valid reference.
func (w *walker) addPulled(step string, value any, found Found, s scope) {
	w.enter(step)
	defer w.leave()
	image, _ := value.(string)
	if w.refusePlaceholder(image, s) || !s.workload && (image == "" || unexpanded.MatchString(image)) {
		return
	}
	ref, err := imageref.Parse(image)
	switch {
	case image == "auto":
		// Istio's webhook replaces this with the image of its proxy.
	case image == "":
		w.fail(s, "%q has no image; set the value that the chart takes it from", found.Container)
	case err != nil:
		w.fail(s, "%v; correct the value that it is made from", err)
	case strings.Contains(image, "://") || s.workload && image != strings.TrimSpace(image):
		w.fail(s, "the kubelet cannot pull %q; remove the scheme or the spaces", image)
	case w.ignores(image, ref, s):
	default:
		ref = withDefaultTag(ref)
		byDefault := "IfNotPresent"
		if ref.Tag == oci.DefaultTag {
			byDefault = PullAlways
		}
		found.Ref, found.PullPolicy = ref.String(), cmp.Or(found.PullPolicy, byDefault)
		w.add(found, s)
	}
}

func (w *walker) refusePlaceholder(image string, s scope) bool {
	if !strings.Contains(image, "%%") {
		return false
	}
	names := placeholder.FindAllString(image, 10)
	if len(names) > 0 {
		w.fail(s, "the image holds %s, which a build service fills in; use the published chart, or set the image in its values", strings.Join(names, " and "))
	}
	return len(names) > 0
}
