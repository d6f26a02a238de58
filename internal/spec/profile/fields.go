package profile

import (
	"cmp"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

func nodePath(v value, otherwise string) string {
	if !v.IsSet() {
		return otherwise
	}
	name := path.Clean(v.Text())
	switch {
	case !path.IsAbs(name) || name == "/":
		v.Errorf("%.80q is not an absolute path on the node, such as /etc/motd", v.Text())
	case strings.Contains(v.Text()+"/", "/../"):
		v.Errorf("%.80q holds \"..\"; write the path that it leads to", v.Text())
	case strings.ContainsFunc(name, unicode.IsControl):
		v.Errorf("%.80q holds a control character", v.Text())
	}
	return name
}

var modePattern = regexp.MustCompile(`^(?:0o?)?([0-7]{3,4})$`)

// mode reads octal digits as chmod would, whether or not YAML takes them for a number.
func mode(v value, otherwise fs.FileMode) fs.FileMode {
	if !v.IsSet() {
		return otherwise
	}
	var bits layout.Mode
	switch match := modePattern.FindStringSubmatch(v.Text()); {
	case match == nil || bits.UnmarshalText([]byte(match[1])) != nil:
		v.Errorf("%.20q is not an octal mode such as \"0644\"", v.Text())
	case v.Text() == "420" || v.Text() == "511":
		v.Errorf("%s may be octal, or the decimal that a tool made of a usual mode; write it with a leading 0 in quotes, such as \"0644\"", v.Text())
	}
	return bits.FileMode()
}

var accountPattern = regexp.MustCompile(`^([A-Za-z_][-A-Za-z0-9_.]{0,31}|\d{1,9})$`)

func account(v value) string {
	if !v.IsSet() {
		return "root"
	}
	if !accountPattern.MatchString(v.Text()) {
		v.Errorf("%.60q is neither an account's name nor its number", v.Text())
	}
	return v.Text()
}

// address reads a URL that may go into a lock. Its errors never repeat the URL, which may hold a secret.
func address(v value, schemes ...string) string {
	text := v.Text()
	parsed, err := url.Parse(archPlaceholder.ReplaceAllString(text, "x"))
	if err != nil || parsed.Host == "" || !slices.Contains(schemes, parsed.Scheme) {
		v.Errorf("this is not a URL that starts with %s://", strings.Join(schemes, ":// or "))
		return ""
	}
	return parsed.Scheme + text[len(parsed.Scheme):]
}

func digest(v value) store.Digest {
	if !v.IsSet() {
		return ""
	}
	parsed, err := store.ParseDigest("sha256:" + strings.TrimPrefix(strings.ToLower(v.Text()), "sha256:"))
	if err != nil {
		v.Errorf("%.80q is not a SHA-256; give the 64 hex digits that sha256sum prints", v.Text())
	}
	return parsed
}

// duration returns 0 if v is absent. expected completes the error "... is not a time".
func duration(v value, least, most time.Duration, expected string) time.Duration {
	d, err := time.ParseDuration(v.Text())
	if v.IsSet() && (err != nil || d < least || d > most) {
		v.Errorf("%.40q is not a time %s", v.Text(), expected)
	}
	return d
}

func refuse(v value, reason string, keys ...string) {
	for _, key := range keys {
		if field := v.Get(key); field.IsSet() {
			field.Errorf("%s", reason)
		}
	}
}

// source returns which of the mutually exclusive keys is set in v, or "".
func source(v value, keys ...string) string {
	found := ""
	for _, key := range keys {
		switch field := v.Get(key); {
		case !field.IsSet():
		case found != "":
			field.Errorf("%s is set too, at %s; keep one (null removes what an extended profile sets)", found, v.Get(found).At())
		default:
			found = key
		}
	}
	return found
}

// objects returns the items of a list that are maps. Shape.Check has already reported the others.
func objects(v value) []value {
	return slices.DeleteFunc(v.Items(), func(item value) bool { return !item.IsMap() })
}

// each reads every item of a list. It returns nil for an empty one.
func each[T any](v value, read func(value) T) (all []T) {
	for _, item := range v.Items() {
		all = append(all, read(item))
	}
	return all
}

func sortedSet[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}

// isHostName is inventory.IsDNSName, but refuses digits and dots alone, which are a mistyped IPv4 address.
func isHostName(host string) bool {
	return inventory.IsDNSName(host) && strings.Trim(host, "0123456789.") != ""
}
