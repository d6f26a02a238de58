package operator

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestTheTableLoadsAndTheManualListsEveryEntry(t *testing.T) {
	t.Parallel()
	operators, err := loadAll(files)
	for _, op := range operators {
		_, compileErr := op.compile()
		err = errors.Join(err, compileErr)
	}
	if err != nil {
		t.Fatal(err)
	}
	manual, err := os.ReadFile("../../../../docs/reference/operators.md")
	if err != nil {
		t.Fatal(err)
	}
	names, _ := fs.Glob(files, "table/*.yaml")
	for _, name := range names {
		data, _ := files.ReadFile(name)
		var e entry
		if err := yaml.Unmarshal(data, &e); err != nil || !strings.Contains(string(manual), "`"+strings.TrimPrefix(e.Source.Repository, "github.com/")+"`") {
			t.Errorf("the manual does not list %s (%v)", e.Source.Repository, err)
		}
	}
}

func TestAMistakeInAnEntryIsRefused(t *testing.T) {
	t.Parallel()
	const head = "name: x\nsource: {repository: r, version: v, files: [f]}\n"
	rule := func(text string) string { return head + "rules: [{field: f, " + text + "}]\n" }
	for text, want := range map[string]string{
		"name: x":                                     "needs a name, and a source",
		rule(`imgae: [a]`):                            "unknown field",
		rule(`when: "{spec.a}"`):                      "needs an image or a problem",
		rule(`image: ["{sepc.a}"]`):                   "neither a source",
		rule(`image: ["{spec.a"]`):                    "stray brace",
		rule(`image: ["{spec.a[0]}"]`):                "not a step",
		rule(`image: ["{spec.a|upper}"]`):             "no filter",
		rule(`image: ["{spec.a~b}"]`):                 "one group",
		rule(`image: ["{default.a}"]`):                "no default",
		rule(`problem: a, remedy: b`):                 "a problem needs a name",
		rule(`image: [<a>]`):                          "no parameter",
		rule(`image: [a], when: "{spec.a} = b"`):      "not a comparison",
		rule(`image: [a], when: "{spec.a} ~ ("`):      "regexp",
		rule(`image: [a], when: "{spec.a} is new"`):   "constraint",
		rule(`image: [a]`) + "let: {a: [b]}":          "nothing uses",
		rule(`image: ["{a}"]`) + `let: {a: ["b{a}"]}`: "depends on itself",
		rule(`image: ["{default.a}"]`) + "defaults: {a: {b: [1.0.0], c: [1.0.0]}}": "repeated",
	} {
		op, err := load([]byte(text))
		if err == nil {
			_, err = op.compile()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v, want %q", text, err, want)
		}
	}
}
