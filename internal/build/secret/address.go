package secret

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	holdsLogin     = "holds a URL with a password or another credential"
	downloadRemedy = "put the login in ~/.netrc, or in a --mirror for this address"
	// minToken is the length from which a user name without a password counts as a token.
	minToken = 20
)

var (
	// secretParameter matches the folded name of a query parameter that grants access.
	secretParameter = regexp.MustCompile(`token|secret|passw|passphrase|signature|credential|jwt|bearer|hmac|authori[sz]ation|authentication` +
		`|(api|access|auth|private|license|subscription|session)(key|code)|(auth|sig)$|^(sas|pwd|pass|hdnts|hdnea|j?sessionid)$`)
	// shortParameters count only in download URLs, because they have many other meanings elsewhere.
	shortParameters = []string{"key", "code", "session", "sid", "ticket", "otp", "rlkey", "resourcekey"}

	jwt = regexp.MustCompile(`eyJ[\w-]{6,}\.[\w-]{6,}\.`)
	// port recognizes host:8080/a@b, which looks like user:password@host but is not.
	port = regexp.MustCompile(`^\d+[/,;?#]`)
)

// address checks a URL that ends up in the lock or the bundle. Any user name counts, because it may be a token.
func (s search) address(text, remedy string) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	_, rest, _ := strings.Cut(text, "://")
	host, _, _ := strings.Cut(rest, "/")
	short := slices.ContainsFunc(parameters(text), func(p parameter) bool { return slices.Contains(shortParameters, p.name) })
	if short || strings.Contains(host, "@") || hasCredential(text, isLiteral) {
		s.report("", holdsLogin, remedy)
	}
}

// hasCredential reports whether word contains a URL with a password or a secret parameter that isReal accepts.
func hasCredential(word string, isReal func(string) bool) bool {
	before, rest, isURL := strings.Cut(word, "://")
	if !isURL {
		return false
	}
	if strings.Contains(rest, "@") {
		for address := range strings.SplitSeq(rest, "://") {
			if hasPassword(address, isReal) || strings.Contains(before, "http") && hasToken(address, isReal) {
				return true
			}
		}
	}
	return slices.ContainsFunc(parameters(rest), func(p parameter) bool {
		return secretParameter.MatchString(p.name) && isReal(p.value) || jwt.MatchString(p.value)
	})
}

// hasPassword checks a URL without its scheme. url.Parse would reject unescaped passwords, and MySQL's @tcp(host).
func hasPassword(address string, isReal func(string) bool) bool {
	user, rest, _ := strings.Cut(address, ":")
	password, host, found := strings.Cut(rest, "@")
	return found && !strings.ContainsAny(user, "/[?#") && !port.MatchString(password) && !strings.HasPrefix(host, "sha256:") && isReal(password)
}

func hasToken(address string, isReal func(string) bool) bool {
	user, _, found := strings.Cut(address, "@")
	user = strings.TrimSuffix(user, ":")
	return found && len(user) >= minToken && !strings.ContainsAny(user, "/:?#") && isReal(user)
}

type parameter struct{ name, value string }

// parameters returns the parameters in a URL's query and fragment, including nested URLs, with folded names.
func parameters(address string) []parameter {
	start := strings.IndexAny(address, "?#;")
	if start < 0 {
		return nil
	}
	query, err := url.PathUnescape(address[start:])
	if err != nil {
		query = address[start:]
	}
	var all []parameter
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return strings.ContainsRune("?&#;", r) }) {
		name, value, _ := strings.Cut(pair, "=")
		if value != "" {
			all = append(all, parameter{fold(name), value})
		}
	}
	return all
}
