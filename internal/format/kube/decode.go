package kube

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v2"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
)

// MaxSize is the limit on the size of a manifest.
const MaxSize = 64 << 20

const (
	maxDepth = 200
	// With aliases expanded, a manifest may grow to this many times its size, plus aliasAllowance bytes.
	aliasGrowth    = 10
	aliasAllowance = 1 << 20
)

// ErrLimit is wrapped by errors about a manifest's size, depth or aliases, as opposed to its syntax.
var ErrLimit = errors.New("past a limit")

var (
	errDepth   = fmt.Errorf("%w: nested deeper than %d levels; flatten it", ErrLimit, maxDepth)
	errAliases = fmt.Errorf("%w: aliases repeat too much of the document; use fewer", ErrLimit)
	errKey     = errors.New("a key is empty, a map or a list, as in an unrendered {{ template }}; render the file, or quote the value")

	yamlProblem = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
)

// Document is one value of a stream, which need not be an object.
type Document struct {
	Line  int
	Value any

	// The value is the index-th in text, which is what lies between two separators.
	text  []byte
	index int
}

// Documents reads a stream of YAML 1.1 or JSON, and skips empty documents. Even with an error it returns the documents
// that it could read. Errors never quote the input, which may be a Secret.
func Documents(origin string, data []byte) ([]Document, error) {
	if len(data) > MaxSize {
		return nil, failure.Input.Errorf("%s: %w: larger than %s; split it", origin, ErrLimit, bytesize.Size(MaxSize))
	}
	data = textfile.Decode(data)
	if !utf8.Valid(data) {
		return nil, failure.Input.Errorf("%s: not UTF-8 or UTF-16 text; save it as UTF-8", origin)
	}
	stream := stream{budget: aliasGrowth*len(data) + aliasAllowance}
	var first error
	for _, part := range split(data) {
		line, err := stream.read(part)
		if err == nil {
			continue
		}
		limit := errors.Is(err, ErrLimit)
		if first == nil || limit {
			first = failure.Input.Errorf("%s:%d: %w", origin, line, err)
		}
		if limit {
			break
		}
	}
	return stream.documents, first
}

// part is the text between two separators, and the number of its first line.
type part struct {
	line int
	text []byte
}

// split cuts at separator lines before any parsing, as Kubernetes does.
func split(data []byte) []part {
	var parts []part
	start, startLine, offset, number := 0, 1, 0, 1
	for line := range bytes.Lines(data) {
		// Files joined with cat can have a byte-order mark in the middle, where textfile does not remove it.
		rest, ok := bytes.CutPrefix(bytes.TrimPrefix(line, []byte("\ufeff")), []byte("---"))
		rest = bytes.TrimSpace(rest)
		if ok && (len(rest) == 0 || rest[0] == '#') {
			parts = append(parts, part{startLine, data[start:offset]})
			start, startLine = offset+len(line), number+1
		}
		offset += len(line)
		number++
	}
	return append(parts, part{startLine, data[start:]})
}

type stream struct {
	documents []Document
	// budget is how many more bytes and nodes the documents may take, with aliases expanded.
	budget int
}

// read appends the documents in p. With an error it returns the line number.
func (s *stream) read(p part) (int, error) {
	text := bytes.TrimSpace(p.text)
	if len(text) == 0 {
		return 0, nil
	}
	values, isJSON := jsonValues(text)
	if !isJSON {
		for decoder := yaml.NewDecoder(bytes.NewReader(p.text)); ; {
			var value any
			if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				line, err := explain(err)
				return p.line + line, err
			}
			values = append(values, value)
		}
	}
	for i, value := range values {
		value, err := s.toJSON(value, 0)
		if err != nil {
			return p.line, err
		}
		if value != nil {
			s.documents = append(s.documents, Document{p.line, value, p.text, i})
		}
	}
	return 0, nil
}

// jsonValues parses text as JSON if it can. YAML 1.1 would reject surrogate pairs, \/ and concatenated values.
func jsonValues(text []byte) ([]any, bool) {
	if text[0] != '{' && text[0] != '[' {
		return nil, false
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var values []any
	for {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return values, true
		} else if err != nil {
			return nil, false
		}
		values = append(values, value)
	}
}

// explain rewords a parser error so that it quotes no input, and returns its line offset within the part.
func explain(err error) (int, error) {
	match := yamlProblem.FindStringSubmatch(err.Error())
	if match == nil {
		return 0, errors.New("not valid YAML")
	}
	line, _ := strconv.Atoi(match[1])
	line = max(line-1, 0)
	switch problem := match[2]; {
	case strings.HasPrefix(problem, "exceeded max depth"):
		return line, errDepth
	case strings.Contains(problem, "excessive aliasing"):
		return line, errAliases
	case strings.HasPrefix(problem, "invalid map key"):
		return line, errKey
	case strings.Contains(problem, "anchor '"):
		return line, errors.New("an alias names no finished anchor in its document; quote a value that starts with *")
	case strings.Contains(problem, "`"):
		return line, errors.New("a value does not fit its !!tag; remove the tag")
	case strings.Contains(problem, "cannot start any token"):
		return line, errors.New("not valid YAML: indent with spaces, not tabs, and quote a value that starts with %, @ or `")
	default:
		return line, errors.New("not valid YAML: " + problem)
	}
}

func (s *stream) toJSON(value any, depth int) (_ any, err error) {
	if depth > maxDepth {
		return nil, errDepth
	}
	s.budget--
	if s.budget < 0 {
		return nil, errAliases
	}
	switch value := value.(type) {
	case string:
		s.budget -= len(value)
		return strings.ToValidUTF8(value, "\ufffd"), nil
	case int, int64, uint64, float64:
		number, err := json.Marshal(value)
		if err != nil {
			return nil, errors.New("JSON has no .inf or .nan; quote the value")
		}
		return json.Number(number), nil
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			if items[i], err = s.toJSON(item, depth+1); err != nil {
				return nil, err
			}
		}
		return items, nil
	case Fields:
		for key, item := range value {
			if value[key], err = s.toJSON(item, depth+1); err != nil {
				return nil, err
			}
		}
		return value, nil
	case map[any]any:
		return s.mapToJSON(value, depth)
	case nil, bool, json.Number:
		return value, nil
	default:
		return nil, errors.New("a value has a !!tag that JSON lacks; remove the tag")
	}
}

func (s *stream) mapToJSON(value map[any]any, depth int) (_ Fields, err error) {
	fields := make(Fields, len(value))
	for key, item := range value {
		if key == nil {
			return nil, errKey
		}
		name, ok := key.(string)
		if !ok {
			name = fmt.Sprint(key)
		}
		name = strings.ToValidUTF8(name, "\ufffd")
		if _, twice := fields[name]; twice {
			return nil, errors.New(`two keys differ only in type, like 1 and "1"; keep one`)
		}
		s.budget -= len(name)
		if fields[name], err = s.toJSON(item, depth+1); err != nil {
			return nil, err
		}
	}
	return fields, nil
}
