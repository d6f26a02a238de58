package handover

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// shape renders a page with a real parser, and returns the kinds of its nodes and the text of its code spans.
func shape(source []byte) (kinds, spans []string) {
	document := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		kinds = append(kinds, node.Kind().String())
		if node.Kind() == ast.KindCodeSpan {
			spans = append(spans, string(node.FirstChild().(*ast.Text).Value(source)))
		}
		return ast.WalkContinue, nil
	})
	return kinds, spans
}

func TestAnyTextStaysText(t *testing.T) {
	t.Parallel()
	pieces := []string{
		"`", "``", "|", `\`, `\|`, "\n", "\n\n# ", "\r", "<script>", "<!--", "[a](https://example.com)", "![a](b)", "**", "_", "&amp;",
		"https://example.com", "me@example.com", "\x1b[2J", "\u202e", "\u2028", "\U000e0041", "é", " x ", `\u0041`,
	}
	write := func(value string) []byte {
		var p page
		p.section(literal(value))
		p.table([]markdown{"A", "B"}, [][]markdown{{literal(value), literals([]string{value, value}, "")}})
		return p.bytes()
	}
	plain, _ := shape(write("plain"))
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		value := "x"
		for range 1 + random.IntN(5) {
			value += pieces[random.IntN(len(pieces))]
		}
		kinds, spans := shape(write(value))
		if strings.Join(kinds, " ") != strings.Join(plain, " ") {
			t.Fatalf("%q changes the page into %q", value, kinds)
		}
		if shown, err := strconv.Unquote(`"` + spans[1] + `"`); shown != value || err != nil {
			t.Fatalf("%q is shown as %q: %v", value, spans[1], err)
		}
	}
}
