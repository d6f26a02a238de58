package yamldoc

import (
	"regexp"
	"strconv"
	"strings"
)

// Data returns a map with its scalars typed as in YAML 1.1, which Helm and Kubernetes read. It has the types that
// encoding/json would give, except that whole numbers are int64.
func (v Value) Data() map[string]any {
	if v.IsSet() && !v.IsMap() {
		v.Errorf("expected keys with values, not %s", v.node.kind.name())
	}
	if !v.IsMap() {
		return nil
	}
	data := make(map[string]any, len(v.node.pairs))
	for key, value := range v.Pairs() {
		data[key.Raw()] = value.datum()
	}
	return data
}

var (
	integer = regexp.MustCompile(`^[-+]?(0x[\da-fA-F_]+|0o?[0-7_]+|0b[01_]+|0|[1-9][\d_]*)$`)
	decimal = regexp.MustCompile(`^[-+]?(\d+\.\d*|\.\d+)$`)
	// This leaves 12e4567 a string, since it is far more likely to be a short commit hash than a number.
	exponent = regexp.MustCompile(`^[-+]?(\d+\.\d*[eE][-+]?|\d+[eE][-+])\d+$|^1[eE]\d{1,2}$`)
)

func (v Value) datum() any {
	switch {
	case !v.IsSet():
		return nil
	case v.IsMap():
		return v.Data()
	case v.IsList():
		items := make([]any, len(v.node.items))
		for i, item := range v.node.items {
			items[i] = v.child(v.path+"["+strconv.Itoa(i)+"]", item).datum()
		}
		return items
	case v.node.quoted:
		return v.node.text
	}
	text := v.node.text
	if value, ok := truth(text); ok {
		return value
	}
	if n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 0, 64); err == nil && integer.MatchString(text) {
		return n
	}
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil:
	case decimal.MatchString(text) && strings.HasSuffix(text, "0"):
		v.Warnf("%s is kept as text, since as a number it would lose its last zero; quote it, or write %v for the number", text, number)
	case decimal.MatchString(text), exponent.MatchString(text):
		return number
	}
	return text
}
