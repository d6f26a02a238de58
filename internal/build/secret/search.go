package secret

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	// maxHits limits the hits that are recorded for one place.
	maxHits = 1000
	// maxLayers limits how deeply nested encodings, archives and documents are opened.
	maxLayers = 6
	// maxLabel limits the length of one segment of a finding's name.
	maxLabel = 200
)

// scope selects the rules that apply. Third-party content gets fewer, because it is full of sample passwords.
type scope int

const (
	// keysOnly looks for private keys alone.
	keysOnly scope = iota
	// withSamples also looks for other secrets, but ignores comments and values such as "changeme".
	withSamples
	// everything applies all rules. It is for content that the user wrote.
	everything
)

// hit is a secret found in one place. Hits are cached on disk, so they must never contain the secret itself.
type hit struct {
	// Path is the end of the finding's name. Where is the same position, worded for a message.
	Path, Where  string
	What, Remedy string
}

// result is the outcome of searching one place.
type result struct {
	Hits       []hit
	TokenFiles []string
	// unpacked counts the bytes that came out of compressed content.
	unpacked int64
}

// search is a position within a place. It is passed by value, so descending never changes the caller's position.
type search struct {
	*result
	scope  scope
	path   string
	line   int // from 1; 0 where lines mean nothing to the user
	layers int
	// encodedAt is the line on which the enclosing base64 starts, or 0.
	encodedAt int
	// inFile is true until the search enters a document's key or an encoding. Line numbers apply only then.
	inFile bool
	// inArchive stops nested archives, such as the layers of an image, from being opened.
	inArchive bool
	// naming is set below keys such as secretKeyRef, whose values only say where a secret is.
	naming bool
	// private is set below keys that are meant for secrets, such as a Secret's data.
	private bool
}

func newSearch(rules scope) search { return search{result: &result{}, scope: rules} }

// under descends into a key, or into a file of a chart or an archive.
func (s search) under(key string) search {
	s.path, s.line, s.inFile = join(s.path, label(key)), 0, false
	return s
}

// within narrows the scope to rules. It never widens it.
func (s search) within(rules scope) search {
	s.scope = min(s.scope, rules)
	return s
}

// report records a hit. detail, which may be "", distinguishes it from others at the same position.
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

// label sanitizes a key or a path for a finding's name, which users paste into YAML without quotes.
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
