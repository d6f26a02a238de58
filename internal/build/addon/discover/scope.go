package discover

import (
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
)

// scope describes where in an object a value is.
type scope struct {
	// depth counts the strings and encodings that were opened to reach it.
	depth int
	// secret is the length of the path to the enclosing entry of a Secret, or 0 outside a Secret.
	secret int
	// workload is set in a built-in kind such as a Deployment, whose images no operator fills in later.
	workload bool
	// machines is set in APIs for hosts and virtual machines, where "image" usually means a disk image.
	machines bool
	// policy is set in a Kyverno policy, where images in match patterns do not count.
	policy bool
	values bool // set in Helm values
	// forChart is set below any key that suggests Helm values, such as values.yaml or helmValues.
	forChart bool
	// named is set below a key that mentions images, such as imageOverrides or IMAGE_AGENT.
	named bool
	// doubtful is set where even a complete reference may never be pulled.
	doubtful bool
	// off is set in a part that is switched off.
	off bool
}

// under returns the scope of a key's value.
func (s scope) under(key string) scope {
	lower := strings.ToLower(clip(key))
	s.forChart = s.forChart || strings.Contains(lower, "values")
	switch {
	case key == "values" || key == "valuesContent":
		s.values = true
	case slices.Contains(doubtfulKeys, strings.TrimPrefix(lower, "_")), strings.HasSuffix(lower, "-examples"):
		s.doubtful = true
	case strings.Contains(lower, "image") || strings.Contains(lower, "img"):
		words := wordsOf(key)
		unpulled := isUnpulled(words) || strings.HasPrefix(lower, "org.opencontainers.")
		s.named = s.named || hasAny(words, imageWords) && !unpulled
		s.doubtful = s.doubtful || unpulled
	}
	return s
}

// feedsRender reports whether the object holds values for a chart that is rendered, which shows the images that count.
func feedsRender(object kube.Object) bool {
	return object.Group() == "helm.cattle.io" && (object.Kind() == "HelmChartConfig" || object.Text("spec", "chartContent") != "")
}
