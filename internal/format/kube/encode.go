package kube

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// YAML needs a "?" before a key of more than 1024 characters.
const maxSimpleKey = 1000

var (
	plainText = regexp.MustCompile(`^[A-Za-z/](?:[\w./:@+=-]*[\w./=])?$`)
	keywords  = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
)

// Encode writes objects as one YAML stream with sorted keys. It does not use the YAML
// library, whose order of keys is not total and which turns the key "<<" into a merge.
func Encode(objects []Object) ([]byte, error) {
	var out bytes.Buffer
	for i, object := range objects {
		// A caller's maps may hold any Go type; JSON reduces them to six.
		data, err := json.Marshal(object.Fields)
		if err != nil {
			return nil, fmt.Errorf("%s: cannot write %s: %w", object.Origin, object, err)
		}
		if i > 0 {
			out.WriteString("---\n")
		}
		values, _ := jsonValues(data)
		for _, value := range values {
			writeValue(&out, value, "", "", "")
		}
	}
	return out.Bytes(), nil
}

// writeValue continues a line: with beforeBlock if a map or list follows, else with beforeScalar.
func writeValue(out *bytes.Buffer, value any, indent, beforeBlock, beforeScalar string) {
	scalar := "null"
	switch value := value.(type) {
	case Fields:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			name := quote(key)
			if len(name) > maxSimpleKey {
				name = "? " + name + "\n" + indent
			}
			out.WriteString(beforeBlock + name + ":")
			writeValue(out, value[key], indent+"  ", "\n"+indent+"  ", " ")
			beforeBlock = indent
		}
		if scalar = "{}"; len(value) > 0 {
			return
		}
	case []any:
		for _, item := range value {
			out.WriteString(beforeBlock + "-")
			writeValue(out, item, indent+"  ", " ", " ")
			beforeBlock = indent
		}
		if scalar = "[]"; len(value) > 0 {
			return
		}
	case string:
		scalar = text(value, indent)
	case bool, json.Number:
		scalar = fmt.Sprint(value)
	}
	out.WriteString(beforeScalar + scalar + "\n")
}

// text uses a literal block for lines that one keeps exactly.
func text(s, indent string) string {
	body, ended := strings.CutSuffix(s, "\n")
	unprintable := func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }
	if !strings.Contains(s, "\n") || body == "" || body != strings.TrimSpace(body) || strings.ContainsFunc(s, unprintable) {
		return quote(s)
	}
	var block strings.Builder
	if block.WriteByte('|'); !ended {
		block.WriteByte('-')
	}
	for line := range strings.SplitSeq(body, "\n") {
		if block.WriteByte('\n'); line != "" {
			block.WriteString(indent + line)
		}
	}
	return block.String()
}

// quote relies on every escape of Go being one of YAML too.
func quote(s string) string {
	if plainText.MatchString(s) && !slices.Contains(keywords, strings.ToLower(s)) {
		return s
	}
	return strconv.Quote(s)
}
