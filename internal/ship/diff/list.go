package diff

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// Count returns the number of changes in all sections.
func (r *Report) Count() (n int) {
	for _, s := range r.sections() {
		n += len(s.changes)
	}
	return n
}

// List is the part of Text that has the changes. It starts with an empty line, or is "" if there are none.
func (r *Report) List() string {
	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, t := range r.forTerminal().tables() {
		fmt.Fprintf(columns, "\n%s\n", t.title)
		for _, row := range t.rows {
			fmt.Fprintf(columns, "  %s\t%s\t%s\n", row[0], row[1], row[2])
		}
	}
	_ = columns.Flush() // a strings.Builder cannot fail
	return padding.ReplaceAllString(out.String(), "")
}

func (r *Report) forTerminal() wording {
	return wording{Report: r, quote: visible, arrow: " -> ", downgrade: "DOWNGRADE"}
}
