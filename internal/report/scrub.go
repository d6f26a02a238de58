package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	removed = "[removed]"

	// secretWord ends the name of whatever holds a secret.
	secretWord = `(?:password|passwd|passphrase|pwd|token|secret|credentials?|(?:api|access|secret|private|client|encryption)[_-]?key(?:[_-]?(?:id|data))?)`
	// quote allows for text that has been quoted again, as in a JSON log.
	quote = `(?:\\*["'])?`
	// value is quoted text, or else one word.
	value = `(\\+".*?\\+"|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|\S+)`
)

// patterns find the secrets that the node does not know. What the first group matches is removed.
var patterns = compile(
	// A private key, also one whose end or start is cut off.
	`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----|\z))`,
	`([A-Za-z0-9+/=]+)(?:\\n|\s*\n[^\n"]*)-----END [A-Z ]*PRIVATE KEY`,
	// RKE2's tokens, bootstrap tokens and JWTs.
	`(K10[0-9a-f]{8,}::[^\s"']+)`,
	`(?:^|[\s"'=])([a-z0-9]{6}\.[a-z0-9]{16})(?:$|[\s"'\\])`,
	`(eyJ[\w-]{6,}\.[\w-]{6,}\.[\w-]*)`,
	// HTTP's credentials, and those in a URL, also with a slash in the password, or in MySQL's form of one.
	`(?i)\bbearer\s+([\w.~+/=-]{8,})`,
	`(?i)authorization`+quote+`\s*[:=]\s*(.+)`,
	`://([^\s/"]+)@`,
	`://([^\s/:"]+:\d*[^\s"\d/][^\s"]*)@`,
	`([^\s/:"]+:[^\s"]+)@(?:tcp|unix)\(`,
	// A name and its value, as a line of YAML, a pair or a flag.
	`(?im)^[ \t-]*[\w.-]*`+secretWord+`:[ \t]+(.+(?:\n[ \t]{2,}[^\s:]+$)*)`,
	`(?i)`+secretWord+quote+`[ \t]*[=:][ \t]*`+value,
	`(?i)(?:^|[\s"'{])auth`+quote+`[ \t]*[=:][ \t]*`+value,
	`(?i)--[\w-]*`+secretWord+`[ \t]+`+value,
	// The values in a Helm command. The shell's trace quotes those that span lines.
	`--set(?:-string|-json|-literal|-file)?[ =\\",]((?:\\.|'[^']*'|.)*)`,
	`(?i)valuesContent`+quote+`:(.+)`,
	// The data of a Secret, as JSON, as Go prints a map, as YAML, and in the errors that quote one field.
	`\b(?:[dD]ata|[sS]tringData)`+quote+`:\s*((?:\{|map\[).*)`,
	`(?m)^[ \t]*(?:data|stringData):[ \t]*\n((?:[ \t]+.*\n?)+)`,
	`\bSecret\b.*?(?:Invalid value:|, got |error found in|cannot unmarshal)(.+)`,
	// A container's variables, as the kubelet and Helm quote them.
	`EnvVar\{Name:[^,]*,Value:(.*?),ValueFrom:`,
	`"name\\*":\s*\\*"[\w.-]+\\*",\s*\\*"value\\*":\s*`+value,
)

// encoded matches what may be a line of a key, or an encoded file.
var encoded = regexp.MustCompile(`[A-Za-z0-9+/]{60,}={0,2}`)

func compile(expressions ...string) (compiled []*regexp.Regexp) {
	for _, expression := range expressions {
		compiled = append(compiled, regexp.MustCompile(expression))
	}
	return compiled
}

// span is the part of a text from start up to end.
type span struct{ start, end int }

// scrub removes every secret from a text. All are found before any is removed, so that one rule cannot hide a secret from another.
func (s *secrets) scrub(text string) string {
	spans := s.find(text)
	for _, pattern := range patterns {
		for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
			spans = append(spans, span{match[2], match[3]})
		}
	}
	for _, match := range encoded.FindAllStringIndex(text, -1) {
		// Digests and most paths are in one case, and say a great deal.
		if word := text[match[0]:match[1]]; word != strings.ToLower(word) && word != strings.ToUpper(word) {
			spans = append(spans, span{match[0], match[1]})
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for _, secret := range spans {
		if secret.start == secret.end {
			continue
		}
		if secret.start > done || out.Len() == 0 {
			out.WriteString(text[done:secret.start] + removed)
		}
		done = max(done, secret.end)
	}
	return out.String() + text[done:]
}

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
