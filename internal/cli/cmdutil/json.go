package cmdutil

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/failure"
)

// output holds a command's JSON result until the command ends, so that its warnings and its error can join it.
type output struct {
	result  json.RawMessage
	printed bool
}

// errorReport is the value of the key "error".
type errorReport struct {
	Message  string            `json:"message"`
	Kind     string            `json:"kind"`
	ExitCode int               `json:"exitCode"`
	Problems []failure.Problem `json:"problems"`
}

// AddJSON gives cmd the flag --json, whose value is then in Console.JSON, and returns cmd.
func AddJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

// PrintJSON makes value the command's result. Run prints it when the command ends, with any warnings and error.
func PrintJSON[T any](con *Console, value T) (err error) {
	con.output.result, err = json.Marshal(value)
	return err
}

// PrintResult prints value under --json, and otherwise rows as a table.
func PrintResult[T any](con *Console, value T, rows [][]string) error {
	if con.JSON {
		return PrintJSON(con, value)
	}
	return con.Table(rows)
}

// PrintVerbatim prints a stored document byte for byte. Under --json it must be JSON, and nothing is printed after it.
func (c *Console) PrintVerbatim(document []byte) error {
	c.output.printed = true
	_, err := c.Stdout.Write(document)
	return err
}

// Flush prints the JSON result at once, for a command that then keeps running. Nothing is printed after it.
func (c *Console) Flush() error { return c.printDocument(nil) }

// printDocument prints the one document of a command that has a JSON result or was given --json.
func (c *Console) printDocument(failed *errorReport) error {
	if c.output.printed || !c.JSON && c.output.result == nil {
		return nil
	}
	c.output.printed = true
	additions, err := json.Marshal(struct {
		Warnings []string     `json:"warnings,omitempty"`
		Error    *errorReport `json:"error,omitempty"`
	}{c.Warnings(), failed})
	if err != nil {
		return err
	}
	var document bytes.Buffer
	if err := json.Indent(&document, joinObjects(c.output.result, additions), "", "  "); err != nil {
		return err
	}
	document.WriteByte('\n')
	_, err = document.WriteTo(c.Stdout)
	return err
}

// joinObjects returns one object with the keys of two compact ones, in their order. first may be empty. If it is a
// value of another type, it is returned as it is.
func joinObjects(first, second []byte) []byte {
	switch {
	case len(first) == 0 || string(first) == "{}":
		return second
	case first[0] != '{' || string(second) == "{}":
		return first
	}
	return append(append(first[:len(first)-1], ','), second[1:]...)
}

// hasJSONFlag reports whether the parsed flags of cmd ask for JSON.
func hasJSONFlag(cmd *cobra.Command) bool {
	is := func(name, value string) bool {
		flag := cmd.Flags().Lookup(name)
		return flag != nil && flag.Value.String() == value
	}
	return is("json", "true") || is("format", "json")
}

// mentionsJSON reports whether args ask for JSON. It serves a command line that was refused before --json was parsed.
func mentionsJSON(args []string) (wanted bool) {
	for i, arg := range args {
		if arg == "--" {
			break
		}
		if name, value, _ := strings.Cut(arg, "="); name == "--json" {
			on, err := strconv.ParseBool(value)
			wanted = on || err != nil
		}
		if arg == "--format=json" || arg == "json" && i > 0 && args[i-1] == "--format" {
			wanted = true
		}
	}
	return wanted
}
