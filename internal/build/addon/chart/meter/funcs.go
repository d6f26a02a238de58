package meter

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
)

var (
	// leftToHelm are the functions of Sprig that Helm removes or defines differently.
	leftToHelm = strings.Fields("env expandenv getHostByName fail toJson mustToJson fromJson")
	// free are the functions that look at no more than the top of a value, and make nothing large.
	free = strings.Fields(`default empty coalesce all any ternary typeOf typeIs typeIsLike kindOf kindIs get set unset
		hasKey dig first last slice`)
	// shallow are those that make a list or a dict without looking into its items, which may hold the whole chart.
	shallow = strings.Fields(`list tuple dict append push prepend concat rest initial reverse compact chunk pluck keys
		values pick omit`)
)

// call is a function of a template. The last of args is a slice if the function is variadic.
type call func(args []reflect.Value) []reflect.Value

// Funcs returns the functions to give to Helm. They include custom, which take the place of those of the same names.
func (m *Meter) Funcs(custom template.FuncMap) template.FuncMap {
	funcs := sprig.TxtFuncMap()
	for _, name := range leftToHelm {
		delete(funcs, name)
	}
	maps.Copy(funcs, template.FuncMap{
		"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
	})
	maps.Copy(funcs, custom)
	for name, f := range funcs {
		funcs[name] = m.wrap(withoutMust(name), reflect.ValueOf(f))
	}
	if m.instrumented {
		maps.Copy(funcs, m.hooks())
	}
	return funcs
}

// withoutMust turns mustDeepCopy into deepCopy, since each such pair does the same work.
func withoutMust(name string) string {
	if rest, ok := strings.CutPrefix(name, "must"); ok {
		return strings.ToLower(rest[:1]) + rest[1:]
	}
	return name
}

// wrap keeps the function's type, so that templates call it in the same way and get the same errors.
func (m *Meter) wrap(name string, f reflect.Value) any {
	run := call(f.Call)
	if f.Type().IsVariadic() {
		run = f.CallSlice
	}
	switch {
	case slices.Contains(free, name):
		return f.Interface()
	case name == "merge" || name == "mergeOverwrite":
		run = m.merging(run)
	case keyCosts[name] > 0:
		run = m.generating(name, run)
	default:
		run = m.paying(name, run)
	}
	return reflect.MakeFunc(f.Type(), run).Interface()
}

func (m *Meter) paying(name string, run call) call {
	isShallow, foresee := slices.Contains(shallow, name), forecasts[name]
	return func(args []reflect.Value) []reflect.Value {
		var read extent
		for i := 0; i < len(args) && !isShallow; i++ {
			e := m.read(args[i])
			read = extent{read.nodes + e.nodes, read.text + e.text}
		}
		var expected cost
		if foresee != nil {
			expected = foresee(args, read)
		}
		m.fit(expected.size)
		m.work(callSteps + read.text/32 + int64(min(max(expected.steps, 0), maxSteps+1)))
		results := run(args)
		m.made(results[0])
		if name == "deepCopy" {
			m.build(read.text + keySize*read.nodes)
		}
		return results
	}
}

// merging merges one source at a time, because each changes what the next one overlaps.
func (m *Meter) merging(run call) call {
	return func(args []reflect.Value) []reflect.Value {
		dst, sources := args[0], args[1]
		results := run([]reflect.Value{dst, sources.Slice(0, 0)})
		for i := range sources.Len() {
			var e extent
			before := ownSize(dst)
			m.overlap(dst, sources.Index(i), 0, &e)
			m.work(callSteps + 5*e.nodes)
			results = run([]reflect.Value{dst, sources.Slice(i, i+1)})
			// Sprig returns something other than a dict if the merge fails.
			if dst = asDict(results[0]); !dst.IsValid() {
				break
			}
			m.build(max(ownSize(dst)-before, 0))
		}
		return results
	}
}

const (
	// maxKeys limits the calls of the functions in keyCosts, weighted by their cost.
	maxKeys = 1000
	// rehearseAfter is how many of those are really made before it is known that the render ends.
	rehearseAfter = 20
	// A private key of RSA or DSA is larger than that of a certificate.
	largeKeyCost = 10
)

// keyCosts lists the functions that take a tenth of a second or so.
var keyCosts = map[string]int64{
	"genPrivateKey": largeKeyCost, "genCA": 1, "genSelfSignedCert": 1, "genSignedCert": 1,
	"bcrypt": 1, "htpasswd": 1, "derivePassword": 1,
	"genCAWithKey": 1, "genSelfSignedCertWithKey": 1, "genSignedCertWithKey": 1,
}

// generating repeats an earlier result once a render has made many keys. An endless loop thus reaches the limit in
// seconds, where making the keys would take minutes.
func (m *Meter) generating(name string, run call) call {
	var last []reflect.Value
	return func(args []reflect.Value) []reflect.Value {
		m.work(callSteps)
		if name == "genPrivateKey" && (args[0].String() == "ecdsa" || args[0].String() == "ed25519") {
			m.work(1000)
			return run(args)
		}
		m.Keys += keyCosts[name]
		switch {
		case m.Keys > maxKeys:
			m.refuse("makes more than the limit of %d certificates and password hashes, or %d private keys", maxKeys, maxKeys/largeKeyCost)
		case m.Keys > rehearseAfter && m.instrumented && last != nil:
			m.rehearsed = true
		default:
			last = run(args)
		}
		return last
	}
}
