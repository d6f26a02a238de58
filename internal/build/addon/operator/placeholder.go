package operator

import (
	"cmp"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/bundler/bundler/internal/format/kube"
)

var (
	filters = map[string]func(string) string{
		"dashes":  func(text string) string { return strings.ReplaceAll(text, "+", "-") },
		"noSlash": func(text string) string { return strings.TrimRight(text, "/") },
		"semver": func(text string) string {
			if version, err := semver.NewVersion(text); err == nil {
				return version.String()
			}
			return strings.TrimPrefix(text, "v")
		},
	}
	operatorFacts = map[string]func(*container) string{
		"image":      func(c *container) string { return c.image },
		"registry":   func(c *container) string { return c.ref.Registry },
		"repository": func(c *container) string { return c.ref.Repository },
		"version":    func(c *container) string { return releaseOf(c.ref.Tag) },
		"namespace":  func(c *container) string { return c.namespace },
	}
)

// placeholder compiles SOURCE, SOURCE|FILTER, or SOURCE~REGEXP, which gives what the expression's one group matches.
func (c *compiler) placeholder(text string) value {
	var filter func(string) string
	if source, expression, captures := strings.Cut(text, "~"); captures {
		text, filter = source, c.capture(expression)
	} else if source, name, filtered := strings.Cut(text, "|"); filtered {
		text, filter = source, filters[name]
		if filter == nil {
			c.failf("there is no filter %s", name)
		}
	}
	get := c.source(text)
	return func(s scope) string {
		got := get(s)
		if filter == nil || got == "" || got == unknown {
			return got
		}
		return filter(got)
	}
}

func (c *compiler) capture(expression string) func(string) string {
	compiled := c.regexp(expression)
	if compiled.NumSubexp() != 1 {
		c.failf("%q must have one group", expression)
	}
	return func(text string) string {
		if match := compiled.FindStringSubmatch(text); match != nil {
			return match[1]
		}
		return ""
	}
}

func (c *compiler) source(text string) value {
	root, rest, _ := strings.Cut(text, ".")
	switch {
	case root == "env":
		return func(s scope) string {
			variable, _ := s.container.env(rest)
			return textOf(variable)
		}
	case root == "setting" && c.entry.Settings != nil:
		return c.setting(rest)
	case root == "flag":
		return func(s scope) string { return textOf(s.container.flag(rest)) }
	case root == "operator" && operatorFacts[rest] != nil:
		return func(s scope) string { return operatorFacts[rest](s.container) }
	case root == "default":
		return c.compiledDefault(rest)
	case text == "namespace":
		return func(s scope) string { return s.resource.In }
	case c.entry.Let[text] != nil:
		return c.variable(text)
	}
	get := c.node(text)
	return func(s scope) string { return textOf(get(s)) }
}

func (c *compiler) variable(name string) value {
	compiled, begun := c.compiled[name]
	if begun && compiled == nil {
		c.failf("the variable %s depends on itself", name)
	} else if !begun {
		c.compiled[name], c.used[name] = nil, true
		c.compiled[name] = c.choices(c.entry.Let[name])
	}
	return c.compiled[name]
}

// setting gives an entry of the first of the operator's ConfigMaps and Secrets that has it.
func (c *compiler) setting(key string) value {
	var objects []func(scope) kube.Object
	for _, spec := range c.entry.Settings {
		objects = append(objects, c.lookup(spec))
	}
	return func(s scope) string {
		for _, find := range objects {
			if text, found := find(s).Entry(key); found {
				return textOf(text)
			}
		}
		return ""
	}
}

// compiledDefault gives a default of the operator's release. It is unknown for a release that the table lacks.
func (c *compiler) compiledDefault(name string) value {
	byRelease := map[string]string{}
	for text, releases := range c.entry.Defaults[name] {
		for _, release := range releases {
			if byRelease[release] != "" || releaseOf(release) != release {
				c.failf("default %s: %s is repeated, or is not x.y.z", name, release)
			}
			byRelease[release] = text
		}
	}
	if len(byRelease) == 0 {
		c.failf("there is no default %s", name)
	}
	tag := c.template(cmp.Or(c.entry.Release, "{operator.version}"))
	return func(s scope) string { return cmp.Or(byRelease[releaseOf(tag(s))], unknown) }
}
