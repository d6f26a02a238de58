package rpm

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	maxXMLText  = 4 << 20
	maxXMLDepth = 32
)

// xmlScanner walks the elements of an XML document without allocating. Primary metadata runs to hundreds of megabytes,
// and encoding/xml takes twice as long just to tokenize it (see BenchmarkReadPrimary). It ignores namespace prefixes,
// and refuses a DOCTYPE. After the first error, err stays set and child returns false.
type xmlScanner struct {
	pieces *bufio.Scanner
	err    error
	// markupAt is where the markup starts in the current piece, after its text.
	markupAt int

	open  [maxXMLDepth][]byte
	depth int
	// selfClosed says that the current element has no end tag to come.
	selfClosed bool

	// name and attributes belong to the current element, and are valid until the scanner advances.
	name, attributes []byte

	collecting bool
	collected  []byte
}

func newXMLScanner(r io.Reader) *xmlScanner {
	s := &xmlScanner{pieces: bufio.NewScanner(r)}
	s.pieces.Buffer(make([]byte, 64<<10), maxXMLText)
	s.pieces.Split(s.split)
	return s
}

func (s *xmlScanner) fail(err error) { s.err = cmp.Or(s.err, err) }

// child moves to the next element directly inside the one at depth, skipping whatever is left of the last one. It
// returns false when that parent ends.
func (s *xmlScanner) child(depth int) bool {
	for s.err == nil && s.depth >= depth {
		if s.step() && s.depth == depth+1 {
			return true
		}
	}
	return false
}

// text consumes the current element and returns its text, which is valid until the next call.
func (s *xmlScanner) text() []byte {
	s.collecting, s.collected = true, s.collected[:0]
	for depth := s.depth; s.err == nil && s.depth >= depth; {
		s.step()
		if len(s.collected) > maxXMLText {
			s.fail(bufio.ErrTooLong)
		}
	}
	s.collecting = false
	return bytes.TrimSpace(s.collected)
}

// step reads one piece of markup, and reports whether it starts an element. After the root element, the end of the
// input is the error io.EOF.
func (s *xmlScanner) step() bool {
	if s.selfClosed {
		s.selfClosed = false
		s.depth--
		return false
	}
	if !s.pieces.Scan() {
		s.fail(s.pieces.Err())
		if s.depth > 0 {
			s.fail(fmt.Errorf("the XML ends inside <%.40s>", s.open[s.depth-1]))
		}
		s.fail(io.EOF)
		return false
	}
	text, markup := s.pieces.Bytes()[:s.markupAt], s.pieces.Bytes()[s.markupAt:]
	if s.collecting {
		s.collected = append(s.collected, s.unescape(text)...)
	}
	switch inside := markup[1 : len(markup)-1]; markup[1] {
	case '?':
	case '!':
		if data, ok := bytes.CutPrefix(markup, []byte("<![CDATA[")); ok && s.collecting {
			s.collected = append(s.collected, data[:len(data)-len("]]>")]...)
		} else if !ok && !bytes.HasPrefix(markup, []byte("<!--")) {
			s.fail(errors.New("XML declarations such as DOCTYPE are not accepted"))
		}
	case '/':
		if s.depth == 0 || !bytes.Equal(bytes.TrimSpace(inside[1:]), s.open[s.depth-1]) {
			s.fail(fmt.Errorf("%.40q closes no open element", markup))
			return false
		}
		s.depth--
	default:
		s.start(inside)
		return s.err == nil
	}
	return false
}

func (s *xmlScanner) start(inside []byte) {
	if s.depth == maxXMLDepth {
		s.fail(fmt.Errorf("elements nest deeper than the limit of %d", maxXMLDepth))
		return
	}
	inside, s.selfClosed = bytes.CutSuffix(inside, []byte("/"))
	local, end := 0, 0
	for ; end < len(inside) && inside[end] > ' '; end++ {
		if inside[end] == ':' {
			local = end + 1
		}
	}
	s.name, s.attributes = inside[local:end], inside[end:]
	s.open[s.depth] = append(s.open[s.depth][:0], inside[:end]...)
	s.depth++
}

// attribute consumes the current element's next attribute. The name is empty when none is left.
func (s *xmlScanner) attribute() (name, value []byte) {
	name, rest, ok := bytes.Cut(s.attributes, []byte("="))
	if !ok {
		return nil, nil
	}
	rest = bytes.TrimSpace(rest)
	if len(rest) > 0 && (rest[0] == '"' || rest[0] == '\'') {
		if value, s.attributes, ok = bytes.Cut(rest[1:], rest[:1]); ok {
			return bytes.TrimSpace(name), s.unescape(value)
		}
	}
	s.fail(fmt.Errorf("attribute %.40q is not quoted", bytes.TrimSpace(name)))
	return nil, nil
}

// find consumes attributes up to the named one, and returns its value.
func (s *xmlScanner) find(want string) []byte {
	for {
		if name, value := s.attribute(); len(name) == 0 || string(name) == want {
			return value
		}
	}
}

var xmlEntities = map[string]rune{"lt": '<', "gt": '>', "amp": '&', "quot": '"', "apos": '\''}

func (s *xmlScanner) unescape(text []byte) []byte {
	if bytes.IndexByte(text, '&') < 0 {
		return text
	}
	plain := make([]byte, 0, len(text))
	for {
		before, after, more := bytes.Cut(text, []byte("&"))
		plain = append(plain, before...)
		if !more {
			return plain
		}
		entity, rest, closed := bytes.Cut(after, []byte(";"))
		r, known := entityRune(string(entity))
		if !closed || !known {
			s.fail(fmt.Errorf("unknown XML entity %.20q", entity))
			return nil
		}
		plain, text = utf8.AppendRune(plain, r), rest
	}
}

func entityRune(entity string) (rune, bool) {
	number, numeric := strings.CutPrefix(entity, "#")
	if !numeric {
		r, ok := xmlEntities[entity]
		return r, ok
	}
	base := 10
	if hex, ok := strings.CutPrefix(number, "x"); ok {
		number, base = hex, 16
	}
	code, err := strconv.ParseUint(number, base, 21)
	return rune(code), err == nil
}

// split cuts the input into pieces, each some text and the markup after it.
func (s *xmlScanner) split(data []byte, _ bool) (int, []byte, error) {
	s.markupAt = bytes.IndexByte(data, '<')
	if s.markupAt >= 0 {
		if n := markupLength(data[s.markupAt:]); n > 0 {
			return s.markupAt + n, data[:s.markupAt+n], nil
		}
	}
	return 0, nil, nil
}

// xmlSections are the kinds of markup inside which quotes and ">" mean nothing.
var xmlSections = [][2]string{{"<?", "?>"}, {"<!--", "-->"}, {"<![CDATA[", "]]>"}}

// markupLength measures the markup that starts data, or returns 0 if it is incomplete.
func markupLength(data []byte) int {
	if len(data) > 1 && (data[1] == '?' || data[1] == '!') {
		for _, section := range xmlSections {
			if rest, ok := bytes.CutPrefix(data, []byte(section[0])); ok {
				if _, after, closed := bytes.Cut(rest, []byte(section[1])); closed {
					return len(data) - len(after)
				}
				return 0
			}
		}
	}
	for i := 1; i < len(data); i++ {
		switch c := data[i]; c {
		case '>':
			return i + 1
		case '"', '\'':
			n := bytes.IndexByte(data[i+1:], c)
			if n < 0 {
				return 0
			}
			i += n + 1
		}
	}
	return 0
}
