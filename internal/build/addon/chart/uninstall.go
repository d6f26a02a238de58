package chart

import (
	"bytes"
	"context"
	"regexp"
	"strings"

	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/spec/lock"
)

// Reopen loads a chart from its pin alone, downloading it if necessary. A local chart must still be in the store.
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

var cascadingKind = regexp.MustCompile(`(?m)(^|[{,] *)"?kind"?: *["']?(CustomResourceDefinition|Namespace)\b`)

// CascadingTemplates lists the templates that may create a CRD or a namespace that an uninstall would delete. It
// matches their text, because the values of the install are unknown.
func (c *Chart) CascadingTemplates() (names []string) {
	for _, name := range c.files.names() {
		isTemplate := strings.HasPrefix(chartDir.ReplaceAllString(name, ""), "templates/")
		if isTemplate && cascadingKind.Match(c.files[name]) && !bytes.Contains(c.files[name], []byte(manifest.HelmPolicyAnnotation)) {
			names = append(names, name)
		}
	}
	return names
}
