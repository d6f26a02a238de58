package secretspec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"unicode"
	"unicode/utf8"

	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/spec/password"
)

// Content returns what a node delivers for a supplied file, or else why it cannot be used.
func (s Secret) Content(supplied []byte) ([]byte, error) {
	content, err := s.content(supplied)
	if err != nil {
		return nil, fmt.Errorf("the secret %s %w", s.Name, err)
	}
	return content, nil
}

func (s Secret) content(supplied []byte) ([]byte, error) {
	text := textfile.Decode(supplied)
	if !s.Verbatim {
		if err := checkReady(text); err != nil {
			return nil, err
		}
	}
	if s.Form() == Password {
		hash, err := password.Parse(supplied, "")
		return []byte(hash), err
	}
	if s.Form() != Plain {
		if err := checkNotSwallowed(text); err != nil {
			return nil, err
		}
	}
	switch {
	case s.Form() == Values:
		return s.values(supplied)
	case s.Form() == Settings:
		return supplied, checkSettings(supplied)
	case s.Form() == Registries:
		return supplied, checkRegistries(supplied)
	case AddonAt(s.Path) != "":
		return text, checkManifest(text)
	case unitEnvironment.MatchString(s.Path) && !s.Verbatim:
		return text, nil
	case s.Key == nil:
		return supplied, nil
	}
	return s.entry(supplied, text)
}

// unitEnvironment matches the files of variables that systemd reads for RKE2. Like RKE2's manifests, they must be UTF-8
// with no byte order mark.
var unitEnvironment = regexp.MustCompile(`^/etc/(default|sysconfig)/rke2-(server|agent)$`)

// ciphertexts recognises the files that the usual tools for keeping secrets in Git write.
var ciphertexts = []struct {
	tool    string
	pattern *regexp.Regexp
}{
	{"SOPS", regexp.MustCompile(`ENC\[AES256_GCM,data:`)},
	{"age", regexp.MustCompile(`\A\s*(age-encryption\.org/v1\r?\n|-----BEGIN AGE ENCRYPTED FILE-----)`)},
	{"GnuPG", regexp.MustCompile(`\A\s*-----BEGIN PGP MESSAGE-----`)},
	{"Ansible Vault", regexp.MustCompile(`\A\$ANSIBLE_VAULT;`)},
	{"git-crypt", regexp.MustCompile(`\A\x00GITCRYPT\x00`)},
}

// checkReady refuses what a decryption that was forgotten, or that failed, leaves behind.
func checkReady(text []byte) error {
	if len(bytes.TrimSpace(text)) == 0 {
		return errors.New("is empty, as after a decryption that failed; write it again")
	}
	for _, each := range ciphertexts {
		if each.pattern.Match(text) {
			return fmt.Errorf("is still encrypted with %s; decrypt it into the directory of --secrets", each.tool)
		}
	}
	return nil
}

// entry returns the content of an entry of a Kubernetes Secret. text is supplied, decoded.
func (s Secret) entry(supplied, text []byte) ([]byte, error) {
	isDocker := s.Key.Key == dockerKey || s.Key.Key == oldDockerKey
	content := supplied
	line := bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))
	// A random key may start like UTF-16, but real text in UTF-16 has zero bytes.
	isText := utf8.Valid(supplied) || len(text) != len(supplied) && bytes.Contains(supplied, []byte{0})
	switch {
	case s.Verbatim:
	case isText && isLine(line):
		content = line
	case isDocker:
		content = text
	}
	if isDocker && json.Unmarshal(content, new(map[string]json.RawMessage)) != nil {
		return nil, fmt.Errorf("is not a JSON object, and Kubernetes refuses anything else as %s; supply Docker's config.json", s.Key.Key)
	}
	return content, nil
}

func isLine(text []byte) bool {
	return !bytes.ContainsFunc(text, func(r rune) bool { return r == utf8.RuneError || r != '\t' && unicode.IsControl(r) })
}

var linePattern = regexp.MustCompile(`\A(?:yaml: (?:unmarshal errors:\s+)?line |` + documentName + `:)([1-9]\d*)`)

// documentName stands for the file in a parser's errors.
const documentName = "secret"

// near returns the line that a parser's error names, as " near line 3", and nothing else: the error may quote the text.
func near(err error) string {
	if match := linePattern.FindStringSubmatch(err.Error()); match != nil {
		return " near line " + match[1]
	}
	return ""
}
