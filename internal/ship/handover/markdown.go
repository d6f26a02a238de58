package handover

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// markdown is text in which nothing from an artifact is markup.
type markdown string

// literal shows any text as it is, in a code span. The few characters that could end the span or the table's cell, or
// that a careless renderer would act on even there, are written as escapes, as are those that cannot be seen.
func literal(text string) markdown {
	if strings.TrimSpace(text) == "" {
		return "–"
	}
	var span strings.Builder
	for _, r := range text {
		switch {
		case r > 0xffff && !unicode.IsPrint(r):
			fmt.Fprintf(&span, `\U%08x`, r)
		case !unicode.IsPrint(r) || strings.ContainsRune("`|<>[]\\", r):
			fmt.Fprintf(&span, `\u%04x`, r)
		default:
			span.WriteRune(r)
		}
	}
	return markdown("`" + span.String() + "`")
}

// literals is literal for a list, or none if that is empty.
func literals(texts []string, none markdown) markdown {
	if len(texts) == 0 {
		return none
	}
	spans := make([]markdown, len(texts))
	for i, text := range texts {
		spans[i] = literal(text)
	}
	return join(spans, ", ")
}

func join(parts []markdown, separator string) markdown {
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = string(part)
	}
	return markdown(strings.Join(texts, separator))
}

// page collects blocks.
type page struct{ blocks []markdown }

func (p *page) add(block markdown) { p.blocks = append(p.blocks, block) }

func (p *page) section(title markdown) { p.add("## " + title) }

// table adds nothing if there are no rows.
func (p *page) table(head []markdown, rows [][]markdown) {
	if len(rows) == 0 {
		return
	}
	var lines []markdown
	for _, row := range slices.Concat([][]markdown{head, slices.Repeat([]markdown{"---"}, len(head))}, rows) {
		lines = append(lines, "| "+join(row, " | ")+" |")
	}
	p.add(join(lines, "\n"))
}

func (p *page) bytes() []byte { return []byte(join(p.blocks, "\n\n") + "\n") }
