package yamldoc

import (
	"bytes"
	"regexp"

	"go.yaml.in/yaml/v4"

	"github.com/bundler/bundler/internal/base/textfile"
)

const quoteRange = `quote a range of versions, as in ">=1.2" or "*", since YAML gives a leading > or * a meaning of its own`

// bareRange matches a value such as >=1.2, which YAML takes for a block of text, or *, which it takes for an alias.
var bareRange = regexp.MustCompile(`:\s+(>\s*[=v\d]|\*($|[\s,.}]))`)

// hasBareRange reports whether a line, counted from 1, holds a range of versions without quotes.
func hasBareRange(data []byte, line int) bool {
	lines := bytes.SplitN(textfile.Decode(data), []byte("\n"), line+1)
	return len(lines) >= line && bareRange.Match(lines[line-1])
}

// refuseLostRange refuses `version: >1`. That is valid YAML for an empty text, so the range would be silently lost.
func (p *parser) refuseLostRange(mapping *yaml.Node) {
	for i := 1; i < len(mapping.Content) && !p.asHelm; i += 2 {
		key, value := mapping.Content[i-1], mapping.Content[i]
		if key.Value == "version" && value.Style&yaml.FoldedStyle != 0 && value.Value == "" {
			p.report.fail(Position{p.file, value.Line, value.Column}, "", "YAML reads this version as an empty text; %s", quoteRange)
		}
	}
}
