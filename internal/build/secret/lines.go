package secret

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

const (
	// maxName and maxValue bound what is read around one "=", so that a long line takes time in proportion.
	maxName  = 100
	maxValue = 512
)

var (
	joinToken = regexp.MustCompile(`K10[0-9a-f]{64}::\S`)
	// spacedFlag matches --token VALUE. With "=", a flag is an assignment like any other.
	spacedFlag = regexp.MustCompile(`\s--((?:agent-)?token(?:-file)?|etcd-s3-secret-key|etcd-s3-session-token|password)[ \t]+["']?([^\s"'\\-][^\s"']*)`)
	proxyLogin = regexp.MustCompile(`^(?:\w+://)?[^\s/:]*:([^/].*)@[\w.:\[\]-]+/?$`)
	netrcLogin = regexp.MustCompile(`(?:^|\s)login\s+\S+\s+password\s+(\S+)\s*$`)
	// expression matches a value that is a program's code, or a part of a sentence.
	expression = regexp.MustCompile(`^[\w.]*[(\[{]|^[a-z_]+(\.[a-z_]+)+$|,$`)
)

// advance returns the search after the lines of passed.
func (s search) advance(passed []byte) search {
	if s.line > 0 {
		s.line += bytes.Count(passed, []byte("\n"))
	}
	return s
}

// lines looks for logins and for secret variables in text that has no structure, such as an
// environment file, a unit or a script. If commentsOnly, the rest has been searched as a document.
func (s search) lines(text string, commentsOnly bool) {
	if s.scope == keysOnly {
		return
	}
	isScript := strings.HasPrefix(text, "#!")
	// continued is the line before, less its backslash, if it goes on in this one.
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
		// Each line is also read alone, since in some formats a backslash continues nothing.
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

// mayHoldSecret spares most lines of a large text the slower rules.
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
			// A usage text says "--token TOKEN" or "--token is needed".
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
	// rest gathers the line without the values that are reported by name, up to done.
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

// nameBefore returns the name that ends text, and whether nothing comes before it.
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
	// In "A= B=c", A is empty, but "a = b" is how many files of settings are written.
	if start >= 2 && (line[start-2] == ' ' || line[start-2] == '\t') || !strings.Contains(rest, "=") {
		rest = strings.TrimLeft(rest, " \t")
	}
	// A quote with a space after it closes one that opened before the name, as in Environment="A=" "B=c".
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
	// A proxy's address has no path and needs no scheme, so its password may hold anything.
	match := proxyLogin.FindStringSubmatch(value)
	if match != nil && strings.HasSuffix(fold(name), "proxy") {
		return s.isReal(match[1])
	}
	return !strings.ContainsAny(value, " \n") && hasCredential(value, s.isReal)
}
