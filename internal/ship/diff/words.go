package diff

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// wording puts a report into words. All text from a side goes through quote.
type wording struct {
	*Report
	quote            func(string) string
	arrow, downgrade string
}

// table is a section that has changes: kind, name and details for each.
type table struct {
	title string
	rows  [][3]string
}

// summary returns labelled lines.
func (w wording) summary() [][2]string {
	carry := fmt.Sprintf("%s in %s, of %s", bytesize.Size(w.Carry.Bytes), words.Count(w.Carry.Blobs, "blob"), bytesize.Size(w.Carry.Total))
	if w.sites() {
		carry = bytesize.Size(w.Carry.Bytes)
	}
	if w.Carry.Estimate {
		carry = "about " + carry + " (an estimate from the lock's pins)"
	}
	lines := [][2]string{{"old", w.side(w.Old)}, {"new", w.side(w.New)}, {"to carry", carry}}
	var changes, downgrades int
	var unchanged, unknown []string
	for _, s := range w.sections() {
		switch name := strings.ToLower(s.title); {
		case s.changes == nil:
			unknown = append(unknown, name)
		case len(s.changes) == 0 && (w.bundles() || w.sites() || s.title != "Settings"):
			unchanged = append(unchanged, name)
		}
		for _, c := range s.changes {
			changes++
			if c.Downgrade {
				downgrades++
			}
		}
	}
	result := words.Count(changes, "change")
	switch {
	case downgrades > 0:
		result += ", with " + words.Count(downgrades, "downgrade")
	case !w.Differs && (w.bundles() || w.sites()):
		return append(lines, [2]string{"result", "the same " + w.New.Kind})
	case !w.Differs:
		result = "the same lock"
	case changes == 0:
		result = "the digests differ, but nothing that is compared here does"
	}
	lines = append(lines, [2]string{"result", result}, [2]string{"unchanged", join(unchanged)}, [2]string{"not compared", join(unknown)})
	return slices.DeleteFunc(lines, func(line [2]string) bool { return line[1] == "" })
}

func (w wording) side(s Side) string {
	return w.quote(s.Source) + ": " + s.Kind + " " + w.quote(string(cmp.Or(s.Digest, s.Lock)))
}

type section struct {
	title   string
	changes []Change
}

func (r *Report) sections() []section {
	if r.sites() {
		return []section{
			{"Versions", r.Versions}, {"Settings", r.Settings}, {"Values", r.Values}, {"Images", r.Images}, {"Files", r.Files}, {"Inventory", r.Inventory},
		}
	}
	return []section{
		{"Versions", r.Versions}, {"Settings", r.Settings}, {"Packages", r.Packages}, {"Charts", r.Charts},
		{"Images", r.Images}, {"Downloads", r.Downloads}, {"Files", r.Files}, {"Inventory", r.Inventory},
	}
}

func (w wording) tables() []table {
	var tables []table
	for _, s := range w.sections() {
		t := table{title: s.title}
		changes, within := fold(s.changes)
		for _, c := range changes {
			details := w.details(c)
			if n := within[dirKey(c, c.Name)]; n > 0 {
				details = append(details, "with "+words.Count(n, "file"))
			}
			if len(c.Arches) > 0 && len(c.Arches) < len(w.shared) {
				details = append(details, "only on "+w.quote(join(c.Arches)))
			}
			kind := string(c.Kind)
			if c.Downgrade {
				kind = w.downgrade
			}
			t.rows = append(t.rows, [3]string{kind, w.quote(c.Name), strings.Join(details, "; ")})
		}
		if len(t.rows) > 0 {
			tables = append(tables, t)
		}
	}
	return tables
}

func dirKey(c Change, dir string) string { return fmt.Sprint(c.Kind, c.Arches, dir) }

// fold removes the archive members that are added or removed together with their directory, and counts them by dirKey.
func fold(changes []Change) ([]Change, map[string]int) {
	within := map[string]int{}
	for _, c := range changes {
		if c.Old[factType] == string(layout.Dir) || c.New[factType] == string(layout.Dir) {
			within[dirKey(c, c.Name)] = 0
		}
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c Change) bool {
		key := dirKey(c, path.Dir(c.Name))
		if _, ok := within[key]; !ok || !c.unpacked {
			return false
		}
		within[key]++
		return true
	}), within
}

func (w wording) details(c Change) []string {
	if c.Kind == Changed {
		return w.differences(c)
	}
	facts := c.New
	if c.Kind == Removed {
		facts = c.Old
	}
	var details []string
	for _, name := range allFacts {
		value := facts[name]
		switch {
		case value == "", name == factPath && facts[factType] != "", name == factManifest, name == factArch:
		case name == factOwner && value == "root", name == factGroup && value == "root", name == factType && value == string(layout.File):
		case name == factDigest && facts[factType] != "", name == factRef && facts[factSource] != "", name == factURL && facts[factVersion] != "":
		default:
			details = append(details, label(name)+w.value(name, value))
		}
	}
	return details
}

// differences describes the changed facts, except those that follow from others, such as a new version's URL.
func (w wording) differences(c Change) []string {
	has := func(name Fact) bool { return slices.Contains(c.Facts, name) }
	isFile, isImage := c.New[factType] != "", c.New[factRef] != "" && c.New[factSource] != ""
	var details []string
	for _, name := range c.Facts {
		old, next := c.Old[name], c.New[name]
		switch {
		case name == factManifest, name == factPath && isFile, name == factURL && has(factVersion):
		case name == factRef && isImage && strings.HasPrefix(old, c.Name+":") && has(factVersion):
		case name == factDigest && !isImage && has(factVersion):
		case name == factDigest && (isFile || old == "" && next == ""):
			details = append(details, "content")
		case old == "" && next == "":
			details = append(details, string(name))
		default:
			details = append(details, label(name)+w.value(name, old)+w.arrow+w.value(name, next))
		}
	}
	switch {
	case isImage && c.New[factDigest] != "" && !has(factDigest):
		details = append(details, "same content")
	case isImage && has(factDigest) && !has(factManifest):
		details = append(details, "only its index differs")
	case isImage && has(factDigest) && !has(factRef) && c.Old[factDigest] != "" && c.New[factDigest] != "":
		details = append(details, "the tag "+w.quote(c.New[factVersion])+" moved")
	case isFile && c.New[factRole] != "" && !has(factRole):
		details = append(details, "role "+w.quote(c.New[factRole]))
	}
	return details
}

func label(name Fact) string {
	if slices.Contains([]Fact{factVersion, factValue, factType, factRef, factURL}, name) {
		return ""
	}
	return string(name) + " "
}

func (w wording) value(name Fact, value string) string {
	switch {
	case value == "" && name == factRole:
		return "any"
	case value == "":
		return "none"
	case name == factDigest:
		return w.quote(store.Digest(value).Short())
	}
	return w.quote(value)
}

func (w wording) notes() []string {
	if len(w.Carry.Whole) == 0 {
		return w.Notes
	}
	var names []string
	for _, name := range w.Carry.Whole {
		names = append(names, w.quote(name))
	}
	return append(slices.Clone(w.Notes), "The old lock does not list the blobs of these, so they travel whole: "+join(names)+".")
}
