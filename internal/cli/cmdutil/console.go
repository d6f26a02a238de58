package cmdutil

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/bundler/bundler/internal/cli/progress"
)

// Console is a command's terminal. Results go to Stdout, and progress and warnings through the Reporter to Stderr.
type Console struct {
	*progress.Reporter
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// JSON says that the command was given --json, and so must write to Stdout only through PrintJSON.
	JSON   bool
	output output
}

// Resultf prints one line to stdout.
func (c *Console) Resultf(format string, args ...any) error {
	_, err := fmt.Fprintf(c.Stdout, format+"\n", args...)
	return err
}

// Table prints rows in columns. It replaces control characters, since a cell may come from an unverified bundle.
func (c *Console) Table(rows [][]string) error {
	w := tabwriter.NewWriter(c.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = strings.Join(strings.FieldsFunc(cell, unicode.IsControl), "?")
		}
		if _, err := fmt.Fprintln(w, strings.Join(cells, "\t")); err != nil {
			return err
		}
	}
	return w.Flush()
}
