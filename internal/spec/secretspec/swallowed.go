package secretspec

import (
	"bytes"
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v4"
)

// onlySyntax matches a line that ends in a comment, an anchor or a tag of one word, straight after its key.
var onlySyntax = regexp.MustCompile(`:[ \t]+[#&!]\S+\s*$`)

// checkNotSwallowed refuses a line such as `password: #x7q`, which YAML reads as having no value. It leaves text that is
// not YAML to the other checks.
func checkNotSwallowed(text []byte) error {
	lines, decoder := bytes.Split(text, []byte("\n")), yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			return nil //nolint:nilerr // the end of the text, or an error that another check reports
		}
		if line := swallowedLine(&document, lines); line > 0 {
			return fmt.Errorf("has a value on line %d that starts with #, & or !, which YAML reads as no value at all; put quotes around it", line)
		}
	}
}

// swallowedLine returns the number of the first such line within node, or 0.
func swallowedLine(node *yaml.Node, lines [][]byte) int {
	for i, inner := range node.Content {
		isValue := node.Kind == yaml.MappingNode && i%2 == 1
		isQuoted := inner.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
		if isValue && inner.Kind == yaml.ScalarNode && inner.Value == "" && !isQuoted {
			if line := node.Content[i-1].Line; line <= len(lines) && onlySyntax.Match(lines[line-1]) {
				return line
			}
		}
		if line := swallowedLine(inner, lines); line > 0 {
			return line
		}
	}
	return 0
}
