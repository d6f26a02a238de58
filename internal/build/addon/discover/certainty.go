package discover

import (
	"strings"

	"github.com/bundler/bundler/internal/spec/imageref"
)

// mention is a reference outside a container, with what tells how likely it is to be pulled.
type mention struct {
	// text is the reference as written, or as put together. ref is the same, and has no default tag.
	text string
	ref  imageref.Reference
	// named means that the place where it stands names an image.
	named bool
	// assembled means that it was put together from several keys, which an operator may do differently.
	assembled  bool
	pullPolicy string
}

// isComplete reports whether a reference says both where the image is and which version. Docker Hub is implied by
// acme/app:v1 and by an official image such as redis:7. Any other single name lacks a prefix that an operator adds.
func isComplete(text string, ref imageref.Reference) bool {
	return isPinned(ref) && (strings.Contains(text, "/") || ref.IsOfficial())
}

func (m mention) isCertain(s scope) bool {
	switch {
	case !m.named || s.doubtful || !isComplete(m.text, m.ref):
		return false
	case s.values || s.forChart:
		// The chart may put a registry of its own in front, and it ignores the values of a part that is off.
		return isQualified(m.text) && !s.off
	default:
		return !s.off || !m.assembled
	}
}

func (w *walker) addMention(m mention, s scope) {
	found := Found{Ref: withDefaultTag(m.ref).String(), Guessed: !m.isCertain(s), PullPolicy: m.pullPolicy}
	if s.off && found.Guessed {
		// Nothing pulls it, so its policy cannot call for a registry.
		found.PullPolicy = ""
	}
	if !w.ignores(m.text, m.ref, s) {
		w.add(found, s)
	}
}

// ignores reports whether a reference is only a name in a part that is switched off, and remembers it if so.
func (w *walker) ignores(text string, ref imageref.Reference, s scope) bool {
	if !s.off || isComplete(text, ref) {
		return false
	}
	w.ignored = append(w.ignored, withDefaultTag(ref).String())
	return true
}
