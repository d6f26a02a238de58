package secret

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// maxDocument limits the YAML that is parsed, which takes many times its size in memory. The rest is searched as text.
const maxDocument = 4 << 20

var (
	// documentEndings are the suffixes of file names and keys that hold YAML or JSON.
	documentEndings = []string{".yaml", ".yml", ".json", "dockerconfigjson", "dockercfg", "valuescontent"}
	// documentWords identify a manifest, kubeconfig, registries.yaml, Docker config or JSON Web Key under any name.
	documentWords = []string{"apiVersion", "configs", "auths", `"kty"`}
)

// documents searches data key by key if it is YAML or JSON, and reports whether that covered all of it. It parses only
// what a name or a keyword marks as a document, because "passwd: files" in nsswitch.conf is valid YAML too.
func (s search) documents(name string, data []byte) bool {
	isDropIn := path.Dir(name) == dropIns
	if !isDropIn && len(data) > maxDocument {
		return false
	}
	marked := slices.ContainsFunc(documentWords, func(word string) bool { return bytes.Contains(data, []byte(word)) })
	if !marked && !strings.HasPrefix(name, rke2.ConfigDir+"/") && !endsWith(strings.ToLower(name), documentEndings) {
		return false
	}
	documents, err := kube.Documents(name, data)
	whole := err == nil
	for _, document := range documents {
		fields, isMap := document.Value.(map[string]any)
		_, isText := document.Value.(string)
		inner := s
		inner.line, inner.inFile = 0, false
		switch {
		case isText:
			whole = false
		case isMap && isDropIn:
			inner.dropIn(fields)
		case isMap && fields["kind"] != nil:
			inner.object(kube.Object{Fields: fields})
		default:
			inner.value("", document.Value)
		}
	}
	return whole
}

func (s search) object(o kube.Object) { s.under(o.String()).value("", o.Fields) }

// value searches the value of key. The path of s already includes key.
func (s search) value(key string, value any) {
	switch value := value.(type) {
	case string:
		s.pair(key, value)
	case json.Number, int64:
		// A number counts only under a name that ends in password. Under a name such as maxToken, it is a count.
		text := fmt.Sprint(value)
		if len(text) >= 4 && strings.HasSuffix(fold(key), "password") {
			s.pair(key, text)
		}
	case []any:
		for _, item := range value {
			fields, _ := item.(map[string]any)
			name, _ := fields["name"].(string)
			s.under(name).value(key, item)
		}
	case map[string]any:
		s.fields(key, value)
	}
}

func (s search) fields(key string, fields map[string]any) {
	s.naming = s.naming || isNaming(key)
	if fields["kind"] == "CustomResourceDefinition" {
		s = s.within(keysOnly)
	}
	if fields["kty"] != nil && fields["d"] != nil {
		s.reportKey() // A JSON Web Key has "d" only if it is private.
	}
	for _, name := range sortedKeys(fields) {
		inner, meaning := s.under(name), name
		variable, isNamed := fields["name"].(string)
		entries, isMap := fields[name].(map[string]any)
		switch {
		case name == "value" && isNamed:
			inner, meaning = s, variable
		case fields["kind"] == "Secret" && isMap && (name == "data" || name == "stringData"):
			s.secretData(entries, name == "data")
			continue
		case name == "chartContent":
			inner = inner.within(keysOnly) // as for a local chart archive
		case name == "auths":
			inner.private = true
		case name == "auth" && (key == "auth" || fields["username"] != nil):
			inner.private = true
		}
		s.lines(name, false)
		inner.value(meaning, fields[name])
	}
}

func (s search) secretData(entries map[string]any, encoded bool) {
	for _, key := range sortedKeys(entries) {
		inner, value := s.under(key), entries[key]
		text, isText := value.(string)
		if isText && encoded {
			if decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), "")); err == nil {
				value = string(decoded)
			}
		}
		inner.naming, inner.private = false, true
		inner.value(key, value)
	}
}

// pair searches the string value of key. The path of s already includes key.
func (s search) pair(key, text string) {
	trimmed := strings.TrimSpace(text)
	isLine := s.scope > keysOnly && !strings.Contains(trimmed, "\n")
	switch {
	case isLine && s.isSecret(key, trimmed):
		s.report("", "is a password or a token", "")
	case isLine && !strings.Contains(strings.SplitN(trimmed, "://", 2)[0], "=") && s.holdsLogin(key, trimmed):
		s.report("", holdsLogin, "")
	default:
		s.private = false
		s.inner(key, []byte(text))
	}
}

func sortedKeys(fields map[string]any) []string { return slices.Sorted(maps.Keys(fields)) }
