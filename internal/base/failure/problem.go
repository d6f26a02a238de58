package failure

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Problem is one of the faults that an error reports, in the form that --json prints.
type Problem struct {
	Message string `json:"message"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Column  int    `json:"column,omitempty"`
	// Finding is the name by which a profile can waive the problem.
	Finding string `json:"finding,omitempty"`
	Site    string `json:"site,omitempty"`
}

// WithProblems records the separate problems that the text of err lists. They must say nothing that the text omits.
func WithProblems(err error, problems ...Problem) error {
	if err == nil || len(problems) == 0 {
		return err
	}
	return listed{err, problems}
}

// ForSites records that err concerns these sites, without changing its text. A problem that already has a site keeps it.
func ForSites(err error, names ...string) error {
	if err == nil || len(names) == 0 {
		return err
	}
	return sited{err, names}
}

// At starts the text of err with file:line:column, or with file:line if column is 0.
func At(file string, line, column int, err error) error {
	if err == nil {
		return nil
	}
	return located{err, file, line, column}
}

type listed struct {
	error
	problems []Problem
}

func (l listed) Unwrap() error { return l.error }

type sited struct {
	error
	names []string
}

func (s sited) Unwrap() error { return s.error }

type located struct {
	error
	file         string
	line, column int
}

func (l located) Error() string {
	if l.column == 0 {
		return fmt.Sprintf("%s:%d: %v", l.file, l.line, l.error)
	}
	return fmt.Sprintf("%s:%d:%d: %v", l.file, l.line, l.column, l.error)
}

func (l located) Unwrap() error { return l.error }

// joinType tells errors.Join, whose parts are separate problems, from other errors that wrap several.
var joinType = reflect.TypeOf(errors.Join(Input))

// Problems splits err into its problems, of which there is at least one. A problem that several sites share is listed
// once for each.
func Problems(err error) []Problem {
	if err == nil {
		return nil
	}
	switch e := err.(type) { //nolint:errorlint // This function is the walk that errors.As would do.
	case listed:
		return slices.Clone(e.problems)
	case sited:
		return e.split()
	case located:
		return e.split()
	case interface{ Unwrap() error }:
		return wrapped(err, e.Unwrap())
	case interface{ Unwrap() []error }:
		if reflect.TypeOf(err) != joinType {
			return wrapped(err, e.Unwrap()...)
		}
		var all []Problem
		for _, part := range e.Unwrap() {
			all = append(all, Problems(part)...)
		}
		return all
	}
	return []Problem{{Message: err.Error()}}
}

func (s sited) split() (all []Problem) {
	for _, p := range Problems(s.error) {
		if p.Site != "" {
			all = append(all, p)
			continue
		}
		for _, name := range s.names {
			p.Site = name
			all = append(all, p)
		}
	}
	return all
}

func (l located) split() []Problem {
	all := Problems(l.error)
	for i, p := range all {
		if p.File == "" {
			all[i].File, all[i].Line, all[i].Column = l.file, l.line, l.column
		}
	}
	return all
}

// wrapped returns the problems of outer's cause, each with the words that outer puts around it. An outer that does not
// quote its cause may be hiding a password in it, and so counts as one problem.
func wrapped(outer error, causes ...error) []Problem {
	text := outer.Error()
	for _, cause := range causes {
		if cause == nil {
			continue
		}
		before, after, quoted := strings.Cut(text, cause.Error())
		if !quoted {
			continue
		}
		all := Problems(cause)
		if len(all) > 1 {
			// Other lines are a heading or a remedy for the whole list.
			before = strings.TrimLeft(before[strings.LastIndexByte(before, '\n')+1:], " ")
			after, _, _ = strings.Cut(after, "\n")
		}
		for i := range all {
			all[i].Message = before + all[i].Message + after
		}
		return all
	}
	return []Problem{{Message: text}}
}
