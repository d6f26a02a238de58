package report

import (
	"bytes"
	"encoding/json"
	"path"
	"strings"

	"github.com/bundler/bundler/internal/node/scrub"
)

const removed = scrub.Removed

// scrub removes from a text the secrets that the node knows, and whatever looks like one.
func (s *secrets) scrub(text string) string { return scrub.Text(text, s.find(text)...) }

// scrubFile scrubs JSON one string at a time, so that it stays JSON.
func (s *secrets) scrubFile(file File) string {
	var document any
	decoder := json.NewDecoder(strings.NewReader(file.Text))
	decoder.UseNumber()
	if path.Ext(file.Name) != ".json" || decoder.Decode(&document) != nil {
		return s.scrub(file.Text)
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	// What was decoded can be encoded.
	_ = encoder.Encode(eachText(document, s.scrub))
	return out.String()
}
