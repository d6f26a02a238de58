package diff

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
)

var padding = regexp.MustCompile(`(?m) +$`)

// Text is the report for a terminal.
func (r *Report) Text() string {
	w := r.forTerminal()
	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, line := range w.summary() {
		fmt.Fprintf(columns, "%s\t%s\n", line[0], line[1])
	}
	fmt.Fprint(columns, r.List())
	for i, note := range w.notes() {
		if i == 0 {
			fmt.Fprint(columns, "\nNotes\n")
		}
		fmt.Fprintf(columns, "  %s\n", note)
	}
	_ = columns.Flush() // a strings.Builder cannot fail
	return padding.ReplaceAllString(out.String(), "")
}

// Markdown is the report for a change ticket, with tables as GitHub and GitLab read them.
func (r *Report) Markdown() string {
	w := wording{Report: r, quote: cell, arrow: " → ", downgrade: "**downgrade**"}
	var out strings.Builder
	subject := "Bundle"
	if r.sites() {
		subject = "Site"
	}
	fmt.Fprintf(&out, "## %s changes\n\n| | |\n|---|---|\n", subject)
	for _, line := range w.summary() {
		fmt.Fprintf(&out, "| %s | %s |\n", strings.ToUpper(line[0][:1])+line[0][1:], line[1])
	}
	for _, t := range w.tables() {
		fmt.Fprintf(&out, "\n### %s\n\n| Change | Name | Details |\n|---|---|---|\n", t.title)
		for _, row := range t.rows {
			fmt.Fprintf(&out, "| %s | %s | %s |\n", row[0], row[1], row[2])
		}
	}
	w.quote = code
	for i, note := range w.notes() {
		if i == 0 {
			out.WriteString("\n### Notes\n\n")
		}
		fmt.Fprintf(&out, "- %s\n", note)
	}
	return out.String()
}

// visible escapes control characters, line breaks and bidirectional marks as Go does, so that a terminal shows them. It
// doubles backslashes, so that none can undo the escape of a | in a Markdown table.
func visible(text string) string {
	quoted := strconv.Quote(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// code makes a Markdown code span, in which nothing is taken for markup, a link or a mention.
func code(text string) string {
	text = visible(text)
	longest, run := 0, 0
	for _, c := range text {
		run++
		if c != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	if longest > 0 || strings.Trim(text, " ") != text || text == "" {
		text = " " + text + " "
	}
	fence := strings.Repeat("`", longest+1)
	return fence + text + fence
}

func cell(text string) string { return strings.ReplaceAll(code(text), "|", `\|`) }
