package discover

import (
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/bundler/bundler/internal/format/kube"
)

const (
	maxNesting  = 8
	maxUnpacked = 256 << 20
	// nodeCost is charged to the budget for each nested value, so that YAML aliases cannot expand without limit.
	nodeCost     = 16
	maxName      = 253
	maxReference = 600
	minBase64    = 16
	gzipMagic    = "\x1f\x8b\x08"
	// componentsKey is where the Cluster API operator looks for a provider's manifests.
	componentsKey = "components"
)

var variableDefault = regexp.MustCompile(`\$\{\w+(?::=|:-|=)([^${}\n]*)\}`)

// text searches a string, including any gzip, base64, YAML or JSON embedded in it.
func (w *walker) text(key, text string, s scope) {
	if s.depth > 0 {
		*w.budget -= len(text)
	}
	inner := s
	inner.depth++
	inner.workload = false
	if strings.HasPrefix(text, gzipMagic) {
		if data, err := gunzip(text); err != nil {
			*w.budget -= len(data)
			w.fail(s, "%v", err)
		} else if w.canOpen(s) {
			w.text(key, data, inner)
		}
		return
	}
	if len(text) >= minBase64 {
		if data, ok := decodeBase64(text); ok && (strings.HasPrefix(data, gzipMagic) || isReadable(data)) {
			if w.canOpen(s) {
				w.text(key, data, inner)
			}
			return
		}
	}
	if !isReadable(text) {
		return
	}
	if key == componentsKey {
		text = withDefaults(text)
	}
	found, ignored := len(w.found), len(w.ignored)
	if mayBeDocument(text) && w.documents(key, text, inner) {
		return
	}
	settled := map[string]bool{}
	for _, image := range w.found[found:] {
		settled[image.Ref] = true
	}
	for _, ref := range w.ignored[ignored:] {
		settled[ref] = true
	}
	w.words(key, text, settled, s)
}

func (w *walker) canOpen(s scope) bool {
	if s.depth >= maxNesting {
		w.fail(s, "payloads are packed more than %d deep, so their images cannot be found; unpack some", maxNesting)
	}
	return s.depth < maxNesting
}

func mayBeDocument(text string) bool {
	text = strings.TrimSpace(text)
	return strings.Contains(text, ": ") || strings.Contains(text, "\n") || strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
}

// documents searches text as YAML or JSON, and reports whether that covered all of it.
func (w *walker) documents(key, text string, s scope) bool {
	documents, err := kube.Documents("payload", []byte(text))
	if errors.Is(err, kube.ErrLimit) {
		w.fail(s, "%v", err)
		return true
	}
	covered := err == nil
	for _, document := range documents {
		fields, isMap := document.Value.(kube.Fields)
		if _, isList := document.Value.([]any); !isMap && !isList {
			covered = false
			continue
		}
		if !w.canOpen(scope{depth: s.depth - 1, secret: s.secret}) {
			return true
		}
		// A script that contains ": " parses as a map whose keys are lines of code, so it is searched as text too.
		for name := range fields {
			covered = covered && !strings.ContainsAny(name, " =")
		}
		label := " > "
		if object := (kube.Object{Fields: fields}); object.Kind() != "" && object.Name() != "" {
			label += clip(object.String()) + " > "
		}
		w.enter(label)
		w.value(key, document.Value, s)
		w.leave()
	}
	return covered
}

func isReadable(text string) bool {
	utf16 := strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff")
	return utf16 || utf8.ValidString(text) && !strings.Contains(text, "\x00")
}

func decodeBase64(text string) (string, bool) {
	if strings.ContainsAny(text, ":.-") {
		return "", false
	}
	data, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	return string(data), err == nil
}

// gunzip returns what it decompressed even on error, so that the caller can charge it to the budget.
func gunzip(packed string) (string, error) {
	var data strings.Builder
	reader, err := gzip.NewReader(strings.NewReader(packed))
	if err == nil {
		_, err = io.Copy(&data, io.LimitReader(reader, kube.MaxSize+1))
	}
	switch {
	case err != nil:
		err = fmt.Errorf("a gzip payload is damaged (%w), so its images cannot be found; pack it again", err)
	case data.Len() > kube.MaxSize:
		err = fmt.Errorf("a gzip payload unpacks to more than %d MiB, so its images cannot be found; split it", kube.MaxSize>>20)
	}
	return data.String(), err
}

// withDefaults expands ${NAME:=default} as the Cluster API operator does when NAME is not set.
func withDefaults(text string) string { return variableDefault.ReplaceAllString(text, "$1") }

// Components returns the objects in a ConfigMap of Cluster API provider manifests. Objects reports any errors.
func Components(configMap kube.Object) []kube.Object {
	if configMap.Group() != "" || configMap.Kind() != "ConfigMap" {
		return nil
	}
	text := configMap.Text("data", componentsKey)
	if packed, ok := decodeBase64(configMap.Text("binaryData", componentsKey)); ok && packed != "" {
		var err error
		if text, err = gunzip(packed); err != nil {
			return nil
		}
	}
	documents, _ := kube.Documents(configMap.Origin, []byte(withDefaults(text)))
	var objects []kube.Object
	for _, document := range documents {
		if fields, ok := document.Value.(kube.Fields); ok {
			objects = append(objects, kube.Object{Origin: configMap.Origin, Fields: fields})
		}
	}
	return objects
}
