package chart

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/bundler/bundler/internal/base/textfile"
)

// About is what a chart or a subchart says of itself.
type About struct {
	Name, Version string
	// Licence is an annotation, which should be an SPDX expression, or else the title of the chart's licence file.
	Licence string
	Home    string
	Sources []string
}

// maxTitle is more than the heading of any well-known licence.
const maxTitle = 120

var (
	licenceFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying)(\.(md|txt))?$`)
	blankLine   = regexp.MustCompile(`\n\s*\n`)
)

// About describes the chart, and then each of its subcharts.
func (c *Chart) About() []About {
	titles, dirs := map[string]string{}, []string{""}
	for _, name := range c.files.names() {
		dir := chartDir.FindString(name)
		if base := name[len(dir):]; base == "Chart.yaml" && dir != "" {
			dirs = append(dirs, dir)
		} else if licenceFile.MatchString(base) {
			titles[dir] = title(c.files[name])
		}
	}
	var all []About
	for _, dir := range dirs {
		m := c.files.metadata(dir + "Chart.yaml")
		licence := cmp.Or(m.Annotations["artifacthub.io/license"], m.Annotations["licenses"], titles[dir])
		all = append(all, About{m.Name, m.Version, strings.TrimSpace(licence), m.Home, m.Sources})
	}
	all[0].Name, all[0].Version = c.name, c.version
	return all
}

// title returns the first paragraph of a text, on one line.
func title(text []byte) string {
	first := blankLine.Split(strings.TrimSpace(string(textfile.Decode(text))), 2)[0]
	line := []rune(strings.Join(strings.Fields(first), " "))
	return string(line[:min(len(line), maxTitle)])
}
