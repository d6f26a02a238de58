package secret

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	// maxHits bounds what is kept of one place.
	maxHits = 1000
	// maxLayers is how many encodings, archives and documents within each other are opened.
	maxLayers = 6
	// maxLabel bounds one part of a finding's name.
	maxLabel = 200
)

// scope says which rules apply. The more of a text is by others, the more of what looks like a secret is a sample.
type scope int

const (
	// keysOnly looks for private keys alone.
	keysOnly scope = iota
	// withSamples also looks for other secrets, but not in comments, and not for values such as "changeme".
	withSamples
	// everything is for what the user wrote for these nodes.
	everything
)

// hit is a secret within one place. It is stored in the cache, so it too never holds the value.
type hit struct {
	// Path ends the finding's name, and Where says the same for a message.
	Path, Where  string
	What, Remedy string
}

// result is what the search of one place gave.
type result struct {
	Hits       []hit
	TokenFiles []string
	// unpacked counts the bytes that came out of compressed content.
	unpacked int64
}

// search is a position within a place. It is passed by value, so that each step inward has its own.
type search struct {
	*result
	scope  scope
	path   string
	line   int // from 1; 0 where lines mean nothing to the user
	layers int
	// encodedAt is the line of the base64 that the search has entered, or 0.
	encodedAt int
	// inFile is set until the search enters a key of a document, or an encoding.
	inFile bool
	// inArchive keeps an archive within another closed, as the layers of an image are.
	inArchive bool
	// naming is set below keys such as secretKeyRef, whose values only say where a secret is.
	naming bool
	// private is set below keys that are meant for secrets, such as a Secret's data.
	private bool
}

func newSearch(rules scope) search { return search{result: &result{}, scope: rules} }

// under returns the search of a key, or of a file within a chart or an archive.
func (s search) under(key string) search {
	s.path, s.line, s.inFile = join(s.path, label(key)), 0, false
	return s
}

// within returns the search with no more rules than these.
func (s search) within(rules scope) search {
	s.scope = min(s.scope, rules)
	return s
}

// report records a hit. detail, which may be "", tells it from others at the same position.
func (s search) report(detail, what, remedy string) {
	h := hit{Path: join(s.path, label(detail)), Where: s.path, What: what, Remedy: remedy}
	if s.line+s.encodedAt > 0 {
		h.Where = strings.TrimSpace(fmt.Sprintf("%s line %d", s.path, cmp.Or(s.encodedAt, s.line)))
	}
	switch {
	case len(s.Hits) > maxHits:
	case slices.ContainsFunc(s.Hits, func(other hit) bool { return other.Path == h.Path }):
	case len(s.Hits) == maxHits:
		s.Hits = append(s.Hits, hit{Path: "more", What: fmt.Sprintf("holds over %d secrets", maxHits)})
	default:
		s.Hits = append(s.Hits, h)
	}
}

// label makes a key or a path fit to be pasted into YAML without quotes.
func label(key string) string {
	if hasCredential(key, isLiteral) {
		return "url"
	}
	key = strings.Trim(key[:min(len(key), maxLabel)], "/")
	return strings.Map(func(r rune) rune {
		if r < 128 && (isWordByte(byte(r)) || r == '/' || r == '+') {
			return r
		}
		return '_'
	}, key)
}

func join(parent, child string) string {
	if parent == "" || child == "" {
		return parent + child
	}
	return parent + "/" + child
}
