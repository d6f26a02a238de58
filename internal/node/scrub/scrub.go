// Package scrub removes secrets from the logs and messages of other programs.
package scrub

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const (
	// Removed stands in a text where a secret was.
	Removed = "[removed]"

	// SecretWord ends the name of whatever holds a secret.
	SecretWord = `(?:password|passwd|passphrase|pwd|token|secret|credentials?|(?:api|access|secret|private|client|encryption)[_-]?key(?:[_-]?(?:id|data))?)`
	// quote allows for text that has been quoted again, as in a JSON log.
	quote = `(?:\\*["'])?`
	// value is quoted text, or else one word.
	value = `(\\+".*?\\+"|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|\S+)`
)

// patterns find the secrets that nobody has named. What the first group matches is removed.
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

// Span is the part of a text from Start up to End.
type Span struct{ Start, End int }

// Text removes the known spans, and whatever looks like a secret. All are found before any is removed, so that one rule cannot hide a secret from another.
func Text(text string, known ...Span) string {
	spans := slices.Clone(known)
	for _, pattern := range patterns {
		for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
			spans = append(spans, Span{match[2], match[3]})
		}
	}
	for _, match := range encoded.FindAllStringIndex(text, -1) {
		// Digests and most paths are in one case, and say a great deal.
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
