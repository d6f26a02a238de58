package meter

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"text/template/parse"
)

// printer writes a parsed template back as source, with calls of the hooks added.
type printer struct{ strings.Builder }

func (p *printer) template(name string, body *parse.ListNode) {
	// A blank template must stay blank, because it does not replace an earlier one of the same name.
	if parse.IsEmptyTree(body) {
		p.WriteString(body.String())
		return
	}
	fmt.Fprintf(p, "{{%s %q}}", hookEnter, name)
	p.block(body)
	p.WriteString("{{" + hookLeave + "}}")
}

// block pays in advance for the list's own text and actions. The blocks inside it pay for theirs if they run.
func (p *printer) block(list *parse.ListNode) {
	steps, text := 2*callSteps, 0
	for _, node := range list.Nodes {
		steps += stepsOf(node)
		if literal, ok := node.(*parse.TextNode); ok {
			text += len(literal.Text)
		}
	}
	fmt.Fprintf(p, "{{%s %d %d}}", hookBlock, steps, text)
	for _, node := range list.Nodes {
		p.statement(node)
	}
}

func (p *printer) statement(node parse.Node) {
	switch node := node.(type) {
	case *parse.TextNode:
		p.Write(node.Text)
		if bytes.HasSuffix(node.Text, []byte("{")) {
			p.WriteString(` {{- ""}}`) // keeps the brace apart from those of the next action
		}
	case *parse.ActionNode:
		p.WriteString("{{")
		p.pipeline(node.Pipe)
		if len(node.Pipe.Decl) == 0 {
			p.WriteString(" | " + hookPrint)
		}
		p.WriteString("}}")
	case *parse.IfNode:
		p.branch("if", &node.BranchNode)
	case *parse.WithNode:
		p.branch("with", &node.BranchNode)
	case *parse.RangeNode:
		p.branch("range", &node.BranchNode)
	case *parse.TemplateNode:
		fmt.Fprintf(p, "{{template %q ", node.Name)
		if node.Pipe != nil {
			p.pipeline(node.Pipe)
		}
		p.WriteString("}}")
	default:
		p.WriteString(node.String())
	}
}

func (p *printer) branch(keyword string, node *parse.BranchNode) {
	p.WriteString("{{" + keyword + " ")
	p.pipeline(node.Pipe)
	if node.NodeType == parse.NodeRange {
		p.WriteString(" | " + hookRange)
	}
	p.WriteString("}}")
	p.block(node.List)
	if node.ElseList != nil {
		p.WriteString("{{else}}")
		p.block(node.ElseList)
	}
	p.WriteString("{{end}}")
}

func (p *printer) pipeline(pipe *parse.PipeNode) {
	for i, variable := range pipe.Decl {
		p.WriteString(variable.String())
		switch {
		case i < len(pipe.Decl)-1:
			p.WriteString(", ")
		case pipe.IsAssign:
			p.WriteString(" = ")
		default:
			p.WriteString(" := ")
		}
	}
	for i, command := range pipe.Cmds {
		if i > 0 {
			p.WriteString(" | ")
		}
		p.command(command, i > 0)
	}
}

func (p *printer) command(command *parse.CommandNode, isPiped bool) {
	name := ""
	if function, ok := command.Args[0].(*parse.IdentifierNode); ok {
		name = function.Ident
	}
	hook := argumentHooks[name]
	isNil := func(arg parse.Node) bool { return arg.Type() == parse.NodeNil }
	if hook == hookRead && len(command.Args) == 3 && !isPiped && slices.ContainsFunc(command.Args, isNil) {
		// A comparison with nil does not look into the value, which may therefore hold itself.
		hook = ""
	}
	if hook != "" && isPiped && len(command.Args) == 1 {
		p.WriteString(hook + " | ")
	}
	p.operand(command.Args[0])
	for i, arg := range command.Args[1:] {
		p.WriteString(" ")
		if hook != "" && !isNil(arg) && (i == 0 || hook == hookRead) {
			p.WriteString("(" + hook + " ")
			p.operand(arg)
			p.WriteString(")")
		} else {
			p.operand(arg)
		}
	}
	isMethod := name == "" && len(command.Args) > 1
	if isMethod || hook == hookEncode {
		p.WriteString(" | " + hookMade)
	}
}

func (p *printer) operand(node parse.Node) {
	switch node := node.(type) {
	case *parse.PipeNode:
		p.WriteString("(")
		p.pipeline(node)
		p.WriteString(")")
	case *parse.ChainNode:
		p.operand(node.Node)
		p.WriteString("." + strings.Join(node.Field, "."))
	default:
		p.WriteString(node.String())
	}
}

// stepsOf is the cost of running node once, without its blocks and without what its functions do.
func stepsOf(node parse.Node) (steps int) {
	switch node := node.(type) {
	case *parse.ActionNode:
		return callSteps + stepsOf(node.Pipe)
	case *parse.IfNode:
		return stepsOf(node.Pipe)
	case *parse.WithNode:
		return stepsOf(node.Pipe)
	case *parse.RangeNode:
		return stepsOf(node.Pipe)
	case *parse.TemplateNode:
		if node.Pipe != nil {
			return stepsOf(node.Pipe)
		}
	case *parse.PipeNode:
		for _, command := range node.Cmds {
			steps += commandSteps(command)
		}
	case *parse.ChainNode:
		return stepsOf(node.Node) + len(node.Field)
	case *parse.FieldNode:
		return len(node.Ident)
	case *parse.VariableNode:
		return len(node.Ident)
	case *parse.IdentifierNode:
		return callSteps
	}
	return max(steps, 1)
}

func commandSteps(command *parse.CommandNode) (steps int) {
	if len(command.Args) > 1 && command.Args[0].Type() != parse.NodeIdentifier {
		steps = methodSteps
	}
	for _, arg := range command.Args {
		steps += stepsOf(arg)
	}
	return steps
}
