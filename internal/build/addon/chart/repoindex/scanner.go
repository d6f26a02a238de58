package repoindex

import (
	"errors"
	"fmt"
	"io"
)

const maxNesting = 1000

var (
	errMisplaced = errors.New("a key or a value is out of place")
	errUnclosed  = errors.New("the text ends inside quotes or brackets")
	errNotText   = errors.New("it is not text")
	errNesting   = fmt.Errorf("it is nested deeper than the limit of %d", maxNesting)
)

// collection is a mapping or a sequence that the scanner is inside.
type collection struct {
	// column is that of its keys or dashes. A flow collection has the column of the block around it.
	column int
	isList bool
	// closer is the bracket that ends a flow collection. It is 0 for a block.
	closer byte
	// isPair marks a mapping without braces in a flow sequence, as in [a: b].
	isPair bool
	// begun says that a key or an item has been read, and filled says that its value has too.
	begun, filled bool
}

// scanner reports the keys, items and scalars of a YAML document to a picker. It cuts the text by the rules of libyaml,
// which Helm's parser follows, and under which JSON is YAML too. It does not detect every mistake in the text.
type scanner struct {
	window
	picker *picker
	// open starts with a stand-in for the document, so an index into it is a depth.
	open []collection
	// fresh says that the line has had no token, and mayOpen that it has had only those after which a block can start.
	fresh, mayOpen bool
	// propertiesAt is the column of an anchor or tag that precedes the next token on its line, or else -1.
	propertiesAt int
	tag          string
	scalar       scalar
}

func newScanner(r io.Reader, p *picker) *scanner {
	return &scanner{window: newWindow(r), picker: p, open: []collection{{column: -1}}, fresh: true, mayOpen: true, propertiesAt: -1}
}

func (s *scanner) depth() int       { return len(s.open) - 1 }
func (s *scanner) top() *collection { return &s.open[s.depth()] }
func (s *scanner) inFlow() bool     { return s.top().closer != 0 }

// document scans the first document, as Helm reads no other.
func (s *scanner) document() error {
	for marked := false; ; {
		c := s.skipToToken()
		isEmpty := !s.open[0].filled
		var err error
		switch {
		case c == 0 && s.pos < len(s.buf):
			return errNotText
		case c == '%' && s.column() == 0 && isEmpty:
			s.skipTo(lineEnd)
		case c == '-' && isEmpty && !marked && s.atMarker():
			s.pos, marked = s.pos+len("---"), true
		case c != 0 && !s.atMarker():
			err = s.token(c)
		case s.inFlow():
			return errUnclosed
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// atMarker reports whether the line starts with --- or ..., which end a document.
func (s *scanner) atMarker() bool {
	if s.column() != 0 {
		return false
	}
	c := s.peek(0)
	return (c == '-' || c == '.') && s.peek(1) == c && s.peek(2) == c && blank[s.peek(3)]
}

// skipToToken skips white space and comments, and returns the next byte.
func (s *scanner) skipToToken() byte {
	for {
		switch c := s.skipSpaces(); c {
		case '#':
			s.skipTo(lineEnd)
		case '\n':
			s.nextLine()
			s.startLine()
		default:
			return c
		}
	}
}

func (s *scanner) startLine() { s.fresh, s.mayOpen, s.propertiesAt = true, true, -1 }

func (s *scanner) token(c byte) error {
	if s.fresh && !s.inFlow() {
		s.closeBlocks(c == '-' && blank[s.peek(1)])
	}
	s.fresh = false
	switch c {
	case '&', '!':
		s.property(c)
		return nil
	case '[', '{':
		return s.openFlow(c)
	case ']', '}', ',':
		return s.endFlowEntry(c)
	case '-', '?', ':':
		if s.inFlow() && c != '-' {
			return s.flowIndicator(c)
		}
		if blank[s.peek(1)] {
			return s.blockIndicator(c)
		}
	}
	return s.keyOrValue(c)
}

// property skips an anchor, or notes a tag.
func (s *scanner) property(c byte) {
	if s.propertiesAt < 0 {
		s.propertiesAt = s.column()
	}
	start := s.offset()
	s.pos++
	if c == '&' {
		s.skipTo(nameEnd)
		return
	}
	s.skipTo(blank)
	s.tag = string(s.between(start, s.offset()))
}

func (s *scanner) keyOrValue(first byte) error {
	column := s.column()
	if s.propertiesAt >= 0 {
		column = s.propertiesAt
	}
	isKey, err := s.scanScalar(first)
	if err != nil {
		return err
	}
	if s.inFlow() {
		return s.flowScalar(isKey)
	}
	if isKey {
		err = s.blockEntry(column, false)
		s.pos, s.mayOpen = s.pos+len(":"), false
		return errors.Join(err, s.picker.key(s.depth(), &s.scalar))
	}
	if column <= s.top().column && s.scalar.style != block {
		return errMisplaced
	}
	return s.value()
}

// value reports the last scalar as the value of the current key or item.
func (s *scanner) value() error {
	if err := s.fill(); err != nil {
		return err
	}
	return s.picker.value(s.depth(), &s.scalar)
}

// fill records that the current key or item has a value.
func (s *scanner) fill() error {
	top := s.top()
	if top.filled {
		return errMisplaced
	}
	top.filled, s.tag, s.propertiesAt = true, "", -1
	return nil
}

func (s *scanner) push(c collection) error {
	if s.depth() == maxNesting {
		return errNesting
	}
	err := s.fill()
	s.open = append(s.open, c)
	return err
}

func (s *scanner) pop() { s.open = s.open[:s.depth()] }
