package secret

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// secretEndings end the names that hold a secret, whatever its form.
	secretEndings = []string{"password", "passwd", "passphrase", "token", "secretaccesskey", "s3secretkey", "clientsecret", "apikey"}
	// secretVariableEndings do so in the name of an environment variable.
	secretVariableEndings = []string{"_PASS", "_PWD", "_CLUSTER_SECRET"}
	// doubtfulEndings end the names that as often hold the name of a Secret, or of a key in one.
	doubtfulEndings = []string{"secret", "secretkey", "privatekey", "encryptionkey", "auth"}
	// nameParts has a part of each ending above.
	nameParts = []string{"pass", "token", "secret", "key", "pwd", "auth"}
	// namingEndings end the keys below which no value is a secret by its name alone.
	namingEndings = []string{"ref", "refs", "secretkeys", "mapping", "selector", "labels", "annotations", "encrypteddata"}

	switches = []string{"", "-", "0", "1", "true", "false", "yes", "no", "on", "off", "none", "null", "nil", "auto", "required", "optional", "enabled", "disabled"}

	// reference matches a value that stands for a secret kept elsewhere, or is a hash of one.
	reference = regexp.MustCompile("\\$[{(]|\\{\\{|%\\{|^`" +
		`|^\$([A-Z_][A-Z0-9_]*|[a-z]+|\w*_\w*|[0-9@*])(\W|$)` +
		`|^(<.*>|%[sqv]|%+\w+%+|__\w+__|@\w+@|[*xX.]+)$` +
		`|^(vault:|ref\+|env:|ENC\[|\$(\d\w?|y|argon2\w*|apr1)\$)`)
	// location matches a value that is a path or an address.
	location = regexp.MustCompile(`^[.~]*/[a-z.][\w.@-]*/|^[a-z][a-z0-9+]*://`)
)

// fold drops what spellings of one name differ in.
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

// isSecret reports whether a name says that its value is a secret, and the value can be one.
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

// isReal reports whether a value may be a secret, and is no switch, reference or sample.
func (s search) isReal(value string) bool {
	if slices.Contains(switches, strings.ToLower(value)) || reference.MatchString(value) {
		return false
	}
	return s.scope == everything || hasDigit(value) && strings.ToLower(value) != strings.ToUpper(value) || isOpaque(value)
}

// isLiteral stands in for isReal where nothing is ever filled in, so that any text is the secret itself.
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
