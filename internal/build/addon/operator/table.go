package operator

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"sigs.k8s.io/yaml"
)

//go:embed table/*.yaml
var files embed.FS

// table returns the operators. Its files are part of the program and are loaded by a test, so an error is a bug.
var table = sync.OnceValue(func() []*operator {
	operators, err := loadAll(files)
	if err != nil {
		panic(err)
	}
	return operators
})

// entry is one file of the table.
type entry struct {
	Name   string `json:"name"`
	Source source `json:"source"`
	// Operator has conditions, any of which marks a container as the operator.
	Operator []string `json:"operator"`
	// Config names the operator's configuration file, which a ConfigMap holds.
	Config string `json:"config"`
	// Settings are ConfigMaps and Secrets that the operator reads through the API, the strongest first.
	Settings []lookupSpec `json:"settings"`
	// Defaults lists, for each name and value, the releases that have that value compiled in.
	Defaults map[string]map[string][]string `json:"defaults"`
	// Release is the tag that selects among Defaults, if it is not that of the operator's image.
	Release string                `json:"release"`
	Let     map[string]choices    `json:"let"`
	Lookup  map[string]lookupSpec `json:"lookup"`
	Rules   []ruleSpec            `json:"rules"`
}

// source says where an entry's facts were read.
type source struct {
	Repository string   `json:"repository"`
	Version    string   `json:"version"`
	Files      []string `json:"files"`
}

// choices are texts of which the first that applies gives the value.
type choices []string

// lookupSpec names another object of the cluster.
type lookupSpec struct {
	Kind      choices `json:"kind"`
	Namespace choices `json:"namespace"`
	Name      choices `json:"name"`
}

type ruleSpec struct {
	// Kinds are group/Kind. Without any, the rule is about the operator's own workload.
	Kinds []string `json:"kinds"`
	// For repeats the rule, with each <name> in it replaced.
	For []map[string]string `json:"for"`
	// Each is the path of a list, for each item of which the rule applies, or once if there are none.
	Each string `json:"each"`
	When string `json:"when"`

	Image      choices `json:"image"`
	PullPolicy choices `json:"pullPolicy"`
	// Optional is "always", or the condition under which the image is bundled only if it exists.
	Optional string `json:"optional"`
	// Field is where the object can set the image. What the search found there, or in Ignores, is discarded.
	Field   string   `json:"field"`
	Ignores []string `json:"ignores"`
	// Because completes "where * ...", and Remedy is the first remedy. With neither, that is "set Field".
	Because string `json:"because"`
	Remedy  string `json:"remedy"`
	// List tells a vendor's list, which is trusted to be complete, from any other.
	List *listSpec `json:"list"`

	// Problem takes the place of Image in a rule about something other than an image that the site would lack.
	Problem string `json:"problem"`
	// Name ends the name of the problem's finding.
	Name string `json:"name"`
}

type listSpec struct {
	// Has are patterns that only the vendor's list matches. One match is enough.
	Has []string `json:"has"`
	// Release is an image of this release. A list that has it only under other tags is for another release.
	Release choices `json:"release"`
}

// operator is an entry, ready to be applied.
type operator struct {
	recognise value
	// kinds has the kinds that the rules are about. "" stands for the operator's workload.
	kinds map[string]bool
	// compile returns the rules by kind. Most builds need none of them, so it does its work on the first call.
	compile func() (map[string][]*rule, error)
}

// rulesFor panics for the same reason as table.
func (op *operator) rulesFor(kind string) []*rule {
	if !op.kinds[kind] {
		return nil
	}
	rules, err := op.compile()
	if err != nil {
		panic(err)
	}
	return rules[kind]
}

func loadAll(dir fs.FS) ([]*operator, error) {
	names, err := fs.Glob(dir, "table/*.yaml")
	if err != nil {
		return nil, err
	}
	operators := make([]*operator, len(names))
	for i, name := range names {
		data, err := fs.ReadFile(dir, name)
		if err == nil {
			operators[i], err = load(data)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return operators, nil
}

func load(data []byte) (*operator, error) {
	var e entry
	if err := yaml.UnmarshalStrict(data, &e); err != nil {
		return nil, err
	}
	if e.Name == "" || e.Source.Repository == "" || e.Source.Version == "" || len(e.Source.Files) == 0 {
		return nil, errors.New("an entry needs a name, and a source with a repository, a version and files")
	}
	c := newCompiler(&e)
	var marks choices
	for _, condition := range e.Operator {
		marks = append(marks, condition+" => yes")
	}
	op := &operator{recognise: c.choices(marks), kinds: map[string]bool{}}
	c.eachRule(func(_ ruleSpec, kinds []string) {
		for _, kind := range kinds {
			op.kinds[kind] = true
		}
	})
	op.compile = sync.OnceValues(func() (map[string][]*rule, error) {
		rules := map[string][]*rule{}
		c.eachRule(func(spec ruleSpec, kinds []string) {
			compiled := c.rule(spec)
			for _, kind := range kinds {
				rules[kind] = append(rules[kind], compiled)
			}
		})
		return rules, c.finish()
	})
	return op, errors.Join(c.errs...)
}

// eachRule begins each rule of the entry once for each set of its parameters.
func (c *compiler) eachRule(visit func(spec ruleSpec, kinds []string)) {
	for _, spec := range c.entry.Rules {
		for _, parameters := range orOne(spec.For) {
			c.begin(parameters)
			var kinds []string
			for _, kind := range orOne(spec.Kinds) {
				kinds = append(kinds, c.fill(kind))
			}
			visit(spec, kinds)
		}
	}
}

// orOne returns items, or a single zero value if there are none.
func orOne[T any](items []T) []T {
	if len(items) == 0 {
		return make([]T, 1)
	}
	return items
}
