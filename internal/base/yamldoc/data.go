package yamldoc

import (
	"regexp"
	"strconv"
	"strings"
)

// Data returns a map with its scalars typed as in YAML 1.1, which Helm and Kubernetes read. It has the types that
// encoding/json would give, except that whole numbers are int64, and that a Numeral is text.
func (v Value) Data() map[string]any { return v.DataWith(func(n Numeral) any { return n.Text }) }

// DataWith is Data, with what settle returns in place of each Numeral. One that becomes text may get a warning.
func (v Value) DataWith(settle func(Numeral) any) map[string]any {
	if v.IsSet() && !v.IsMap() {
		v.Errorf("expected keys with values, not %s", v.node.kind.name())
	}
	if !v.IsMap() {
		return nil
	}
	data := make(map[string]any, len(v.node.pairs))
	for key, value := range v.Pairs() {
		data[key.Raw()] = value.datum(settle)
	}
	return data
}

var (
	integer = regexp.MustCompile(`^[-+]?(0x[\da-fA-F_]+|0o?[0-7_]+|0b[01_]+|0|[1-9][\d_]*)$`)
	decimal = regexp.MustCompile(`^[-+]?(\d+\.\d*|\.\d+)$`)
	float   = regexp.MustCompile(`^[-+]?(\.\d[\d_]*|\d[\d_]*(\.[\d_]*)?)([eE][-+]?\d+)?$`)
	// This leaves 12e4567 a string, since it is far more likely to be a short commit hash than a number.
	exponent = regexp.MustCompile(`^[-+]?(\d+\.\d*[eE][-+]?|\d+[eE][-+])\d+$|^1[eE]\d{1,2}$`)
)

func (v Value) datum(settle func(Numeral) any) any {
	switch {
	case !v.IsSet():
		return nil
	case v.IsMap():
		return v.DataWith(settle)
	case v.IsList():
		items := make([]any, len(v.node.items))
		for i, item := range v.node.items {
			items[i] = v.child(v.path+"["+strconv.Itoa(i)+"]", item).datum(settle)
		}
		return items
	case v.node.quoted:
		return v.node.text
	}
	value := v.unquoted()
	numeral, ambiguous := value.(Numeral)
	if !ambiguous {
		return value
	}
	value = settle(numeral)
	if warning, ok := numeral.KeptAsText(); ok && value == numeral.Text {
		v.Warnf("%s", warning.Message)
	}
	return value
}

func (v Value) unquoted() any {
	text := v.node.text
	if value, ok := truth(text); ok {
		return value
	}
	digits := strings.ReplaceAll(text, "_", "")
	if n, err := strconv.ParseInt(digits, 0, 64); err == nil && integer.MatchString(text) {
		return n
	}
	number, err := strconv.ParseFloat(digits, 64)
	switch {
	case err != nil, !float.MatchString(text):
		return text
	case decimal.MatchString(text) && !strings.HasSuffix(text, "0"), exponent.MatchString(text):
		return number
	}
	return Numeral{Text: text, Number: number, At: v.at, Path: v.path}
}
