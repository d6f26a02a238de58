package repoindex

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v2"

	"github.com/bundler/bundler/internal/base/bytesize"
)

var (
	lineEnd      = setOf("\n")
	blank        = setOf(" \t\n")
	nameEnd      = setOf(" \t\n?:,]}")
	blockPlain   = setOf("\n:#")
	flowPlain    = setOf("\n:#,[]{}")
	singleQuoted = setOf("\n'")
	doubleQuoted = setOf("\n\"\\")

	errLong = fmt.Errorf("a key, version, digest or URL is longer than the limit of %s", bytesize.Size(maxScalar))
)

type style int

const (
	plain style = iota
	quoted
	block
	// indirect is an alias, or a key that is not a simple scalar.
	indirect
)

// scalar is a key or a value as it is written.
type scalar struct {
	style style
	tag   string
	// raw is nil if it is too long. It is valid until the scanner reads on.
	raw []byte
	// indent is the column of the block that holds it, on which the meaning of a block scalar depends.
	indent int
}

// text decodes the scalar. It calls the library only for the rare one that does not simply stand for itself.
func (s *scalar) text() (string, error) {
	switch {
	case s.tag != "" || s.raw == nil:
	case s.style == plain && bytes.IndexByte(s.raw, '\n') < 0 && string(s.raw) != "~" && !bytes.EqualFold(s.raw, []byte("null")):
		return string(s.raw), nil
	case s.style == quoted && !bytes.ContainsAny(s.raw[1:len(s.raw)-1], "\n\\'"):
		return string(s.raw[1 : len(s.raw)-1]), nil
	}
	return decode[string](s)
}

// decode returns the zero value for a scalar of another type, so that one bad entry does not spoil the index.
func decode[T string | bool](s *scalar) (value T, err error) {
	if s.raw == nil {
		return value, errLong
	}
	// JSON has escapes that YAML lacks.
	if s.tag == "" && s.raw[0] == '"' && json.Unmarshal(s.raw, &value) == nil {
		return value, nil
	}
	text := " " + s.tag + " " + string(s.raw)
	if s.style == block {
		var items [1]T
		err = yaml.Unmarshal([]byte(strings.Repeat(" ", max(s.indent, 0))+"-"+text), &items)
		value = items[0]
	} else {
		err = yaml.Unmarshal([]byte(text), &value)
	}
	if _, isOtherType := errors.AsType[*yaml.TypeError](err); isOtherType {
		return value, nil
	}
	return value, err
}

// scanScalar reads the scalar that starts with first into s.scalar, and reports whether a key's colon is next.
func (s *scanner) scanScalar(first byte) (isKey bool, err error) {
	start, line, end, kind := s.offset(), s.line, 0, plain
	switch first {
	case '|', '>':
		kind, end = block, s.skipBlock()
	case '"', '\'':
		err = s.skipQuoted(first)
		kind, end = quoted, s.offset()
	case '*':
		s.skipTo(nameEnd)
		kind, end = indirect, s.offset()
	default:
		end = s.skipPlain()
	}
	isKey = s.line == line && s.skipSpaces() == ':' && (s.inFlow() || blank[s.peek(1)])
	if isKey && s.propertiesAt < 0 {
		s.tag = "" // a tag on an earlier line belongs to the mapping
	}
	s.scalar = scalar{style: kind, tag: s.tag, raw: s.between(start, end), indent: s.top().column}
	s.tag, s.propertiesAt = "", -1
	if kind == plain {
		s.scalar.raw = bytes.TrimRight(s.scalar.raw, " \t")
	}
	return isKey, err
}

func (s *scanner) skipQuoted(quote byte) error {
	stops := singleQuoted
	if quote == '"' {
		stops = doubleQuoted
	}
	for s.pos++; ; {
		switch c := s.skipTo(stops); {
		case c == 0:
			return errUnclosed
		case c == '\n':
			s.nextLine()
		case c == '\\' && blank[s.peek(1)]:
			s.pos++
		case c == '\\', c == '\'' && s.peek(1) == '\'':
			s.pos += 2
		default:
			s.pos++
			return nil
		}
	}
}

// skipPlain returns the offset at which an unquoted scalar ends. It may have had to look at the lines after it.
func (s *scanner) skipPlain() (end int) {
	stops := blockPlain
	if s.inFlow() {
		stops = flowPlain
	}
	for s.pos++; ; {
		c := s.skipTo(stops)
		end = s.offset()
		switch {
		case c == ':' && !blank[s.peek(1)], c == '#' && !blank[s.buf[s.pos-1]]:
			s.pos++
		case c != '\n':
			return end
		case !s.continuesPlain(stops):
			s.startLine()
			return end
		}
	}
}

// continuesPlain advances to the next line that is not blank, and reports whether it goes on with an unquoted scalar.
func (s *scanner) continuesPlain(stops *byteSet) bool {
	c := s.peek(0)
	for c == '\n' {
		s.nextLine()
		c = s.skipSpaces()
	}
	ends := stops[c] && (c != ':' || blank[s.peek(1)])
	return !ends && (s.inFlow() || s.column() > s.top().column) && !s.atMarker()
}

// skipBlock returns the offset at which a scalar that starts with | or > ends.
func (s *scanner) skipBlock() (end int) {
	indent := 0 // until it is known
	for s.pos++; strings.IndexByte("+-123456789", s.peek(0)) >= 0; s.pos++ {
		if c := s.peek(0); c != '+' && c != '-' {
			indent = max(s.top().column, 0) + int(c-'0')
		}
	}
	least := max(s.top().column+1, 1)
	for s.skipTo(lineEnd) == '\n' {
		s.nextLine()
		for s.peek(0) == ' ' {
			s.pos++
		}
		least = max(least, s.column())
		if s.peek(0) == '\n' {
			continue
		}
		if indent == 0 {
			indent = least
		}
		if s.column() < indent {
			s.startLine()
			return s.lineStart
		}
	}
	return s.offset()
}
