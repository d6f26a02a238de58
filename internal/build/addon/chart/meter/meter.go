// Package meter stops Helm templates that would run without end, or use up the memory.
//
// text/template cannot be interrupted, and Helm does not expose the templates that it parses. So Instrument rewrites
// their source to report to a Meter, and Funcs replaces the functions that can do much work in one call. The budget
// counts work rather than time, so a chart gets the same verdict on every machine.
package meter

import (
	"context"
	"fmt"

	"github.com/bundler/bundler/internal/base/bytesize"
)

const (
	// maxSteps limits the work of one render. A step is about as much work as reading one field of a value.
	maxSteps = 50_000_000
	// maxValue limits any one string, list or dict.
	maxValue = 64 << 20
	// maxWritten limits what all templates write, including those that others include.
	maxWritten = 64 << 20
	// maxBuilt limits the results of all function calls together, any of which a template may keep.
	maxBuilt = 256 << 20
	// maxRecursion is just below Helm's own limit on include, whose error is a thousand calls long.
	maxRecursion = 1000
	// maxTplRecursion is lower, because each call of tpl copies the list of templates.
	maxTplRecursion = 100
	// maxCalls limits nested calls of all templates. An error grows at each of them as it is passed up.
	maxCalls = 1200
)

// Exceeded is the error for a template that is over a limit.
type Exceeded struct {
	// Template is the file that was being rendered, and Within is the named template that it had reached, if any.
	Template, Within string
	// Reason completes the sentence "The template ...".
	Reason string
}

func (e *Exceeded) Error() string {
	switch {
	case e.Template == "":
		return "it " + e.Reason
	case e.Within == "":
		return e.Template + " " + e.Reason
	}
	return fmt.Sprintf("%s, in %.200q, %s", e.Template, e.Within, e.Reason)
}

// Usage is what a render has used of each limit.
type Usage struct{ Steps, Written, Built, Keys int64 }

// Meter follows one render. It is not safe for concurrent use.
type Meter struct {
	Usage
	ctx context.Context
	err error

	// calls lists the templates that are running, outermost first, and running counts them by name.
	calls   []string
	running map[string]int
	// sources caches the instrumented form of what tpl is given.
	sources map[string]string
	// templates counts the templates that have been instrumented.
	templates int64

	instrumented, rehearsed bool
}

// New returns a Meter for a render of instrumented templates, which it also stops when ctx is done.
func New(ctx context.Context) *Meter {
	return &Meter{ctx: ctx, running: map[string]int{}, sources: map[string]string{}, instrumented: true}
}

// Replay returns a Meter for repeating, with the original templates, a render that m has seen to its end.
func (m *Meter) Replay() *Meter { return &Meter{ctx: m.ctx} }

// Err returns why m stopped the render: an *Exceeded, or the context's error. Helm's own error does not wrap it.
func (m *Meter) Err() error { return m.err }

// Rehearsed reports whether the render was given the same key or hash repeatedly, so that its output is of no use.
func (m *Meter) Rehearsed() bool { return m.rehearsed }

// stop ends the render. text/template turns a function's panic into an error, and no template can catch one.
func (m *Meter) stop(err error) {
	m.err = err
	panic(err)
}

func (m *Meter) refuse(format string, args ...any) {
	exceeded := &Exceeded{Reason: fmt.Sprintf(format, args...)}
	for i, name := range m.calls {
		if i == 0 {
			exceeded.Template = name
		} else if name != tplName {
			exceeded.Within = name
		}
	}
	m.stop(exceeded)
}

func (m *Meter) work(steps int64) {
	if err := m.ctx.Err(); err != nil {
		m.stop(err)
	}
	if steps > maxSteps-m.Steps {
		m.refuse("takes more than the limit of %d million steps", maxSteps/1_000_000)
	}
	m.Steps += steps
}

func (m *Meter) write(size int64) {
	m.Written += size
	if m.Written > maxWritten {
		m.refuse("writes more than the limit of %s", bytesize.Size(maxWritten))
	}
}

// fit takes a float, so that a product of a template's numbers cannot overflow.
func (m *Meter) fit(size float64) {
	if size > maxValue {
		m.refuse("makes a string, list or dict larger than the limit of %s", bytesize.Size(maxValue))
	}
}

func (m *Meter) build(size int64) {
	m.fit(float64(size))
	m.Built += size
	if m.Built > maxBuilt {
		m.refuse("makes more strings, lists and dicts than the limit of %s in all", bytesize.Size(maxBuilt))
	}
}

func (m *Meter) enter(name string) string {
	m.calls = append(m.calls, name)
	m.running[name]++
	switch {
	case name == tplName && m.running[name] > maxTplRecursion:
		m.refuse("nests calls of tpl deeper than the limit of %d", maxTplRecursion)
	case m.running[name] > maxRecursion:
		m.refuse("calls itself deeper than the limit of %d", maxRecursion)
	case len(m.calls) > maxCalls:
		m.refuse("nests templates deeper than the limit of %d", maxCalls)
	}
	m.work(3 * callSteps)
	return ""
}

func (m *Meter) leave() string {
	last := len(m.calls) - 1
	m.running[m.calls[last]]--
	m.calls = m.calls[:last]
	return ""
}
