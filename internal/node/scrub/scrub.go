// Package scrub removes secrets from the logs and messages of other programs.
package scrub

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const (
	// Removed replaces each secret in a text.
	Removed = "[removed]"

	// SecretWord is a regular expression for the last word of a name that holds a secret.
	SecretWord = `(?:password|passwd|passphrase|pwd|token|secret|credentials?|(?:api|access|secret|private|client|encryption)[_-]?key(?:[_-]?(?:id|data))?)`
	// quote allows for text that has been quoted again, as in a JSON log.
	quote = `(?:\\*["'])?`
	// value is quoted text, or else one word.
	value = `(\\+".*?\\+"|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|\S+)`
)

// patterns find secrets by their form. What the first group matches is removed.
var patterns = compile(
	// A private key, also one whose end or start is cut off.
	`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----|\z))`,
	`([A-Za-z0-9+/=]+)(?:\\n|\s*\n[^\n"]*)-----END [A-Z ]*PRIVATE KEY`,
	// RKE2's tokens, bootstrap tokens and JWTs.
	`(K10[0-9a-f]{8,}::[^\s"']+)`,
	`(?:^|[\s"'=])([a-z0-9]{6}\.[a-z0-9]{16})(?:$|[\s"'\\])`,
	`(eyJ[\w-]{6,}\.[\w-]{6,}\.[\w-]*)`,
	// Credentials in an HTTP header, a URL (whose password may contain a slash) or a MySQL data source name.
	`(?i)\bbearer\s+([\w.~+/=-]{8,})`,
	`(?i)authorization`+quote+`\s*[:=]\s*(.+)`,
	`://([^\s/"]+)@`,
	`://([^\s/:"]+:\d*[^\s"\d/][^\s"]*)@`,
	`([^\s/:"]+:[^\s"]+)@(?:tcp|unix)\(`,
	// A name and its value, as a line of YAML, a pair or a flag.
	`(?im)^[ \t-]*[\w.-]*`+SecretWord+`:[ \t]+(.+(?:\n[ \t]{2,}[^\s:]+$)*)`,
	`(?i)`+SecretWord+quote+`[ \t]*[=:][ \t]*`+value,
	`(?i)(?:^|[\s"'{])auth`+quote+`[ \t]*[=:][ \t]*`+value,
	`(?i)--[\w-]*`+SecretWord+`[ \t]+`+value,
	// The values in a Helm command. The shell's trace quotes those that span lines.
	`--set(?:-string|-json|-literal|-file)?[ =\\",]((?:\\.|'[^']*'|.)*)`,
	`(?i)valuesContent`+quote+`:(.+)`,
	// The data of a Secret, as JSON, as Go prints a map, as YAML, and in the errors that quote one field.
	`\b(?:[dD]ata|[sS]tringData)`+quote+`:\s*((?:\{|map\[).*)`,
	`(?m)^[ \t]*(?:data|stringData):[ \t]*\n((?:[ \t]+.*\n?)+)`,
	`\bSecret\b.*?(?:Invalid value:|, got |error found in|cannot unmarshal)(.+)`,
	// A container's environment variables, as the kubelet and Helm print them.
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

// Span is the part of a text from Start up to End.
type Span struct{ Start, End int }

// Text removes the known spans, and whatever looks like a secret. It finds them all before it removes any, so that one
// removal cannot stop another pattern from matching.
func Text(text string, known ...Span) string {
	spans := slices.Clone(known)
	for _, pattern := range patterns {
		for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
			spans = append(spans, Span{match[2], match[3]})
		}
	}
	for _, match := range encoded.FindAllStringIndex(text, -1) {
		// Digests and most paths are all in one case. They stay, because they help a reader.
		if word := text[match[0]:match[1]]; word != strings.ToLower(word) && word != strings.ToUpper(word) {
			spans = append(spans, Span{match[0], match[1]})
		}
	}
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	var out strings.Builder
	done := 0
	for _, secret := range spans {
		if secret.Start == secret.End {
			continue
		}
		if secret.Start > done || out.Len() == 0 {
			out.WriteString(text[done:secret.Start] + Removed)
		}
		done = max(done, secret.End)
	}
	return out.String() + text[done:]
}
