package chart

import (
	"bytes"
	"context"
	"regexp"
	"strings"

	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/spec/lock"
)

// Reopen loads a chart that an earlier lock pins, for a profile that no longer names its source.
// It downloads what the store lacks. A local chart can come only from the store.
func Reopen(ctx context.Context, src Sources, pinned lock.Chart) (*Chart, error) {
	r := resolver{Sources: src}
	if pinned.URL != "" {
		if err := r.restore(ctx, pinned.Repo, pinned.ChartFile); err != nil {
			return nil, err
		}
	}
	for _, d := range pinned.Dependencies {
		if err := r.restore(ctx, d.Repo, d.ChartFile); err != nil {
			return nil, err
		}
	}
	return open(src.Store, pinned)
}

var containerKind = regexp.MustCompile(`(?m)(^|[{,] *)"?kind"?: *["']?(CustomResourceDefinition|Namespace)\b`)

// ContainerTemplates names the templates that may make a CRD or a namespace, and never tell Helm to keep it.
// It goes by their text, for when the values of the install are not known.
func (c *Chart) ContainerTemplates() (names []string) {
	for _, name := range c.files.names() {
		isTemplate := strings.HasPrefix(chartFolder.ReplaceAllString(name, ""), "templates/")
		if isTemplate && containerKind.Match(c.files[name]) && !bytes.Contains(c.files[name], []byte(manifest.HelmPolicyAnnotation)) {
			names = append(names, name)
		}
	}
	return names
}
