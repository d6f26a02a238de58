package repoindex

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"go.yaml.in/yaml/v2"

	"github.com/bundler/bundler/internal/dev/realdata"
)

// listing is a Visitor that wants every chart.
type listing map[string][]Entry

func (l listing) Chart(name string) bool {
	l[name] = l[name][:len(l[name]):len(l[name])]
	return true
}

func (l listing) Entry(chart string, e Entry) { l[chart] = append(l[chart], e) }

// sameAsWhole streams text, and fails unless that gives what parsing it at once does.
func sameAsWhole(t *testing.T, text []byte, r io.Reader) listing {
	t.Helper()
	want, got := listing{}, listing{}
	if err := Whole(text, want); err != nil {
		t.Fatalf("the library: %v in:\n%.3000s", err, text)
	}
	if err := Stream(r, got); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %.1000v, %v\nwant %.1000v\nin:\n%.3000s", got, err, want, text)
	}
	return got
}

// forms each list version 1.0.0 of app, at a.tgz, and nothing else of it.
var forms = map[string]string{
	"Helm":        "apiVersion: v1\nentries:\n  app:\n  - name: app\n    urls:\n    - a.tgz\n    version: 1.0.0\ngenerated: \"2025-01-01T00:00:00Z\"\n",
	"ChartMuseum": "apiVersion: v1\nentries:\n  app:\n  - urls:\n    - a.tgz\n    version: 1.0.0\n  gone: []\nserverInfo:\n  contextPath: /x\n",
	"Jackson":     "---\napiVersion: \"v1\"\nentries:\n  app:\n  - urls:\n    - \"a.\\\n      tgz\"\n    description: \"one\\\n      \\ version: 2\"\n    version: \"1.0.0\"\n",
	"SnakeYAML":   "!!org.example.Index\nentries:\n  app:\n  - !!org.example.Entry\n    version: !!str '1.0.0'\n    urls: [a.tgz]\n    icon: null\n",
	"js-yaml":     "entries:\n    app:\n        -   urls:\n                - >-\n                    a.tgz\n            version: 1.0.0\n",
	"PyYAML":      "entries:\n  app:\n  - created: &id001 2020-01-01 00:00:00\n    keywords: &id002\n    - x\n    tags: *id002\n    urls: &u [a.tgz]\n    version: 1.0.0\ngenerated: *id001\n",
	"JSON":        `{"entries":{"app":[null,{"description":"\"}]\\","urls":["a\u002etgz"],"version":"1.0.0","removed":false}]},"apiVersion":"v1"}`,
	"JSON tabs":   "{\n\t\"entries\"\n:\t{\"app\": [\n\t\t{\"URLs\": [\"a.tgz\"], \"Version\": \"1.0.0\", \"size\": -1}\n]}}",
	"flow":        "entries:\n  app:\n    - {name: app, version: 1.0.0, # a comment }\n       urls: [a.tgz, 'b'], x: [a: b], y}\n",
	"comments":    "%YAML 1.1\n# entries:\n--- # c\n\"entries\": # c\n# c\n  'app' :\n\n  -\n    version: 1.0.0 # c\n   # c\n    urls:\n      - a.tgz\n  - ~\n  -\n...\n",
	"CRLF":        "entries:\r\n  app:\r\n  - urls:\r\n    - a.tgz\r\n    version: 1.0.0\r\n",
	"documents":   "entries: {app: [{version: 1.0.0, urls: [a.tgz]}]}\n---\nentries: {app: [{version: 2.0.0, urls: [b.tgz]}]}\n",
	"long key":    "entries:\n  app:\n  - annotations:\n      ? long\n      : - version: 2\n    urls: [a.tgz]\n    version: 1.0.0\n",
	"separator":   "entries:\n  app:\n  - notes: |\n      one\u2028    urls: [a.tgz]\n    version: 1.0.0\n",
	"lookalikes": "other:\n  entries:\n    app: []\nentries:\n  app:\n  - changes: |2\n        \"open\n      - version: 2.0.0\n\n      # [\n    notes: 'it''s\nentries:\n  app: \"'\n" +
		"    description: don't\n      - \"stop [here\n    dependencies:\n    - version: 3.0.0\n    urls:\n    - a.tgz\n    version:\n      1.0.0\n  - {version: 4.0.0, urls: [b.tgz], removed: yes}\n",
}

func TestEveryFormOfAnIndexIsStreamed(t *testing.T) {
	t.Parallel()
	for name, text := range forms {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := sameAsWhole(t, []byte(text), iotest.OneByteReader(strings.NewReader(text)))
			if want := []Entry{{Version: "1.0.0", URLs: []string{"a.tgz"}}}; !reflect.DeepEqual(got["app"], want) {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestARealIndexIsStreamed(t *testing.T) {
	t.Parallel()
	text := realdata.Read(t, "helm/suse-edge/index.yaml")
	if got := sameAsWhole(t, text, bytes.NewReader(text)); len(got["rancher-turtles"]) == 0 {
		t.Errorf("got %d charts, without rancher-turtles", len(got))
	}
}

func TestWhatCannotBeStreamedIsRefusedByName(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]error{
		"u: &u [a.tgz]\nentries:\n  app:\n  - urls: *u\n":                       ErrIndirect,
		"e: &e {version: 1}\nentries:\n  app:\n  - <<: *e\n":                    ErrIndirect,
		"entries:\n  old: &l []\n  app: *l\n":                                   ErrIndirect,
		"entries:\n  app:\n  - version: \"1.0":                                  errUnclosed,
		`{"entries": {"app": [{"version": "1"}`:                                 errUnclosed,
		"entries:\n    app: []\n  other: []\n":                                  errMisplaced,
		"entries: \x00":                                                         errNotText,
		"<html>Sign in</html>":                                                  ErrNoEntries,
		"entries: " + strings.Repeat("[", maxNesting):                           errNesting,
		"entries: {app: [{version: " + strings.Repeat("1", maxScalar+1) + "}]}": errLong,
	} {
		if err := Stream(strings.NewReader(text), listing{}); !errors.Is(err, want) {
			t.Errorf("%.80q gives %v, want %v", text, err, want)
		}
	}
	if err := Stream(iotest.TimeoutReader(strings.NewReader(forms["Helm"])), listing{}); !errors.Is(err, iotest.ErrTimeout) {
		t.Errorf("a failed read gives %v", err)
	}
}

func TestValuesThatAreNotNeededMayBeOfAnyLength(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x ", 2*windowSize)
	text := "entries:\n  app:\n  - a: " + long + "\n    b: '" + long + "'\n    c: |\n      " + long + "\n    # " + long + "\n    urls: [a.tgz]\n    version: 1.0.0\n"
	sameAsWhole(t, []byte(text), strings.NewReader(text))
}

func FuzzStream(f *testing.F) {
	for _, text := range forms {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got := listing{}
		err := Stream(bytes.NewReader(text), got)
		if err == nil && isOrdinary(text) {
			sameAsWhole(t, text, bytes.NewReader(text))
		}
	})
}

// isOrdinary reports whether text is an index with no value of the wrong type, and no key that is repeated, empty or
// spelt with capitals. Libraries differ among themselves about those.
func isOrdinary(text []byte) bool {
	var strict struct {
		Entries map[*string][]*struct {
			Entry `yaml:",inline"`
			Rest  map[string]any `yaml:",inline"`
		}
		Rest map[string]any `yaml:",inline"`
	}
	var keys struct {
		Entries map[string]any
		Rest    map[string]any `yaml:",inline"`
	}
	if yaml.UnmarshalStrict(text, &strict) != nil || yaml.UnmarshalStrict(text, &keys) != nil || strict.Entries == nil {
		return false
	}
	_, hasEmptyKey := keys.Entries[""]
	if hasEmptyKey || json.Valid(text) && json.Unmarshal(text, &struct{ Entries map[string][]Entry }{}) != nil {
		return false
	}
	for _, key := range []string{"entries", "version", "urls", "digest", "removed"} {
		if bytes.Count(bytes.ToLower(text), []byte(key)) != bytes.Count(text, []byte(key)) {
			return false
		}
	}
	// The caller decodes a byte-order mark, and these line breaks stay what they are inside a value.
	return !bytes.ContainsAny(text, "\ufeff\ufffd\u0085\u2028\u2029")
}
