package secret

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// secretEndings are the suffixes of names whose value is a secret, whatever it looks like.
	secretEndings = []string{"password", "passwd", "passphrase", "token", "secretaccesskey", "s3secretkey", "clientsecret", "apikey"}
	// secretVariableEndings are more such suffixes, for environment variables.
	secretVariableEndings = []string{"_PASS", "_PWD", "_CLUSTER_SECRET"}
	// doubtfulEndings are the suffixes of names whose value is just as often the name of a Secret or of a key in one.
	doubtfulEndings = []string{"secret", "secretkey", "privatekey", "encryptionkey", "auth"}
	// nameParts is for mayHoldSecret. Every suffix above must contain one of them.
	nameParts = []string{"pass", "token", "secret", "key", "pwd", "auth"}
	// namingEndings are the suffixes of keys below which values refer to secrets rather than contain them.
	namingEndings = []string{"ref", "refs", "secretkeys", "mapping", "selector", "labels", "annotations", "encrypteddata"}

	switches = []string{"", "-", "0", "1", "true", "false", "yes", "no", "on", "off", "none", "null", "nil", "auto", "required", "optional", "enabled", "disabled"}

	// reference matches a variable, a placeholder, a pointer into a secret store, or a password hash.
	reference = regexp.MustCompile("\\$[{(]|\\{\\{|%\\{|^`" +
		`|^\$([A-Z_][A-Z0-9_]*|[a-z]+|\w*_\w*|[0-9@*])(\W|$)` +
		`|^(<.*>|%[sqv]|%+\w+%+|__\w+__|@\w+@|[*xX.]+)$` +
		`|^(vault:|ref\+|env:|ENC\[|\$(\d\w?|y|argon2\w*|apr1)\$)`)
	// location matches a value that is a path or an address.
	location = regexp.MustCompile(`^[.~]*/[a-z.][\w.@-]*/|^[a-z][a-z0-9+]*://`)
)

// fold normalizes a name, so that apiKey, API_KEY and api-key are equal.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r == '.' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

func endsWith(text string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(text, ending) })
}

// isSecret reports whether name suggests a secret and value could be one.
func (s search) isSecret(name, value string) bool {
	folded := fold(name)
	switch {
	case s.naming, strings.Contains(folded, "existing"):
		return false
	case endsWith(folded, secretEndings), endsWith(name, secretVariableEndings):
	case endsWith(folded, doubtfulEndings) && (s.private || isOpaque(value)):
	default:
		return false
	}
	return s.isReal(value) && !location.MatchString(value)
}

// isNaming reports whether the values below a key only say where secrets are.
func isNaming(key string) bool {
	folded := fold(key)
	return endsWith(folded, namingEndings) || strings.Contains(folded, "existing")
}

// isReal reports whether value could be a real secret, rather than a boolean, a reference or a sample.
func (s search) isReal(value string) bool {
	if slices.Contains(switches, strings.ToLower(value)) || reference.MatchString(value) {
		return false
	}
	return s.scope == everything || hasDigit(value) && strings.ToLower(value) != strings.ToUpper(value) || isOpaque(value)
}

// isLiteral replaces isReal where no variable is expanded, so that any text is the secret itself.
func isLiteral(value string) bool { return value != "" }

// isOpaque reports whether a value looks generated, and not like a name that a person chose.
func isOpaque(value string) bool {
	if len(value) < 16 || !hasDigit(value) || strings.ContainsAny(value, " \n") {
		return false
	}
	return !strings.ContainsAny(value, "-_.") || hasBothCases(value)
}

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

func hasBothCases(text string) bool {
	return text != strings.ToLower(text) && text != strings.ToUpper(text)
}

func isWordByte(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '_' || b == '-' || b == '.'
}
