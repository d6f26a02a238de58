package sites

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/profile"
)

const (
	// MaxNamed is how many sites a message names before it counts the rest.
	MaxNamed = 40
	// FewNamed takes its place where the sites are a detail.
	FewNamed = 5
	// maxNotes is how many different problems are spelt out.
	maxNotes = 100
)

// List joins at most limit names, and counts the others.
func List(names []string, limit int) string {
	if len(names) <= limit {
		return words.List(names)
	}
	return fmt.Sprintf("%s and %d more", words.List(names[:limit]), len(names)-limit)
}

// Describe is List after the word "site" or "sites".
func Describe(names []string, limit int) string {
	if len(names) == 1 {
		return "site " + names[0]
	}
	return "sites " + List(names, limit)
}

// who identifies a site in messages.
type who struct{ name, path string }

func whoIs(s *profile.Site) who { return who{s.Name, s.Path} }

// notes collects errors or warnings, so that what several sites have in common is said once.
type notes struct {
	all    []*note
	byText map[string]*note
}

type note struct {
	// first is as the first of the sites has it.
	first    error
	sites    []string
	problems []failure.Problem
}

var ownPosition = regexp.MustCompile(`\x00(:\d+)*`)

// add takes each part of an error that errors.Join has made on its own. Two are the same if they differ only in where
// in its own file each site has the fault.
func (n *notes) add(site who, err error) {
	if err == nil {
		return
	}
	if parts := partsOf(err); parts != nil {
		for _, part := range parts {
			n.add(site, part)
		}
		return
	}
	text := err.Error()
	if site.path != "" {
		text = ownPosition.ReplaceAllString(strings.ReplaceAll(text, site.path, "\x00"), "")
	}
	same := n.byText[text]
	if same == nil {
		same = &note{first: err}
		if n.byText == nil {
			n.byText = map[string]*note{}
		}
		n.all, n.byText[text] = append(n.all, same), same
	}
	if site.name != "" && (len(same.sites) == 0 || same.sites[len(same.sites)-1] != site.name) {
		same.sites = append(same.sites, site.name)
	}
	for _, problem := range failure.Problems(err) {
		problem.Site = site.name
		same.problems = append(same.problems, problem)
	}
}

func partsOf(err error) []error {
	// An error that wraps a list may add words of its own, and then stays whole.
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || errors.Join(joined.Unwrap()...).Error() != err.Error() {
		return nil
	}
	return joined.Unwrap()
}

func (n *notes) addText(site who, text string) { n.add(site, errors.New(text)) }

func (n *notes) addFinding(site who, f profile.Finding) {
	err := failure.Input.Errorf("%s\n    to accept this, add to the site's or the profile's waive: %s", f.Message, f.Name)
	n.add(site, failure.WithProblems(err, f.Problem()))
}

// addUnreadable takes an error of profile.Sites apart, since many sites may extend the file that is at fault.
func (n *notes) addUnreadable(err error) {
	problems := failure.Problems(errors.Unwrap(err))
	if len(problems) == 0 || slices.ContainsFunc(problems, func(p failure.Problem) bool { return p.Site == "" || p.File == "" }) {
		n.add(who{}, failure.Input.Mark(err))
		return
	}
	for _, p := range problems {
		one := failure.At(p.File, p.Line, p.Column, failure.Input.Errorf("%s", p.Message))
		n.add(who{p.Site, p.File}, failure.WithProblems(one, p))
	}
}

func (n *note) err() error {
	if len(n.sites) == 0 {
		return n.first
	}
	return failure.WithProblems(fmt.Errorf("%s: %w", Describe(n.sites, MaxNamed), n.first), n.problems...)
}

// list returns an error for each note, and one for all that are past the limit.
func (n *notes) list() []error {
	var errs []error
	var rest note
	for i, each := range n.all {
		if i < maxNotes {
			errs = append(errs, each.err())
		} else {
			rest.sites, rest.problems = append(rest.sites, each.sites...), append(rest.problems, each.problems...)
		}
	}
	if len(n.all) > maxNotes {
		slices.Sort(rest.sites)
		rest.sites, rest.first = slices.Compact(rest.sites), fmt.Errorf("%d more, which are not shown", len(n.all)-maxNotes)
		errs = append(errs, rest.err())
	}
	return errs
}

func (n *notes) err() error { return failure.Input.Mark(errors.Join(n.list()...)) }

// warn reports the notes, and forgets them.
func (n *notes) warn(warnf Warnf) {
	for _, err := range n.list() {
		warnf("%v", err)
	}
	*n = notes{}
}
