package report

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/node/scrub"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

// minSecret is the shortest value to remove. A shorter one would match so often that the report would be unreadable.
const minSecret = 4

// secrets holds the node's secret values, in each encoding in which a log may show them.
type secrets struct{ forms []string }

func (s *secrets) add(secret string) {
	secret = strings.TrimSpace(secret)
	// A boolean such as use-service-account-credentials=true is only named like a secret.
	if len(secret) < minSecret || secret == "true" || secret == "false" {
		return
	}
	quoted := strconv.Quote(secret)
	forms := []string{secret, quoted[1 : len(quoted)-1], url.QueryEscape(secret), url.PathEscape(secret)}
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		forms = append(forms, encoding.EncodeToString([]byte(secret)))
		// In a longer text such as "user:password", the base64 depends on the secret's offset modulo three.
		for skip := range 3 {
			if groups := (len(secret) - skip) / 3; groups >= 2 {
				forms = append(forms, encoding.EncodeToString([]byte(secret[skip:skip+3*groups])))
			}
		}
	}
	for _, form := range forms {
		if !slices.Contains(s.forms, form) {
			s.forms = append(s.forms, form)
		}
	}
	// The long form of a token is K10HASH::USER:PASSWORD, and the password alone is enough to join.
	if _, login, long := strings.Cut(secret, "::"); long && strings.HasPrefix(secret, "K10") {
		_, password, _ := strings.Cut(login, ":")
		s.add(login)
		s.add(password)
	}
}

func (s *secrets) find(text string) (spans []scrub.Span) {
	for _, form := range s.forms {
		for from := 0; ; {
			at := strings.Index(text[from:], form)
			if at < 0 {
				break
			}
			spans = append(spans, scrub.Span{Start: from + at, End: from + at + len(form)})
			from += at + len(form)
		}
	}
	return spans
}

var (
	// secretLine finds a secret in a file of variables, in a comment, or in YAML that does not parse.
	secretLine = regexp.MustCompile(`(?im)` + scrub.SecretWord + `\+?["']?[ \t]*[=:][ \t]*["']?([^\s"']+)`)
	// urlPassword finds the password in a URL's user information.
	urlPassword = regexp.MustCompile(`://[^\s:/@]*:(\S+)@`)
)

// addFrom finds the secrets in a configuration file without parsing it.
func (s *secrets) addFrom(text string) {
	for line := range strings.Lines(text) {
		// This setting names a Secret, and the name is of use to a reader.
		if strings.Contains(line, "etcd-s3-config-secret") {
			continue
		}
		for _, match := range secretLine.FindAllStringSubmatch(line, -1) {
			s.add(match[1])
		}
		for _, match := range urlPassword.FindAllStringSubmatch(line, -1) {
			s.add(match[1])
			if decoded, err := url.PathUnescape(match[1]); err == nil {
				s.add(decoded)
			}
		}
	}
}

// learnSecrets reads the node's secrets, so that they can be removed wherever they appear in the report.
func (c *collector) learnSecrets() error {
	var denied error
	read := func(name string) string {
		text, err := c.readTail(name, maxFile)
		if errors.Is(err, fs.ErrPermission) {
			denied = err
		}
		return text
	}
	settings := c.readSettings()
	for _, file := range settings.files {
		c.secrets.addFrom(read(file))
	}
	for _, secret := range settings.secrets {
		c.secrets.add(secret)
	}
	for _, file := range slices.Concat(rke2.SecretFiles(), settings.tokenFiles) {
		// RKE2 reads a token file as it is, so a log may quote the raw bytes as well as the decoded text.
		raw := read(file)
		c.secrets.add(raw)
		c.secrets.add(string(textfile.Decode([]byte(raw))))
	}
	for line := range strings.Lines(read(layout.DataDir + "/server/cred/passwd")) {
		password, _, _ := strings.Cut(line, ",")
		c.secrets.add(password)
	}
	for _, dir := range []string{"/etc/default", "/etc/sysconfig"} {
		c.secrets.addFrom(read(dir+"/rke2-server") + "\n" + read(dir+"/rke2-agent"))
	}
	if denied != nil {
		return failure.Input.Errorf("%w, so this node's secrets could not be kept out of a report; run this as root, or as the owner of the --root directory", denied)
	}
	return nil
}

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
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	// What was decoded can be encoded.
	_ = encoder.Encode(eachText(document, s.scrub))
	return out.String()
}
