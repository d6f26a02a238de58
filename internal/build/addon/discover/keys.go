package discover

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/imageref"
)

var (
	keyWord    = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	imageWords = []string{"image", "images", "img"}
	// resultWords mark the result of a build or a sample, but only next to the word "image": PUSH_GATEWAY_IMAGE runs.
	resultWords = []string{"output", "outputs", "destination", "dest", "push", "sample", "samples"}
	// unpulledWords mark an example, an entry of a filter, or an image for Windows, anywhere in a key.
	unpulledWords = []string{
		"example", "examples", "description",
		"allow", "allowed", "allowlist", "whitelist", "deny", "denied", "denylist", "blacklist", "blocked", "exclude",
		"excluded", "exempt", "ignore", "ignored", "skip", "pattern", "patterns", "win", "windows",
	}
	// queryKeys hold expressions, in which image="..." selects containers and does not start one.
	queryKeys = []string{"expr", "expression", "query", "condition"}
	// doubtfulKeys make a guess of every reference below them.
	doubtfulKeys = slices.Concat(resultWords, unpulledWords, queryKeys)
	// helperWords end the names of options that hold an image, such as --config-reloader.
	helperWords = []string{"reloader", "sidecar"}
)

// fold normalizes a key, so that fooImage, FOO_IMAGE and --foo-image are equal.
func fold(key string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("-_./", r) {
			return -1
		}
		return r
	}, strings.ToLower(clip(key)))
}

// wordsOf splits a key into lower-case words, whether it is written as fooImage, FOO_IMAGE or --foo-image.
func wordsOf(key string) []string {
	words := keyWord.FindAllString(clip(key), -1)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	return words
}

func hasAny(words, wanted []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
}

// isUnpulled reports whether the words of a key name an image that the nodes need not pull.
func isUnpulled(words []string) bool {
	for i, word := range words {
		if slices.Contains(imageWords, word) && hasAny(words[max(i-1, 0):min(i+2, len(words))], resultWords) {
			return true
		}
	}
	return hasAny(words, unpulledWords)
}

// isImageKey reports whether the key's whole value is an image or a list of them, however short their names are.
func isImageKey(key string) bool {
	key = fold(key)
	at := strings.LastIndex(key, "image")
	return at >= 0 && (strings.HasPrefix(key, "relatedimage") ||
		slices.Contains([]string{"", "s", "url", "uri", "name", "ref", "reference"}, key[at+len("image"):]))
}

func isImageList(key string) bool { return strings.HasSuffix(fold(key), "images") }

func isFlag(word string) bool {
	return strings.HasPrefix(word, "-") && !strings.ContainsAny(word, "= \n")
}

// isNamedAfter reports whether a key without the word "image" names ref all the same, as --mesh-agent does
// reg.test/mesh-agent:v1. A match of a single word is too often chance.
func isNamedAfter(key string, ref imageref.Reference) bool {
	words, name := wordsOf(key), wordsOf(path.Base(ref.Repository))
	return len(words) > 0 && slices.Contains(helperWords, words[len(words)-1]) ||
		len(name) > 1 && strings.HasSuffix(strings.Join(words, ""), strings.Join(name, ""))
}
