package chart

import (
	"path"
	"regexp"
)

// Reads says which parts of a Release, besides its values, can change what a chart renders.
type Reads struct{ APIVersions, Upgrade bool }

var (
	// A template may also print the whole of .Capabilities or .Release, or pass it on.
	apiWords     = regexp.MustCompile(`APIVersions|\.Capabilities(?:[^.]|$)`)
	upgradeWords = regexp.MustCompile(`IsUpgrade|IsInstall|[."]Revision\b|(?:to\w+|range[^}]*) \$?\.Release[^.]|\.Release *\|`)
)

// With adds what a template may read. Values count too, since a chart may run them as templates.
func (r Reads) With(text []byte) Reads {
	return Reads{r.APIVersions || apiWords.Match(text), r.Upgrade || upgradeWords.Match(text)}
}

// Reads searches the files of the chart and its subcharts, except their manuals and CRDs.
func (c *Chart) Reads() (reads Reads) {
	for name, content := range c.files {
		if path.Ext(name) != ".md" && !crdSource.MatchString(name) {
			reads = reads.With(content)
		}
	}
	return reads
}
