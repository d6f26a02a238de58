package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
)

// Limits on one file. An inventory of 5,000 nodes has about 1 MiB and 100,000 values.
const (
	MaxSize   = 16 << 20
	MaxDepth  = 100
	MaxValues = 2_000_000 // counted with aliases expanded, as is maxText
	maxText   = 64 << 20
)

// ReadFile parses a file of one document, and returns an error only if it cannot be read. Problems in the content go to
// report, and the Node is nil if they prevent parsing.
func ReadFile(path string, report *Report) (*Node, error) {
	data, err := ReadBytes(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data, report), nil
}

// ReadBytes returns a file as it is, for Parse.
func ReadBytes(path string) ([]byte, error) {
	// The YAML library handles byte-order marks and UTF-16 itself, and reports where invalid text is.
	data, err := bytesize.ReadFile(path, MaxSize)
	if errors.Is(err, bytesize.ErrTooLarge) {
		return nil, failure.Input.Errorf("%s is larger than the limit of %s", path, bytesize.Size(MaxSize))
	}
	return data, failure.Input.Mark(err)
}

// Parse is ReadFile for bytes.
func Parse(name string, data []byte, report *Report) *Node {
	p := parser{file: name, report: report}
	documents, ok := p.documents(data)
	switch {
	case !ok:
		return nil
	case len(documents) == 0:
		return &Node{at: Position{name, 1, 1}}
	}
	for _, extra := range documents[1:] {
		report.fail(extra.at, "", "a second document starts here, but only one is read; remove the --- before it, or move it to its own file")
	}
	return documents[0]
}

// documents returns the documents that are not empty. ok is false if a problem prevents parsing.
func (p *parser) documents(data []byte) (documents []*Node, ok bool) {
	p.anchored = map[*yaml.Node]measured{}
	var all measured
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, true
		} else if err != nil {
			p.syntax(err, data)
			return nil, false
		}
		if len(document.Content) == 0 {
			continue
		}
		next := p.convert(document.Content[0], 0)
		all.add(next)
		p.checkSize(all, next.at)
		if p.refused {
			return nil, false
		}
		if next.kind != null {
			documents = append(documents, next.Node)
		}
	}
}

type parser struct {
	file     string
	report   *Report
	anchored map[*yaml.Node]measured
	refused  bool
	// asHelm lets a later key replace an earlier one, as Helm does in a values file.
	asHelm bool
}

// measured is a Node with the size that it would have if its aliases were expanded.
type measured struct {
	*Node
	values, text, depth int
}

func (m *measured) add(child measured) {
	m.values, m.text, m.depth = m.values+child.values, m.text+child.text, max(m.depth, child.depth+1)
}

func (p *parser) refuse(at Position, format string, args ...any) {
	if !p.refused {
		p.report.fail(at, "", format, args...)
	}
	p.refused = true
}

func (p *parser) checkSize(m measured, at Position) {
	if m.values > MaxValues || m.text > maxText {
		p.refuse(at, "with its aliases expanded, this is past the limit of %d values or %s of text", MaxValues, bytesize.Size(maxText))
	}
}

func (p *parser) convert(source *yaml.Node, depth int) measured {
	m := measured{Node: &Node{at: Position{p.file, source.Line, source.Column}}, values: 1, text: len(source.Value)}
	if depth > MaxDepth {
		p.refuse(m.at, "nested deeper than the limit of %d levels", MaxDepth)
	}
	if p.refused {
		return m
	}
	if source.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(source.Tag, "!!") {
		p.report.fail(m.at, "", "the tag %.40s means nothing here; quote the value if the ! belongs to it", source.Tag)
	}
	switch source.Kind {
	case yaml.AliasNode:
		target, done := p.anchored[source.Alias]
		if !done {
			p.refuse(m.at, "*%.40s refers to a value that holds it", source.Value)
			return m
		}
		return target
	case yaml.SequenceNode:
		m.kind = list
		for _, item := range source.Content {
			child := p.convert(item, depth+1)
			m.items = append(m.items, child.Node)
			m.add(child)
		}
	case yaml.MappingNode:
		p.refuseLostRange(source)
		p.convertMapping(&m, source, depth)
	default:
		if source.ShortTag() != "!!null" {
			m.kind, m.Node.text = scalar, source.Value
			m.quoted = source.Style&^yaml.TaggedStyle != 0 || source.Style&yaml.TaggedStyle != 0 && source.Tag == "!!str"
		}
	}
	p.checkSize(m, m.at)
	if depth+m.depth > MaxDepth {
		p.refuse(m.at, "nested deeper than the limit of %d levels", MaxDepth)
	}
	if source.Anchor != "" {
		p.anchored[source] = m
	}
	return m
}

// syntax reports the parser's error, with a likely cause if the offending line shows one.
func (p *parser) syntax(err error, data []byte) {
	at, message := Position{p.file, 1, 1}, err.Error()
	if load, ok := errors.AsType[*yaml.LoadError](err); ok {
		at.Line, at.Column, message = max(load.Mark.Line, 1), max(load.Mark.Column, 1), load.Message
		if load.Stage == yaml.ReaderStage {
			before := data[:min(load.Mark.Index, len(data))]
			at.Line, at.Column = bytes.Count(before, []byte("\n"))+1, len(before)-bytes.LastIndexByte(before, '\n')
			p.report.fail(at, "", "this is not UTF-8 text (%s); save the file as UTF-8", message)
			return
		}
		if start := load.ContextMark.Line; start > 0 && start != at.Line {
			message += fmt.Sprintf(" (%s from line %d)", load.ContextMsg, start)
		}
	}
	remedy := "check the indentation, and quote any value that holds \": \" or starts with one of * & % @ {"
	if lines := bytes.SplitN(data, []byte("\n"), at.Line+1); len(lines) >= at.Line {
		switch line := lines[at.Line-1]; {
		case bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
			remedy = "indent with spaces, since YAML forbids tabs there"
		case bytes.HasPrefix(line, []byte("```")):
			remedy = "remove the Markdown fence around the text"
		case bytes.ContainsRune(bytes.Join(lines[max(at.Line-2, 0):at.Line], nil), '\u00a0'):
			remedy = "this line or the one before holds a no-break space; type a plain one"
		case hasBareRange(data, at.Line):
			remedy = quoteRange
		}
	}
	p.report.fail(at, "", "not valid YAML: %s; %s", message, remedy)
}
