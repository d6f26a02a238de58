// Package repoindex reads the index.yaml of a Helm repository, in YAML or JSON, in constant memory.
//
// YAML libraries build a whole document before they return any of it, at about 14 bytes of memory for each byte of
// text, and offer no stream of events. So this package follows the document's structure itself, and gives a library
// only the few scalars that it needs.
package repoindex

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v2"
)

var (
	// ErrNoEntries means that the text is not an index.
	ErrNoEntries = errors.New("it has no entries")
	// ErrIndirect is wrapped by Stream's error for valid YAML that only Whole can read.
	ErrIndirect = errors.New("an alias, a merge key or a complex key")
)

// Entry is one version of a chart.
type Entry struct {
	Version string
	URLs    []string // only the first, which is the one that Helm downloads
	Digest  string
	Removed bool
}

func (e Entry) usable() bool { return e.Version != "" && len(e.URLs) > 0 && !e.Removed }

// Visitor receives what an index lists.
type Visitor interface {
	// Chart is called for each chart, and reports whether its entries are wanted.
	Chart(name string) bool
	// Entry is called for each entry of a wanted chart that has a version and a URL, and is not removed.
	Entry(chart string, e Entry)
}

// Whole reads an index that is small enough to parse at once.
func Whole(data []byte, visitor Visitor) error {
	var document struct{ Entries map[string][]Entry }
	unmarshal := yaml.Unmarshal
	if json.Valid(data) {
		unmarshal = json.Unmarshal
	}
	// Both decoders skip values of the wrong type, so one bad entry does not spoil the index.
	err := unmarshal(data, &document)
	if document.Entries == nil {
		return errors.Join(ErrNoEntries, err)
	}
	for name, entries := range document.Entries {
		if !visitor.Chart(name) {
			continue
		}
		for _, e := range entries {
			if e.usable() {
				e.URLs = e.URLs[:1]
				visitor.Entry(name, e)
			}
		}
	}
	return nil
}

// Stream reads an index of any size from UTF-8 text. An error of r's is returned as it is.
func Stream(r io.Reader, visitor Visitor) error {
	p := &picker{visitor: visitor}
	s := newScanner(r, p)
	err := s.document()
	switch {
	case s.readErr != nil:
		return s.readErr
	case err != nil:
		return fmt.Errorf("line %d: %w", s.line, err)
	case !p.hasEntries:
		return ErrNoEntries
	}
	p.flush()
	return nil
}

// These are the depths of the steps in the path entries.CHART[i].FIELD[j].
const (
	atRoot = iota + 1
	atChart
	atEntry
	atField
	atURL
)

// picker follows a scanner through the document, and picks out the entries of the wanted charts.
type picker struct {
	visitor    Visitor
	hasEntries bool
	// matched counts the leading steps of the scanner's path that lead to something wanted.
	matched      int
	chart, field string
	entry        Entry
}

// step moves to another key or item at depth, and reports whether the collection that holds it is wanted.
func (p *picker) step(depth int) bool {
	if depth > p.matched+1 {
		return false
	}
	if depth <= atEntry {
		p.flush()
	}
	p.matched = depth - 1
	return true
}

func (p *picker) flush() {
	if p.entry.usable() {
		p.visitor.Entry(p.chart, p.entry)
	}
	p.entry = Entry{}
}

func (p *picker) item(depth int) {
	switch {
	case !p.step(depth):
	case depth == atEntry:
		p.matched = depth
	case depth == atURL && p.field == "urls" && p.entry.URLs == nil:
		p.matched, p.entry.URLs = depth, []string{""}
	}
}

func (p *picker) key(depth int, key *scalar) error {
	if !p.step(depth) || depth == atEntry || depth >= atURL {
		return nil
	}
	if key.style == indirect || key.style == plain && bytes.Equal(key.raw, []byte("<<")) {
		return ErrIndirect
	}
	name, err := key.text()
	wanted := false
	switch depth {
	case atRoot:
		wanted = strings.EqualFold(name, "entries")
		p.hasEntries = p.hasEntries || wanted
	case atChart:
		p.chart, wanted = name, p.visitor.Chart(name)
	case atField:
		p.field = strings.ToLower(name)
		wanted = p.field == "version" || p.field == "urls" || p.field == "digest" || p.field == "removed"
	}
	if wanted {
		p.matched = depth
	}
	return err
}

func (p *picker) value(depth int, value *scalar) (err error) {
	switch {
	case depth != p.matched:
	case value.style == indirect:
		err = ErrIndirect
	case depth == atURL:
		p.entry.URLs[0], err = value.text()
	case depth != atField:
	case p.field == "version":
		p.entry.Version, err = value.text()
	case p.field == "digest":
		p.entry.Digest, err = value.text()
	case p.field == "removed":
		p.entry.Removed, err = decode[bool](value)
	}
	return err
}
