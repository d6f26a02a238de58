package rke2

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Config is the content of config.yaml. Keys are RKE2's flag names.
type Config map[string]Value

// Value is a setting as RKE2 hands it to its flag parser: text, or a flat list of text.
type Value struct {
	Items []string `json:"items"`
	List  bool     `json:"list,omitempty"`
}

// Scalar returns a value of one item.
func Scalar(text string) Value { return Value{Items: []string{text}} }

// List returns a value that is written as a list, whatever its length.
func List(items ...string) Value { return Value{Items: items, List: true} }

// Text returns a scalar's text, or "" for a key that is not set.
func (v Value) Text() string { return strings.Join(v.Items, ",") }

// Fields returns the items of a setting that RKE2 also splits at commas.
func (v Value) Fields() []string {
	return strings.FieldsFunc(v.Text(), func(r rune) bool { return r == ',' || r == ' ' })
}

// Last returns a setting that takes one value. Given a list, RKE2 keeps the last item.
func (c Config) Last(key string) string {
	items := c[key].Items
	if len(items) == 0 {
		return ""
	}
	return items[len(items)-1]
}

// IsOn reads a switch, which YAML 1.1 lets one spell in several ways.
func (c Config) IsOn(key string) bool {
	return slices.Contains([]string{"true", "t", "1", "yes", "y", "on"}, strings.ToLower(c.Last(key)))
}

// MissingFamily returns "IPv4" or "IPv6" if cluster-cidr has that family and node-ip, where it is set, does not. RKE2 then does not start.
func (c Config) MissingFamily() string {
	addresses, networks := c["node-ip"].Fields(), c["cluster-cidr"].Fields()
	for _, family := range []string{"IPv6", "IPv4"} {
		ofFamily := func(text string) bool { return strings.Contains(text, ":") == (family == "IPv6") }
		if len(addresses) > 0 && slices.ContainsFunc(networks, ofFamily) && !slices.ContainsFunc(addresses, ofFamily) {
			return family
		}
	}
	return ""
}

// YAML renders the file, with its keys in order.
func (c Config) YAML() []byte {
	var out bytes.Buffer
	for _, key := range slices.Sorted(maps.Keys(c)) {
		value := c[key]
		out.WriteString(keyYAML("", scalarYAML(key)))
		switch {
		case !value.List:
			fmt.Fprintf(&out, " %s\n", scalarYAML(value.Text()))
		case len(value.Items) == 0:
			out.WriteString(" []\n")
		default:
			out.WriteByte('\n')
			for _, item := range value.Items {
				fmt.Fprintf(&out, "  - %s\n", scalarYAML(item))
			}
		}
	}
	return out.Bytes()
}

var (
	// bare matches text that RKE2's YAML 1.1 reader turns back into the same text.
	bare = regexp.MustCompile(`^(0|[1-9]\d{0,14}|[a-z/][a-z0-9./=_+-]*|\d+(\.\d+){3}(/\d+)?|https://[a-z0-9.-]+:\d+)$`)
	// keyword lists the words among those that it does not.
	keyword = regexp.MustCompile(`^(y|n|yes|no|on|off|null)$`)
)

func scalarYAML(text string) string {
	if bare.MatchString(text) && !keyword.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// keyYAML starts a line with a key that is spelt already. One that YAML could not look past needs a "?".
func keyYAML(indent, key string) string {
	const maxSimpleKey = 1024
	if len(key) > maxSimpleKey {
		key = "? " + key + "\n" + indent
	}
	return indent + key + ":"
}
