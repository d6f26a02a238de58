package rke2

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/base/yamlout"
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

// IsOn reads a boolean setting, in any of the spellings that YAML 1.1 or a flag accepts.
func (c Config) IsOn(key string) bool {
	return slices.Contains([]string{"true", "t", "1", "yes", "y", "on"}, strings.ToLower(c.Last(key)))
}

// MissingFamily returns "IPv4" or "IPv6" if node-ip is set but lacks a family of cluster-cidr. RKE2 would not start.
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

// YAML renders config.yaml, with sorted keys.
func (c Config) YAML() []byte {
	if len(c) == 0 {
		return nil
	}
	settings := map[string]any{}
	for key, value := range c {
		settings[key] = value.Text()
		if value.List {
			settings[key] = value.Items
		}
	}
	return yamlout.Style{Quote: quote}.Marshal(settings)
}

var (
	plain   = regexp.MustCompile(`^(0|[1-9]\d{0,14}|[a-z/][a-z0-9./=_+-]*|\d+(\.\d+){3}(/\d+)?|https://[a-z0-9.-]+:\d+)$`)
	keyword = regexp.MustCompile(`^(y|n|yes|no|on|off|null)$`)
)

// quote leaves text unquoted if RKE2 would read it back unchanged. RKE2 parses each value as YAML 1.1 and prints it
// into a flag, so true and 10 survive, but yes and 010 do not.
func quote(text string) string {
	if plain.MatchString(text) && !keyword.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}
