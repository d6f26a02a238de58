package discover

import (
	"cmp"
	"strings"
	"unicode"
)

// phrase reads text word by word, and works out the name that each word is the value of.
type phrase struct {
	// key applies to every word that has no image key of its own.
	key string
	// pending is the name for the next word. previous becomes that name only after "=" or ":", which rules out prose.
	pending, previous string
}

// next returns the value in a word, or "" if it has none. key is its image key, if any, and label its nearest name.
func (p *phrase) next(word string) (value, key, label string) {
	switch word {
	case "=", ":":
		p.pending = cmp.Or(p.previous, p.pending)
		return "", "", ""
	case `\`:
		return "", "", ""
	}
	key, label = p.key, p.pending
	p.previous, p.pending = word, ""
	if isImageKey(label) {
		key = label
	}
	for {
		name, rest, assigned := strings.Cut(word, "=")
		if !assigned || strings.Contains(name, "://") {
			break
		}
		word, label = rest, name
		if isImageKey(name) {
			key = name
		} else if !isImageList(key) {
			key = ""
		}
	}
	switch name := strings.TrimSuffix(word, ":"); {
	case word == "":
		p.pending = cmp.Or(key, label)
	case key == "" && !strings.ContainsAny(name, ":/") && (isFlag(word) || name != word):
		p.pending = name
	default:
		return word, key, label
	}
	return "", "", ""
}

// words searches arguments, scripts and configuration in no known format. A reference in settled is not added again.
func (w *walker) words(key, text string, settled map[string]bool, s scope) {
	// An image key applies to a single value or a list, but not to each word of a sentence.
	var p phrase
	trimmed := strings.TrimSpace(text)
	if !strings.ContainsAny(trimmed, " \n") {
		p.pending = key
	}
	if isImageList(key) || isImageKey(p.pending) {
		p.key = key
	} else if option, _, assigned := strings.Cut(trimmed, "="); assigned && isImageList(option) && !strings.ContainsAny(trimmed, " \n") {
		p.key = option
	}
	guessed, isFile := map[string]bool{}, strings.Contains(trimmed, "\n")
	for line := range strings.Lines(text) {
		for word := range strings.FieldsFuncSeq(line, isSeparator) {
			if word[0] == '#' {
				break
			}
			value, key, label := p.next(word)
			m, inner, ok := w.word(value, key, label, s)
			if !ok {
				continue
			}
			// A file that could not be parsed is often a template, with defaults for branches that are not taken.
			m.named = m.named && (!isFile || strings.Contains(m.text, "/"))
			ref, certain := withDefaultTag(m.ref).String(), m.isCertain(inner)
			if !settled[ref] && (certain || !guessed[ref]) {
				settled[ref], guessed[ref] = certain, true
				w.addMention(m, inner)
			}
		}
		if !strings.HasSuffix(strings.TrimSpace(line), `\`) {
			p.pending = ""
		}
	}
}

// word returns the reference that a word is, if it is one, and the scope that its names give it.
func (w *walker) word(word, key, label string, s scope) (m mention, inner scope, ok bool) {
	if !strings.Contains(word, "(") {
		word = strings.TrimRight(word, ")")
	}
	m.text = strings.TrimRight(word, ".")
	switch {
	case key != "":
		if word == "" || w.refusePlaceholder(word, s) {
			return m, s, false
		}
		m.ref, ok = parseKeyed(key, m.text, false, s)
		m.named = true
		return m, s.under(key), ok
	case s.secret > 0 || !strings.Contains(word, "/"):
		return m, s, false
	}
	inner = s.under(label)
	m.ref, ok = parseUnkeyed(m.text, inner)
	m.named = ok && (inner.named || isNamedAfter(label, m.ref))
	return m, inner, ok
}

func isSeparator(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`,;", r) }
