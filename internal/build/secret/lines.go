package secret

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

const (
	// maxName and maxValue limit what is read around each "=", which keeps the time linear in the line's length.
	maxName  = 100
	maxValue = 512
)

var (
	joinToken = regexp.MustCompile(`K10[0-9a-f]{64}::\S`)
	// spacedFlag matches --token VALUE. The form --token=VALUE is handled as an assignment.
	spacedFlag = regexp.MustCompile(`\s--((?:agent-)?token(?:-file)?|etcd-s3-secret-key|etcd-s3-session-token|password)[ \t]+["']?([^\s"'\\-][^\s"']*)`)
	proxyLogin = regexp.MustCompile(`^(?:\w+://)?[^\s/:]*:([^/].*)@[\w.:\[\]-]+/?$`)
	netrcLogin = regexp.MustCompile(`(?:^|\s)login\s+\S+\s+password\s+(\S+)\s*$`)
	// expression matches a value that is source code or part of a sentence.
	expression = regexp.MustCompile(`^[\w.]*[(\[{]|^[a-z_]+(\.[a-z_]+)+$|,$`)
)

// advance returns s with its line number moved past the text in passed.
func (s search) advance(passed []byte) search {
	if s.line > 0 {
		s.line += bytes.Count(passed, []byte("\n"))
	}
	return s
}

// lines looks for logins and secret variables in unstructured text, such as an environment file, a unit or a script.
// commentsOnly is for text whose other lines have already been searched as a document.
func (s search) lines(text string, commentsOnly bool) {
	if s.scope == keysOnly {
		return
	}
	isScript := strings.HasPrefix(text, "#!")
	// continued holds the previous line, without its backslash, if it ended in one.
	var continued string
	for line := range strings.Lines(text) {
		joined := strings.TrimSpace(continued + line)
		line = strings.TrimSpace(line)
		isComment := strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") || strings.HasPrefix(line, "//")
		if commentsOnly && !isComment {
			_, line, isComment = strings.Cut(line, " #")
		}
		switch {
		case !mayHoldSecret(line):
		case !isComment:
			s.oneLine(line, isScript)
		case s.scope == everything:
			// A secret that was commented out is still one, but most values in comments are samples.
			s.within(withSamples).oneLine(strings.TrimLeft(line, "#;/ \t"), isScript)
		}
		// The line was also checked alone above, because not every format treats a backslash as a continuation.
		if continued != "" && mayHoldSecret(joined) {
			s.oneLine(joined, isScript)
		}
		continued = ""
		if !isComment && !commentsOnly && strings.HasSuffix(line, `\`) {
			continued = line[:len(line)-1]
		}
		if s.line > 0 {
			s.line++
		}
	}
}

// mayHoldSecret is a fast filter that lets most lines skip the slower rules.
func mayHoldSecret(line string) bool {
	if strings.Contains(line, "@") || strings.Contains(line, "K10") || strings.Contains(line, "://") && strings.ContainsAny(line, "?#;") {
		return true
	}
	if !strings.Contains(line, "=") && !strings.Contains(line, "--") && !strings.Contains(line, "login") {
		return false
	}
	lower := strings.ToLower(line)
	return slices.ContainsFunc(nameParts, func(part string) bool { return strings.Contains(lower, part) })
}

func (s search) oneLine(line string, isScript bool) {
	named := s.assignments(line, isScript)
	if strings.Contains(line, "--") {
		for _, match := range spacedFlag.FindAllStringSubmatch(" "+line, -1) {
			// Skip usage text, such as "--token TOKEN" or "--token is needed".
			if isScript && !hasDigit(match[2]) {
				continue
			}
			named = s.variable(match[1], match[2]) || named
		}
	}
	if strings.Contains(line, "login") {
		if match := netrcLogin.FindStringSubmatch(line); match != nil && s.isReal(match[1]) {
			s.report("password", "holds a password", "")
		}
	}
	if !named && strings.Contains(line, "K10") && joinToken.MatchString(line) {
		s.report("token", "holds a token of RKE2", tokenRemedy)
	}
}

// assignments checks each NAME=value and each URL of a line, and reports whether any is a secret.
func (s search) assignments(line string, isScript bool) (found bool) {
	// rest collects line[:done] without the values that were already reported, so that no URL is reported twice.
	var rest strings.Builder
	done, setsVariables := 0, strings.HasPrefix(line, "Environment") || strings.HasPrefix(line, "export ")
	for at := 0; ; at++ {
		i := strings.IndexByte(line[at:], '=')
		if i < 0 {
			break
		}
		at += i
		name, startsLine := nameBefore(line[done:at])
		value, end, quoted := valueAfter(line, at+1)
		isVariable := name == strings.ToUpper(name) && line[max(at-1, 0)] != ' ' || strings.HasPrefix(name, "--") || strings.HasSuffix(name, "_proxy")
		isSetting := startsLine && !isScript && (quoted || end == len(line) && !expression.MatchString(value))
		if name != "" && name != "Environment" && (setsVariables || isVariable || isSetting) && s.variable(strings.TrimLeft(name, "-"), value) {
			rest.WriteString(line[done:at] + " ")
			found, done, at = true, end, end-1
		}
	}
	unnamed := rest.String() + line[done:]
	if strings.Contains(unnamed, "://") {
		for word := range strings.FieldsFuncSeq(unnamed, func(r rune) bool { return r <= ' ' || r == '"' || r == '\'' }) {
			if hasCredential(word, s.isReal) {
				s.report("url", holdsLogin, "")
				return true
			}
		}
	}
	return found
}

// nameBefore returns the name at the end of text, and whether it is all of text.
func nameBefore(text string) (name string, startsLine bool) {
	text = strings.TrimRight(text, " \t")
	start := len(text)
	for start > 0 && len(text)-start < maxName && isWordByte(text[start-1]) {
		start--
	}
	return text[start:], start == 0
}

// valueAfter returns the quoted text or the word at start, and where it ends.
func valueAfter(line string, start int) (value string, end int, quoted bool) {
	line = line[:min(start+maxValue, len(line))]
	rest, stops := line[start:], " \t\"'"
	// In "A= B=c", A is empty, but in "a = b" the space is only formatting.
	if start >= 2 && (line[start-2] == ' ' || line[start-2] == '\t') || !strings.Contains(rest, "=") {
		rest = strings.TrimLeft(rest, " \t")
	}
	// A quote followed by a space is a closing quote, as in Environment="A=" "B=c".
	if len(rest) > 1 && (rest[0] == '"' || rest[0] == '\'') && rest[1] != ' ' {
		rest, stops, quoted = rest[1:], rest[:1], true
	}
	length := strings.IndexAny(rest, stops)
	if length < 0 {
		length = len(rest)
	}
	return strings.TrimSuffix(rest[:length], `\`), len(line) - len(rest) + length, quoted
}

// variable checks one assignment, and reports whether it is a secret.
func (s search) variable(name, value string) bool {
	setting := strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(name, "RKE2_")), "_", "-")
	s.noteTokenFile(setting, value)
	switch {
	case s.isSecret(name, value), isSecretSetting(setting) && s.isReal(value) && !location.MatchString(value):
		remedy := ""
		if strings.HasPrefix(name, "RKE2_") {
			remedy = settingRemedy(setting)
		}
		s.report(name, "sets "+name+" to a secret", remedy)
	case s.holdsLogin(name, value):
		s.report(name, "sets "+name+" to a URL with a password or another credential", "")
	default:
		return false
	}
	return true
}

// holdsLogin reports whether a value is a URL with a credential.
func (s search) holdsLogin(name, value string) bool {
	// A proxy's URL has no path and may have no scheme, so its password can contain any character.
	match := proxyLogin.FindStringSubmatch(value)
	if match != nil && strings.HasSuffix(fold(name), "proxy") {
		return s.isReal(match[1])
	}
	return !strings.ContainsAny(value, " \n") && hasCredential(value, s.isReal)
}
