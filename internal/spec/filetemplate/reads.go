package filetemplate

import (
	"slices"
	"text/template"
	"text/template/parse"
)

// reads says which facts a template may read. It errs towards too many.
type reads struct {
	// fields has the name of every field that the template mentions, whatever it is a field of.
	fields map[string]bool
	// whole means that the template may print all the facts at once, as {{.}} does.
	whole bool
}

func (r reads) any(fields ...string) bool {
	return r.whole || slices.ContainsFunc(fields, func(name string) bool { return r.fields[name] })
}

// maxPasses limits how often a template is searched. One that passes the facts along further counts as printing them.
const maxPasses = 16

// search follows the value that holds all the facts through variables, with and calls.
type search struct {
	reads
	// The names of the variables and of the templates that may receive that value.
	variables, templates map[string]bool
}

func readsOf(t *template.Template) reads {
	s := search{reads{fields: map[string]bool{}}, map[string]bool{}, map[string]bool{t.Name(): true}}
	for range maxPasses {
		before := len(s.variables) + len(s.templates)
		for _, named := range t.Templates() {
			given := s.templates[named.Name()]
			s.list(named.Root, scope{dot: given, dollar: given})
		}
		if len(s.variables)+len(s.templates) == before {
			return s.reads
		}
	}
	s.whole = true
	return s.reads
}

// scope says whether . and $ may hold all the facts.
type scope struct{ dot, dollar bool }

func (s *search) list(list *parse.ListNode, in scope) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			if s.pipe(node.Pipe, in) && len(node.Pipe.Decl) == 0 {
				s.whole = true
			}
		case *parse.TemplateNode:
			if node.Pipe != nil && s.pipe(node.Pipe, in) {
				s.templates[node.Name] = true
			}
		case *parse.IfNode:
			s.pipe(node.Pipe, in)
			s.list(node.List, in)
			s.list(node.ElseList, in)
		case *parse.WithNode:
			s.list(node.List, scope{s.pipe(node.Pipe, in), in.dollar})
			s.list(node.ElseList, in)
		case *parse.RangeNode:
			s.pipe(node.Pipe, in)
			s.list(node.List, scope{false, in.dollar})
			s.list(node.ElseList, in)
		}
	}
}

// pipe reports whether a pipeline's result may be all the facts, or text that is made of them.
func (s *search) pipe(pipe *parse.PipeNode, in scope) (all bool) {
	for _, command := range pipe.Cmds {
		for _, arg := range command.Args {
			all = s.operand(arg, in) || all
		}
	}
	if all && (len(pipe.Cmds) > 1 || len(pipe.Cmds[0].Args) > 1) {
		s.whole = true
	}
	if all {
		for _, variable := range pipe.Decl {
			s.variables[variable.Ident[0]] = true
		}
	}
	return all
}

func (s *search) operand(node parse.Node, in scope) (all bool) {
	var fields []string
	switch node := node.(type) {
	case *parse.DotNode:
		return in.dot
	case *parse.PipeNode:
		return s.pipe(node, in)
	case *parse.FieldNode:
		fields = node.Ident
	case *parse.ChainNode:
		s.operand(node.Node, in)
		fields = node.Field
	case *parse.VariableNode:
		fields = node.Ident[1:]
		all = len(fields) == 0 && (s.variables[node.Ident[0]] || node.Ident[0] == "$" && in.dollar)
	}
	for _, name := range fields {
		s.fields[name] = true
	}
	return all
}
