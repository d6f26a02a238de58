package cmdutil

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/bundler/bundler/internal/cli/progress"
)

// Console is where a command talks: results go to stdout, and all else through the Reporter.
type Console struct {
	*progress.Reporter
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Resultf prints one line to stdout.
func (c *Console) Resultf(format string, args ...any) error {
	_, err := fmt.Fprintf(c.Stdout, format+"\n", args...)
	return err
}

// Table prints rows in columns. A cell may come from a bundle that nobody has verified.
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

// PrintJSON prints a result for scripts.
func PrintJSON[T any](con *Console, value T) error {
	encoder := json.NewEncoder(con.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Word makes a suggested command safe to paste.
func Word(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// Count spells a number with its noun.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// CommaList joins names for a message.
func CommaList[T ~string](items []T) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = string(item)
	}
	return strings.Join(words, ", ")
}
