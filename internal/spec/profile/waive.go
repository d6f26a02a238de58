package profile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
)

// Finding is a fault that stops a build unless the profile waives it.
type Finding struct {
	// Name is what a profile lists to waive the finding, in the form "check/subject".
	Name    string
	Message string
	// At is the position with which Message starts, if it has one.
	At Position
}

// Problem returns the finding as --json lists it.
func (f Finding) Problem() failure.Problem {
	message := strings.TrimPrefix(f.Message, f.At.String()+": ")
	return failure.Problem{Message: message, File: f.At.File, Line: f.At.Line, Column: f.At.Column, Finding: f.Name}
}

func (f Finding) String() string {
	return fmt.Sprintf("%s\n    to accept this, add to the profile's waive: %s", f.Message, f.Name)
}

// Waiver accepts the findings that have its name, or whose name starts with it and a slash.
type Waiver struct {
	At   Position
	Name string
}

func waivers(v value) []Waiver {
	return each(v, func(item value) Waiver { return Waiver{item.At(), item.Text()} })
}

// Covers reports whether the waiver accepts the finding.
func (w Waiver) Covers(f Finding) bool {
	return strings.HasPrefix(f.Name+"/", strings.TrimSuffix(w.Name, "/")+"/")
}

// Waives reports whether any of the profile's waivers accepts the finding.
func (p *Profile) Waives(f Finding) bool {
	return slices.ContainsFunc(p.Waive, func(w Waiver) bool { return w.Covers(f) })
}

// Refuse returns an error that lists the findings which are not waived, or nil if there are none. Its first line is the
// profile's path followed by verdict, such as "would not boot".
func (p *Profile) Refuse(verdict string, findings ...Finding) error {
	var lines []string
	var problems []failure.Problem
	for _, f := range findings {
		if !p.Waives(f) {
			lines = append(lines, f.String())
			problems = append(problems, f.Problem())
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return failure.WithProblems(failure.Input.Errorf("%s %s:\n  %s", p.Path, verdict, strings.Join(lines, "\n  ")), problems...)
}
