package repoindex

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	yaml2 "go.yaml.in/yaml/v2"
	yaml4 "go.yaml.in/yaml/v4"
	sigs "sigs.k8s.io/yaml"
)

type object = map[string]any

// awkward are pieces of text that mean something to a YAML parser.
var awkward = []string{
	"\n", "\n", "\n\n", " ", " ", "  ", "\t", "- ", ": ", ":", " #", "#", "'", `"`, `\`, "[", "]", "{", "}", ",", "|", ">", "&a", "*a", "!", "? ",
	"---", "...", "%", "entries:", "version: 9.9.9", "urls:", "app:", "é", "😀", "null", "word", strings.Repeat("long ", 30),
}

type generator struct{ *rand.Rand }

func (g generator) text() string {
	var text strings.Builder
	for range g.IntN(8) {
		text.WriteString(awkward[g.IntN(len(awkward))])
	}
	return text.String()
}

func (g generator) noise(depth int) any {
	switch kind := g.IntN(8); {
	case kind == 0 && depth < 3:
		return []any{g.noise(depth + 1), g.noise(depth + 1)}
	case kind == 1 && depth < 3:
		return object{"k" + g.text(): g.noise(depth + 1), "version": g.noise(depth + 1), "urls": []any{}}
	case kind == 2:
		return []any{nil, 1.5, true, object{}}[g.IntN(4)]
	}
	return g.text()
}

func (g generator) index() object {
	charts := object{}
	for i := range 1 + g.IntN(4) {
		var entries []any
		for j := range g.IntN(5) {
			entries = append(entries, object{
				"annotations": g.noise(0), "description": g.text(), "digest": g.text(), "keywords": g.noise(0), "removed": g.IntN(6) == 0,
				"urls": []any{"https://charts.test/" + g.text(), g.text()}[:g.IntN(3)], "version": fmt.Sprintf("1.%d.0%s", j, g.text()), "zone": g.noise(0),
			})
			if g.IntN(10) == 0 {
				entries = append(entries, nil)
			}
		}
		charts[fmt.Sprint("chart-", i)] = entries
	}
	return object{"annotations": g.noise(0), "entries": charts, "serverInfo": g.noise(0)}
}

// restyle gives some of the nodes another style, an anchor or a comment.
func (g generator) restyle(node *yaml4.Node) {
	styles := []yaml4.Style{yaml4.SingleQuotedStyle, yaml4.DoubleQuotedStyle, yaml4.LiteralStyle, yaml4.FoldedStyle}
	switch kind := g.IntN(12); {
	case kind == 0:
		node.Anchor = "id001"
	case kind < 3 && node.Kind != yaml4.ScalarNode:
		node.Style = yaml4.FlowStyle
	case kind < 5 && node.ShortTag() == "!!str":
		node.Style = styles[g.IntN(len(styles))]
	}
	for i, child := range node.Content {
		if node.Kind != yaml4.MappingNode || i%2 == 1 {
			g.restyle(child)
		} else if g.IntN(8) == 0 {
			child.Style, child.HeadComment = styles[g.IntN(2)], "it's [a comment: "
		}
	}
}

func (g generator) write(index object) ([]byte, error) {
	switch g.IntN(8) {
	case 0:
		return sigs.Marshal(index)
	case 1:
		return yaml2.Marshal(index)
	case 2:
		return json.Marshal(index)
	case 3:
		return json.MarshalIndent(index, "", []string{"\t", "  ", ""}[g.IntN(3)])
	}
	var node yaml4.Node
	if err := node.Encode(index); err != nil {
		return nil, err
	}
	g.restyle(&node)
	return yaml4.Dump(&node, yaml4.WithIndent(2+g.IntN(6)), yaml4.WithCompactSeqIndent(g.IntN(2) == 0),
		yaml4.WithLineWidth(20+g.IntN(100)), yaml4.WithExplicitStart(g.IntN(2) == 0))
}

func TestStreamingGivesWhatParsingWholeDoes(t *testing.T) {
	t.Parallel()
	const rounds = 2000
	compared := 0
	for seed := range uint64(rounds) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		text, err := g.write(g.index())
		// The emitters write a few of these strings in a way that no parser reads back.
		if err != nil || Whole(text, listing{}) != nil {
			continue
		}
		if g.IntN(4) == 0 {
			text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
		}
		// This puts the end of the first window somewhere inside the index.
		padding := strings.NewReader(strings.Repeat("\n", windowSize-g.IntN(min(len(text), windowSize))))
		compared += len(sameAsWhole(t, text, io.MultiReader(padding, bytes.NewReader(text))))
	}
	if compared < rounds {
		t.Errorf("only %d charts were compared", compared)
	}
}
