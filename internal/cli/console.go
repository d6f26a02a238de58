package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/bundler/bundler/internal/progress"
)

// console is where a command talks: results go to stdout, and all else through the Reporter.
type console struct {
	*progress.Reporter
	stdin          io.Reader
	stdout, stderr io.Writer
}

func (c *console) resultf(format string, args ...any) error {
	_, err := fmt.Fprintf(c.stdout, format+"\n", args...)
	return err
}

// table prints rows in columns. A cell may come from a bundle that nobody has verified.
func (c *console) table(rows [][]string) error {
	w := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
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

func printJSON[T any](con *console, value T) error {
	encoder := json.NewEncoder(con.stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWord makes a suggested command safe to paste.
func shellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func commaList[T ~string](items []T) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = string(item)
	}
	return strings.Join(words, ", ")
}
