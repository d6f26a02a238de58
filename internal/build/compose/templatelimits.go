package compose

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"text/template"
	"text/template/parse"

	"github.com/bundler/bundler/internal/base/bytesize"
)

const (
	// maxTemplate bounds a template, what it renders, and each text that it builds on the way.
	maxTemplate = 16 << 20
	maxActions  = 100_000
	// maxRounds bounds the loops and calls of a template, which need not write anything.
	maxRounds = 2_000_000
	// maxBuilt bounds all of those texts together. A list of 5,000 nodes, joined one by one in a variable, takes half.
	maxBuilt = 1 << 30
	// maxPadding is the largest width or precision that fmt heeds.
	maxPadding = 1_000_000
)

var (
	// roundMark is told from a template's own text by its address.
	roundMark = []byte{0}
	errRounds = fmt.Errorf("the template goes round more often than the limit of %d", maxRounds)
)

// markRound has body write roundMark whenever it runs, since text/template has no other way to be stopped.
func markRound(body *parse.ListNode) {
	body.Nodes = slices.Insert(body.Nodes, 0, parse.Node(&parse.TextNode{NodeType: parse.NodeText, Text: roundMark}))
}

func markLoops(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch parse.BranchNode
		switch node := node.(type) {
		case *parse.IfNode:
			branch = node.BranchNode
		case *parse.WithNode:
			branch = node.BranchNode
		case *parse.RangeNode:
			branch = node.BranchNode
			markRound(node.List)
		}
		markLoops(branch.List)
		markLoops(branch.ElseList)
	}
}

// output keeps a template's text, and counts its rounds.
type output struct {
	bytesize.Buffer
	rounds int
}

func (o *output) Write(p []byte) (int, error) {
	if len(p) == 0 || &p[0] != &roundMark[0] {
		return o.Buffer.Write(p)
	}
	o.rounds++
	if o.rounds > maxRounds {
		return 0, errRounds
	}
	return len(p), nil
}

var errText = fmt.Errorf("the template builds more text than the limit of %s at once or %s in all", bytesize.Size(maxTemplate), bytesize.Size(maxBuilt))

// textBudget counts the text that a template builds, which it may keep in variables and never write.
type textBudget struct{ built int64 }

// functions replaces each function of text/template that makes a new text.
func (b *textBudget) functions() template.FuncMap {
	functions := template.FuncMap{"printf": b.printf}
	for name, join := range map[string]func(...any) string{
		"print": fmt.Sprint, "println": fmt.Sprintln, "html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
	} {
		functions[name] = func(args ...any) (string, error) {
			return b.build(int64(len(args))*longest(args, 0), func() string { return join(args...) })
		}
	}
	return functions
}

var (
	// verbStart matches a verb up to its letter.
	verbStart   = regexp.MustCompile(`%[-+# .*\[\]0-9]*`)
	verbPadding = regexp.MustCompile(`\*|[0-9]+`)
)

func (b *textBudget) printf(format string, args ...any) (string, error) {
	var padding int64
	verbs := verbStart.FindAllString(format, maxActions+1)
	if len(verbs) > maxActions {
		return "", errText
	}
	for _, verb := range verbs {
		for _, number := range verbPadding.FindAllString(verb, -1) {
			n, err := strconv.ParseInt(number, 10, 64)
			if err != nil || n > maxPadding {
				n = maxPadding
			}
			padding = max(padding, n)
		}
	}
	// An argument that no verb takes is printed too.
	worst := int64(max(len(verbs), len(args))) * min(longest(args, padding), maxBuilt+1)
	return b.build(worst, func() string { return fmt.Sprintf(format, args...) })
}

// longest returns about the most that one of args can print as.
func longest(args []any, padding int64) (most int64) {
	for _, arg := range args {
		if text, ok := arg.(string); ok {
			most = max(most, int64(len(text))+padding)
		} else {
			// Each field of each item of a list is padded.
			most = max(most, int64(len(fmt.Sprint(arg)))*(1+padding))
		}
	}
	return most
}

// build refuses beforehand if the worst case is past the budget, since a single call can fill the memory.
func (b *textBudget) build(worst int64, text func() string) (string, error) {
	if worst > maxBuilt-b.built {
		return "", errText
	}
	built := text()
	b.built += int64(len(built))
	if len(built) > maxTemplate {
		return "", errText
	}
	return built, nil
}
