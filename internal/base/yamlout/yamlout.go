// Package yamlout writes the YAML that goes into locks and bundles. Those bytes decide a bundle's digest, so they must
// never change, which no YAML library promises. The libraries also write some strings, such as "<<" and ".inf", in a
// form that reads back as something else.
package yamlout

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Style holds what differs between the kinds of file.
type Style struct {
	// Quote returns a string as it is to be written. Named string types, such as a role or a digest, use Word instead.
	Quote func(string) string
	// Blocks writes multi-line strings as literal blocks, where that preserves them exactly.
	Blocks bool
	// MaxKey is the length above which a key is introduced with "?". The default is YAML's limit of 1024.
	MaxKey int
}

var keywords = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}

// Word quotes s, unless it is one word that YAML 1.1 and 1.2 both read as a string. Go's escapes are all valid YAML.
func Word(s string) string {
	if isWord(s) && !slices.Contains(keywords, strings.ToLower(s)) {
		return s
	}
	return strconv.Quote(s)
}

// isWord matches ^[A-Za-z/]([\w./:@+=-]*[\w./=])?$. The regexp package is too slow for every digest of a large lock.
func isWord(s string) bool {
	for i, c := range []byte(s) {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', c == '/':
		case i == 0:
			return false
		case '0' <= c && c <= '9', c == '_', c == '.', c == '=':
		case i == len(s)-1, c != ':' && c != '@' && c != '+' && c != '-':
			return false
		}
	}
	return s != ""
}

// Marshal writes value in block style. Maps are sorted by key. Structs follow their json tags and keep the order of
// their fields, except that one with a String method is written as that string.
func (s Style) Marshal(value any) []byte {
	var out bytes.Buffer
	s.write(&out, reflect.ValueOf(value), "", "", "")
	return out.Bytes()
}

// entry is a map entry, a struct field or a list item. head is what precedes the value: "key:" or "-".
type entry struct {
	head  string
	value reflect.Value
}

// write finishes the current line: with beforeBlock if entries follow, and with beforeScalar otherwise.
func (s Style) write(out *bytes.Buffer, v reflect.Value, indent, beforeBlock, beforeScalar string) {
	for v.Kind() == reflect.Interface || v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	entries, scalar := s.split(v, indent)
	for _, e := range entries {
		out.WriteString(beforeBlock)
		out.WriteString(e.head)
		if e.head == "-" {
			s.write(out, e.value, indent+"  ", " ", " ")
		} else {
			s.write(out, e.value, indent+"  ", "\n"+indent+"  ", " ")
		}
		beforeBlock = indent
	}
	switch {
	case len(entries) > 0:
	case scalar != "":
		out.WriteString(beforeScalar + scalar + "\n")
	case indent != "": // a struct with every field omitted
		out.WriteByte('\n')
	}
}

// split returns the entries of v, and the text that stands for v if it has none.
func (s Style) split(v reflect.Value, indent string) (entries []entry, scalar string) {
	switch v.Kind() {
	case reflect.Invalid:
		return nil, "null"
	case reflect.String:
		return nil, s.text(v, indent)
	case reflect.Slice:
		for _, item := range v.Seq2() {
			entries = append(entries, entry{"-", item})
		}
		return entries, "[]"
	case reflect.Map:
		byText := func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) }
		for _, key := range slices.SortedFunc(v.Seq(), byText) {
			name := s.quote(key)
			if len(name) > cmp.Or(s.MaxKey, 1024) {
				name = "? " + name + "\n" + indent
			}
			entries = append(entries, entry{name + ":", v.MapIndex(key)})
		}
		return entries, "{}"
	case reflect.Struct:
		if stringer, ok := v.Interface().(fmt.Stringer); ok {
			return nil, Word(stringer.String())
		}
		return fields(v), ""
	default:
		return nil, fmt.Sprint(v)
	}
}

func fields(v reflect.Value) (entries []entry) {
	for i, field := range tagsOf(v.Type()) {
		value := v.Field(i)
		empty := value.IsZero() || (value.Kind() == reflect.Slice || value.Kind() == reflect.Map) && value.Len() == 0
		if field.embedded {
			entries = append(entries, fields(value)...)
		} else if field.head != "-:" && (!field.omitEmpty || !empty) {
			entries = append(entries, entry{field.head, value})
		}
	}
	return entries
}

// tag says how a struct's field is written.
type tag struct {
	head                string
	omitEmpty, embedded bool
}

// tagsByType spares parsing the tags again for each item of a long list.
var tagsByType sync.Map

func tagsOf(t reflect.Type) (tags []tag) {
	if known, ok := tagsByType.Load(t); ok {
		return known.([]tag)
	}
	for field := range t.Fields() {
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		tags = append(tags, tag{name + ":", option == "omitempty", field.Anonymous})
	}
	tagsByType.Store(t, tags)
	return tags
}

func (s Style) text(v reflect.Value, indent string) string {
	text := v.String()
	if v.Type() == reflect.TypeFor[json.Number]() {
		return text
	}
	body, ended := strings.CutSuffix(text, "\n")
	unprintable := func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }
	if !s.Blocks || !strings.Contains(text, "\n") || body == "" || body != strings.TrimSpace(body) || strings.ContainsFunc(text, unprintable) {
		return s.quote(v)
	}
	lines := []string{"|-"}
	if ended {
		lines[0] = "|"
	}
	for line := range strings.SplitSeq(body, "\n") {
		if line != "" {
			line = indent + line
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func (s Style) quote(v reflect.Value) string {
	if v.Type() != reflect.TypeFor[string]() {
		return Word(v.String())
	}
	return s.Quote(v.String())
}
