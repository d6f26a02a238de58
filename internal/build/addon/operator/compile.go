package operator

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// unknown stands for text that cannot be known at the build. An image that contains it is a pattern.
const unknown = "*"

var (
	parameter   = regexp.MustCompile(`<[a-z]+>`)
	placeholder = regexp.MustCompile(`\{([^{}]*)\}`)
	comparison  = regexp.MustCompile(`^(!?)\{([^{}]*)\}(?: (==|~|has|is) (.+))?$`)
	fullVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+`)
)

// scope is what a rule is applied to.
type scope struct {
	cluster   *cluster
	resource  Resource
	item      any
	container *container
}

// A value is "" if it is not set.
type (
	value     func(scope) string
	condition func(scope) bool
)

// compiler turns the texts of an entry into functions, and collects the mistakes in them.
type compiler struct {
	entry      *entry
	parameters map[string]string
	// compiled holds the variables of the current rule. One that is nil is being compiled.
	compiled map[string]value
	used     map[string]bool
	errs     []error
}

func newCompiler(e *entry) *compiler {
	return &compiler{entry: e, compiled: map[string]value{}, used: map[string]bool{}}
}

// begin starts a rule. Variables are compiled anew, because they may contain its parameters.
func (c *compiler) begin(parameters map[string]string) {
	c.parameters, c.compiled = parameters, map[string]value{}
}

func (c *compiler) failf(format string, args ...any) {
	c.errs = append(c.errs, fmt.Errorf(format, args...))
}

func (c *compiler) finish() error {
	for _, name := range slices.Sorted(maps.Keys(c.entry.Let)) {
		if !c.used[name] {
			c.failf("nothing uses the variable %s", name)
		}
	}
	return errors.Join(c.errs...)
}

// fill replaces the parameters in a text.
func (c *compiler) fill(text string) string {
	return parameter.ReplaceAllStringFunc(text, func(name string) string {
		filled, found := c.parameters[strings.Trim(name, "<>")]
		if !found {
			c.failf("%q: the rule has no parameter %s", text, name)
		}
		return filled
	})
}

// choices compiles texts of the form "[CONDITION =>] TEMPLATE". A condition with no template after it gives "".
func (c *compiler) choices(texts choices) value {
	conditions, templates := make([]condition, len(texts)), make([]value, len(texts))
	for i, text := range texts {
		when, then, conditional := strings.Cut(text, " =>")
		if !conditional {
			when, then = "", text
		}
		conditions[i] = c.condition(when)
		if then != "" {
			templates[i] = c.template(strings.TrimSpace(then))
		}
	}
	return func(s scope) string {
		for i, template := range templates {
			if !conditions[i](s) {
				continue
			}
			if template == nil {
				break
			}
			if text := template(s); text != "" {
				return text
			}
		}
		return ""
	}
}

// template compiles a text with placeholders. It gives "" if one of them is not set, unless that one ends in "?".
func (c *compiler) template(text string) value {
	text = c.fill(text)
	literals := placeholder.Split(text, -1)
	if strings.ContainsAny(strings.Join(literals, ""), "{} ") {
		c.failf("%q has a stray brace or space", text)
	}
	var values []value
	var optional []bool
	for _, match := range placeholder.FindAllStringSubmatch(text, -1) {
		inner, mayBeEmpty := strings.CutSuffix(match[1], "?")
		values, optional = append(values, c.placeholder(inner)), append(optional, mayBeEmpty)
	}
	return func(s scope) string {
		out := literals[0]
		for i, get := range values {
			part := get(s)
			if part == "" && !optional[i] {
				return ""
			}
			out += part + literals[i+1]
		}
		return out
	}
}

// condition compiles comparisons that are joined by " && ". An empty one holds.
func (c *compiler) condition(text string) condition {
	var all []condition
	for term := range strings.SplitSeq(c.fill(text), " && ") {
		match := comparison.FindStringSubmatch(term)
		if match != nil {
			negated, get, test := match[1] == "!", c.placeholder(match[2]), c.test(match[3], match[4])
			all = append(all, func(s scope) bool { return test(get(s)) != negated })
		} else if term != "" {
			c.failf("%q is not a comparison", term)
		}
	}
	return func(s scope) bool {
		return !slices.ContainsFunc(all, func(holds condition) bool { return !holds(s) })
	}
}

func (c *compiler) test(verb, operand string) func(string) bool {
	switch verb {
	case "==":
		return func(text string) bool { return text == operand }
	case "~":
		return c.regexp(operand).MatchString
	case "has":
		return func(text string) bool { return slices.Contains(strings.Split(text, ","), operand) }
	case "is":
		versions, err := semver.NewConstraint(operand)
		if err != nil {
			c.failf("%q: %w", operand, err)
		}
		return func(text string) bool {
			version, err := semver.NewVersion(fullVersion.FindString(text))
			return err == nil && versions.Check(version)
		}
	}
	return func(text string) bool { return text != "" }
}

func (c *compiler) regexp(text string) *regexp.Regexp {
	compiled, err := regexp.Compile(text)
	if err != nil {
		c.failf("%w", err)
		return parameter
	}
	return compiled
}
