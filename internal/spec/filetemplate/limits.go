package filetemplate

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
	// MaxSize limits the size of a template, of its output, and of each string that it builds.
	MaxSize    = 16 << 20
	maxActions = 100_000
	// maxRounds limits loop iterations and template calls, which can run forever without any output.
	maxRounds = 2_000_000
	// maxDepth limits nested template calls. An error takes quadratic time to get out of loops that are nested deeply.
	maxDepth = 1000
	// maxBuilt limits the total size of those strings. Appending 5,000 nodes to a variable one by one uses half of it.
	maxBuilt = 1 << 30
	// maxPadding is the largest width or precision that fmt accepts.
	maxPadding = 1_000_000
)

var (
	// The marks are recognized by their addresses, so a template's own output is never mistaken for one.
	roundMark, enterMark, leaveMark = []byte{0}, []byte{0}, []byte{0}

	errDepth  = fmt.Errorf("the template nests calls deeper than the limit of %d", maxDepth)
	errRounds = fmt.Errorf("the template runs more loop iterations and calls than the limit of %d", maxRounds)
)

// markRound makes body write roundMark each time it runs. A failed write is the only way to stop text/template.
func markRound(body *parse.ListNode) {
	body.Nodes = slices.Insert(body.Nodes, 0, writing(roundMark))
}

// markCall makes a template write enterMark as it starts, and leaveMark as it ends.
func markCall(body *parse.ListNode) {
	body.Nodes = slices.Concat([]parse.Node{writing(enterMark)}, body.Nodes, []parse.Node{writing(leaveMark)})
}

func writing(mark []byte) parse.Node { return &parse.TextNode{NodeType: parse.NodeText, Text: mark} }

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

// output collects a template's output, and counts the marks.
type output struct {
	bytesize.Buffer
	rounds, depth int
	// strict refuses a fact that the node lacks.
	strict bool
}

func (o *output) Write(p []byte) (int, error) {
	switch {
	case len(p) == 0:
	case &p[0] == &roundMark[0]:
		o.rounds++
	case &p[0] == &enterMark[0]:
		o.depth++
	case &p[0] == &leaveMark[0]:
		o.depth--
	case o.strict && string(p) == noValue:
		return 0, ErrUnknown
	default:
		return o.Buffer.Write(p)
	}
	switch {
	case o.rounds > maxRounds:
		return 0, errRounds
	case o.depth > maxDepth:
		return 0, errDepth
	}
	return len(p), nil
}

var errText = fmt.Errorf("the template builds more text than the limit of %s at once or %s in all", bytesize.Size(MaxSize), bytesize.Size(maxBuilt))

// textBudget limits the strings that a template builds, because it can keep them in variables without writing them.
type textBudget struct {
	built int64
	// strict refuses a fact that the node lacks.
	strict bool
}

// functions returns a metered replacement for each built-in template function that builds a string.
func (b *textBudget) functions() template.FuncMap {
	functions := template.FuncMap{"printf": b.printf}
	for name, join := range map[string]func(...any) string{
		"print": fmt.Sprint, "println": fmt.Sprintln, "html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
	} {
		functions[name] = func(args ...any) (string, error) {
			return b.build(args, int64(len(args))*longest(args, 0), func() string { return join(args...) })
		}
	}
	return functions
}

var (
	// verbStart matches a printf verb up to its final letter.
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
	// fmt also prints the arguments that no verb consumes.
	worst := int64(max(len(verbs), len(args))) * min(longest(args, padding), maxBuilt+1)
	return b.build(args, worst, func() string { return fmt.Sprintf(format, args...) })
}

// longest estimates the longest text that any one of args prints as.
func longest(args []any, padding int64) (most int64) {
	for _, arg := range args {
		if text, ok := arg.(string); ok {
			most = max(most, int64(len(text))+padding)
		} else {
			// fmt pads every field of every item of a list.
			most = max(most, int64(len(fmt.Sprint(arg)))*(1+padding))
		}
	}
	return most
}

// build checks the worst case against the budget before it calls text, because one call can exhaust memory.
func (b *textBudget) build(args []any, worst int64, text func() string) (string, error) {
	if b.strict && slices.ContainsFunc(args, func(arg any) bool { return arg == nil || arg == unknown }) {
		return "", ErrUnknown
	}
	if worst > maxBuilt-b.built {
		return "", errText
	}
	built := text()
	b.built += int64(len(built))
	if len(built) > MaxSize {
		return "", errText
	}
	return built, nil
}
