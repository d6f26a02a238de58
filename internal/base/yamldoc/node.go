// Package yamldoc reads YAML that people write. It keeps each value's original text and position, and collects every
// problem instead of stopping at the first.
package yamldoc

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
)

// Position is a place in a file.
type Position struct {
	File         string
	Line, Column int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }

// Errorf is fmt.Errorf for an error that starts with the position, and carries it for failure.Problems.
func (p Position) Errorf(format string, args ...any) error {
	return failure.At(p.File, p.Line, p.Column, fmt.Errorf(format, args...))
}

type kind int

const (
	null kind = iota
	scalar
	list
	mapping
)

// Node is a parsed value, with aliases and merge keys resolved.
type Node struct {
	at     Position
	kind   kind
	text   string
	quoted bool // a quoted or block scalar, or tagged !!str, and so always a string
	items  []*Node
	pairs  []pair
}

type pair struct {
	key   string
	at    Position
	value *Node
}

func (n *Node) get(key string) *Node {
	if n == nil {
		return nil
	}
	for _, p := range n.pairs {
		if p.key == key {
			return p.value
		}
	}
	return nil
}

// Problem is an error or a warning at one position.
type Problem struct {
	At      Position
	Path    string // such as rke2.version; "" for the file as a whole
	Message string
}

func (p Problem) String() string { return fmt.Sprintf("%s: %s", p.At, p.text()) }

func (p Problem) text() string {
	if p.Path == "" {
		return p.Message
	}
	return p.Path + ": " + p.Message
}

// maxShown keeps a file that is wrong throughout from flooding the terminal.
const maxShown = 200

// Report collects problems. The zero value is ready to use.
type Report struct {
	errors, warnings []Problem
	reported         map[Problem]bool
	// findings has the name by which to waive an error, for those that have one.
	findings map[Problem]string
}

// fail keeps only the first error of a value, since later ones follow from it.
func (r *Report) fail(at Position, path, format string, args ...any) {
	place := Problem{At: at, Path: path}
	if r.reported[place] {
		return
	}
	if r.reported == nil {
		r.reported = map[Problem]bool{}
	}
	r.reported[place] = true
	r.errors = append(r.errors, Problem{at, path, fmt.Sprintf(format, args...)})
}

// failWaivably is fail for an error that is waived by the name finding.
func (r *Report) failWaivably(at Position, path, finding, message string) {
	r.fail(at, path, "%s", message)
	if r.findings == nil {
		r.findings = map[Problem]string{}
	}
	r.findings[Problem{at, path, message}] = finding
}

func (r *Report) warn(at Position, path, format string, args ...any) {
	r.warnings = append(r.warnings, Problem{at, path, fmt.Sprintf(format, args...)})
}

// Warnings returns the warnings, sorted by position. One that was given again for the same value appears once.
func (r *Report) Warnings() []Problem { return slices.Compact(sorted(r.warnings)) }

// Err returns all the errors as one, sorted by position and one to a line, or nil.
func (r *Report) Err() error {
	if len(r.errors) == 0 {
		return nil
	}
	var lines []string
	var problems []failure.Problem
	for _, p := range sorted(r.errors)[:min(len(r.errors), maxShown)] {
		lines = append(lines, p.String())
		problems = append(problems, failure.Problem{Message: p.text(), File: p.At.File, Line: p.At.Line, Column: p.At.Column, Finding: r.findings[p]})
	}
	if more := len(r.errors) - maxShown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return failure.WithProblems(failure.Input.Errorf("%s", strings.Join(lines, "\n")), problems...)
}

func sorted(problems []Problem) []Problem {
	return slices.SortedStableFunc(slices.Values(problems), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.At.File, b.At.File), cmp.Compare(a.At.Line, b.At.Line), cmp.Compare(a.At.Column, b.At.Column))
	})
}
