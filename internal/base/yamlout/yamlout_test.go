package yamlout_test

import (
	"encoding/json"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/yamlout"
)

func TestLayout(t *testing.T) {
	t.Parallel()
	type role string
	type Inner struct {
		Size int64 `json:"size"`
	}
	type optional struct {
		On bool `json:"on,omitempty"`
	}
	value := struct {
		Role role `json:"role"`
		Inner
		Hidden  string         `json:"-"`
		Omitted []string       `json:"omitted,omitempty"`
		Address netip.Addr     `json:"address"`
		Empty   *optional      `json:"empty,omitempty"`
		Free    map[string]any `json:"free"`
	}{"agent", Inner{5}, "x", []string{}, netip.MustParseAddr("192.0.2.1"), &optional{}, map[string]any{
		"b": []any{[]any{nil, true}, map[string]any{"c": json.Number("1.50"), "d": []string(nil)}}, "a": map[string]any{}, "long key": "x\n",
	}}
	want := `role: agent
size: 5
address: "192.0.2.1"
empty:
free:
  "a": {}
  "b":
    - - null
      - true
    - "c": 1.50
      "d": []
  ? "long key"
  : "x\n"
`
	if got := string(yamlout.Style{Quote: strconv.Quote, MaxKey: 9}.Marshal(value)); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestOnlyTextThatABlockPreservesIsWrittenAsOne(t *testing.T) {
	t.Parallel()
	style := yamlout.Style{Quote: yamlout.Word, Blocks: true}
	for text, want := range map[string]string{
		"a\n\nb\n": "|\n  a\n\n  b", "a\nb": "|-\n  a\n  b", " a\nb": `" a\nb"`, "a\n\n": `"a\n\n"`, "a\r\n": `"a\r\n"`, "\n": `"\n"`, //nolint:gocritic // The spaces are what is tested.
	} {
		if got := strings.TrimSuffix(string(style.Marshal([]string{text})), "\n"); got != "- "+want {
			t.Errorf("%q: got %q", text, got)
		}
	}
}
