package discover

import (
	"strings"
	"unicode"

	"github.com/bundler/bundler/internal/spec/imageref"
)

// words searches arguments, scripts and configuration in no known format. A reference in seen is not added again.
func (w *walker) words(key, text string, seen map[string]bool, s scope) {
	// An image key applies to a single value or a list, but not to each word of a sentence.
	if !isImageKey(key) || !isImageList(key) && strings.ContainsAny(strings.TrimSpace(text), " \n") {
		key = ""
	}
	// pending is the key for the next word. previous becomes that key only after "=" or ":", which rules out prose.
	pending, previous := "", ""
	for line := range strings.Lines(text) {
		for word := range strings.FieldsFuncSeq(line, isSeparator) {
			if word[0] == '#' {
				break
			}
			if word == "=" || word == ":" || word == `\` {
				if word != `\` && isImageKey(previous) {
					pending = previous
				}
				continue
			}
			previous = word
			wordKey := key
			if pending != "" {
				wordKey, pending = pending, ""
			}
			for {
				name, value, assigned := strings.Cut(word, "=")
				if !assigned || strings.Contains(name, "://") {
					break
				}
				word = value
				if isImageKey(name) {
					wordKey = name
				} else if !isImageList(wordKey) {
					wordKey = ""
				}
			}
			if name := strings.TrimSuffix(word, ":"); word == "" {
				pending = wordKey
			} else if wordKey == "" && !strings.ContainsAny(name, ":/") && (isFlag(word) || name != word && isImageKey(name)) {
				pending = name
			} else if ref, ok := w.word(wordKey, word, s); ok && !seen[ref.String()] {
				seen[ref.String()] = true
				w.add(Found{Ref: ref.String(), Guessed: true}, s)
			}
		}
		if !strings.HasSuffix(strings.TrimSpace(line), `\`) {
			pending = ""
		}
	}
}

func (w *walker) word(key, word string, s scope) (imageref.Reference, bool) {
	if !strings.Contains(word, "(") {
		word = strings.TrimRight(word, ")")
	}
	switch {
	case key != "":
		if w.refusePlaceholder(word, s) {
			return imageref.Reference{}, false
		}
		ref, ok := parseKeyed(key, strings.TrimRight(word, "."), false, s)
		return withDefaultTag(ref), ok
	case s.secret > 0:
		return imageref.Reference{}, false
	default:
		return parseUnkeyed(strings.TrimRight(word, "."))
	}
}

func isSeparator(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`,;", r) }
