package chart

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"github.com/bundler/bundler/internal/base/failure"
)

// crdSource matches the files that Helm installs from crds/, in the top chart or in a subchart.
var crdSource = regexp.MustCompile(anyChart + `crds/.*\.(?i:yaml|yml|json)$`)

// HasCRDs reports whether the chart or a subchart, enabled or not, has manifests in crds/.
func (c *Chart) HasCRDs() bool { return slices.ContainsFunc(c.files.names(), crdSource.MatchString) }

// WithoutCRDs returns the chart without the manifests in any crds/. The result does not depend on values.
func (c *Chart) WithoutCRDs() *Chart {
	content := maps.Clone(c.files)
	maps.DeleteFunc(content, func(name string, _ []byte) bool { return crdSource.MatchString(name) })
	return &Chart{name: c.name, version: c.version, files: content, lacksCRDs: true}
}

// CheckWithoutCRDs fails if any of releases renders differently without crds/, as when a template reads it by .Files.
func (c *Chart) CheckWithoutCRDs(releases []Release) error {
	lighter, funcs := c.WithoutCRDs(), repeatableFuncs()
	for _, r := range releases {
		before, err := c.render(r, funcs)
		if err != nil {
			return failure.Input.Errorf("%s: %w", c, err)
		}
		reader := "a template"
		if after, err := lighter.render(r, funcs); err == nil {
			reader = firstDifference(before.Files, after.Files)
			if reader == "" {
				continue
			}
		}
		return failure.Input.Errorf("%s fits RKE2 only without the files in crds/, but %s reads them; turn that template off in the values, "+
			"since bundler installs and upgrades these CRDs itself, or %s", c, reader, trimRemedy)
	}
	return nil
}

// firstDifference names a template whose output is not the same in both renders, or returns "".
func firstDifference(before, after []File) string {
	count := map[File]int{}
	for _, file := range before {
		count[file]++
	}
	for _, file := range after {
		count[file]--
	}
	for _, file := range slices.Concat(before, after) {
		if count[file] != 0 && !crdFile.MatchString(file.Path) {
			return file.Path
		}
	}
	return ""
}

// varyingFuncs are the template functions whose result is random or depends on the clock.
var varyingFuncs = []string{
	"randAlpha", "randAlphaNum", "randAscii", "randNumeric", "randBytes", "randInt", "shuffle", "uuidv4", "now", "ago",
	"bcrypt", "htpasswd", "encryptAES", "genPrivateKey", "genCA", "genCAWithKey",
	"genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey",
}

// repeatableFuncs returns deterministic template functions, so that renders which generate passwords can be compared.
func repeatableFuncs() template.FuncMap {
	funcs := template.FuncMap{
		// Sprig lists a map's keys and values in Go's random order.
		"keys": func(dicts ...map[string]any) []string {
			keys := []string{}
			for _, dict := range dicts {
				keys = append(keys, slices.Sorted(maps.Keys(dict))...)
			}
			return keys
		},
		"values": func(dict map[string]any) []any {
			values := []any{}
			for _, key := range slices.Sorted(maps.Keys(dict)) {
				values = append(values, dict[key])
			}
			return values
		},
	}
	original := sprig.TxtFuncMap()
	for _, name := range varyingFuncs {
		funcs[name] = memoize(reflect.ValueOf(original[name]))
	}
	return funcs
}

func memoize(f reflect.Value) any {
	results := map[string][]reflect.Value{}
	return reflect.MakeFunc(f.Type(), func(args []reflect.Value) []reflect.Value {
		key := ""
		for _, arg := range args {
			key += fmt.Sprintf("%#v,", arg.Interface())
		}
		if results[key] == nil {
			results[key] = f.Call(args)
		}
		return results[key]
	}).Interface()
}
