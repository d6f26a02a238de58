package yamldoc

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

// ReadValues parses a Helm values file, and returns its documents. It differs from ReadFile where Helm does: there may
// be several documents, and a repeated key is only a warning.
func ReadValues(path string, report *Report) ([]Value, error) {
	data, err := ReadBytes(path)
	if err != nil {
		return nil, err
	}
	return ParseValues(path, data, report), nil
}

// ParseValues is ReadValues for bytes.
func ParseValues(name string, data []byte, report *Report) []Value {
	p := parser{file: name, report: report, asHelm: true}
	nodes, _ := p.documents(data)
	documents := make([]Value, len(nodes))
	for i, node := range nodes {
		documents[i] = Root(node, report)
	}
	return documents
}

// Numeral is an unquoted scalar that Helm reads as a number, but that may be meant as text, such as 1.30 or 5e3.
type Numeral struct {
	Text   string
	Number float64
	At     Position
	Path   string
}

// Numeral returns the value as a Numeral. ok is false if it is anything else.
func (v Value) Numeral() (numeral Numeral, ok bool) {
	if !v.IsSet() || v.node.kind != scalar || v.node.quoted {
		return Numeral{}, false
	}
	numeral, ok = v.unquoted().(Numeral)
	return numeral, ok
}

var (
	versionPath = regexp.MustCompile(`(?i)(version|tag)s?(\[\d+\])?$`)
	// textPath matches the keys under which charts usually want text, or take it as well as a number.
	textPath = regexp.MustCompile(`(?i)(labels|annotations|selector|env|envs|env_?vars|args|command|resources|versions)(\.|\[|$)|` +
		`(release|revision|compatibility)$`)
	// roundDecimal matches a whole number such as 2.0, and a share such as 0.50.
	roundDecimal = regexp.MustCompile(`^[-+]?(\d+\.0+|0?\.\d+)$`)
)

// NamesVersion reports whether the Numeral's key calls it a version or a tag.
func (n Numeral) NamesVersion() bool {
	return versionPath.MatchString(n.Path) && !strings.HasSuffix(n.Path, "onversion")
}

// IsRound reports whether the Numeral is whole or less than one. Unlike 1.10, that is seldom a version.
func (n Numeral) IsRound() bool { return roundDecimal.MatchString(n.Text) }

// LooksLikeAmount reports whether the Numeral is meant as a number, judging only by its text and its keys.
func (n Numeral) LooksLikeAmount() bool {
	return n.IsRound() && !n.NamesVersion() && !textPath.MatchString(n.Path)
}

// MarshalJSON writes the text, which loses nothing.
func (n Numeral) MarshalJSON() ([]byte, error) { return json.Marshal(n.Text) }

// LosesZero reports whether the text is a decimal whose last zero the number would not show.
func (n Numeral) LosesZero() bool {
	return decimal.MatchString(n.Text) && strings.HasSuffix(n.Text, "0")
}

// KeptAsText returns the warning for a Numeral that stays text. ok is false if it hardly looks like a number.
func (n Numeral) KeptAsText() (warning Problem, ok bool) {
	message := fmt.Sprintf("%s is kept as text, since as a number it would lose its last zero; quote it, or write %v for the number", n.Text, n.Number)
	return Problem{n.At, n.Path, message}, n.LosesZero()
}
