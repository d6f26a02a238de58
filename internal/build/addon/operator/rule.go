package operator

import (
	"cmp"
	"fmt"
)

// rule derives one image, or finds one problem.
type rule struct {
	operator string
	each     func(scope) any
	when     condition
	optional condition

	image, pullPolicy value
	listHas           []value
	listRelease       value

	field           string
	ignores         []string
	because, remedy string
	problem, name   string
}

// need is an image that an operator pulls for an object.
type need struct {
	*rule
	object string
	// ref is as the operator writes it, and may be a pattern.
	ref, pullPolicy string
	optional        bool
	listHas         []string
	listRelease     string
	// operatorImage is "" if the operator is in no add-on.
	operatorImage string
}

func (c *compiler) rule(spec ruleSpec) *rule {
	switch derives := spec.Image != nil; {
	case derives && spec.Problem != "", !derives && spec.Problem == "" && spec.Ignores == nil:
		c.failf("a rule needs an image or a problem, unless it only ignores fields")
	case derives && spec.Field+spec.Remedy+spec.Because == "", spec.Problem != "" && spec.Remedy == "":
		c.failf("a rule must tell the user what to do; give it a field, a reason or a remedy")
	case (spec.Problem == "") != (spec.Name == ""):
		c.failf("a problem needs a name, and nothing else has one")
	}
	list, optional := cmp.Or(spec.List, &listSpec{}), c.fill(spec.Optional)
	r := &rule{
		operator: c.entry.Name, each: func(scope) any { return nil },
		when: c.condition(spec.When), optional: func(scope) bool { return optional == "always" },
		image: c.choices(spec.Image), pullPolicy: c.choices(spec.PullPolicy),
		listRelease: c.choices(list.Release), name: spec.Name,
		field: c.fill(spec.Field), because: c.fill(spec.Because), remedy: c.fill(spec.Remedy), problem: c.fill(spec.Problem),
	}
	for _, pattern := range list.Has {
		r.listHas = append(r.listHas, c.template(pattern))
	}
	if spec.Each != "" {
		r.each = c.node(c.fill(spec.Each))
	}
	if optional != "" && optional != "always" {
		r.optional = c.condition(optional)
	}
	if r.remedy+r.because == "" && r.field != "" {
		r.remedy = "set " + r.field
	}
	for _, field := range spec.Ignores {
		r.ignores = append(r.ignores, c.fill(field))
	}
	return r
}

func (r *rule) apply(s scope, out *report) {
	object := s.resource.String()
	out.ignore(object, r.field)
	for _, field := range r.ignores {
		out.ignore(object, field)
	}
	items, _ := r.each(s).([]any)
	for _, item := range orOne(items) {
		s.item = item
		switch {
		case !r.when(s):
		case r.problem != "":
			out.problem(object, r.name, r.problem+"; "+r.remedy)
		default:
			out.add(r.need(s))
		}
	}
}

func (r *rule) need(s scope) need {
	n := need{
		rule: r, object: s.resource.String(), ref: r.image(s), pullPolicy: r.pullPolicy(s), optional: r.optional(s),
		listRelease: r.listRelease(s), operatorImage: s.container.image,
	}
	for _, pattern := range r.listHas {
		n.listHas = append(n.listHas, pattern(s))
	}
	return n
}

// reason says why a part of the image's name is unknown.
func (n need) reason() string {
	switch {
	case n.because != "":
		return n.because
	case n.operatorImage == "":
		return "is chosen by the operator, which bundler finds in no add-on"
	}
	return fmt.Sprintf("is a default or a setting of %s that bundler does not know", n.operatorImage)
}
