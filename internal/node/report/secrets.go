package report

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/node/scrub"
	stored "github.com/bundler/bundler/internal/node/secrets"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

// secrets holds the node's secret values.
type secrets struct {
	scrub.Known
	// supplied has the text of each secret that the site has supplied.
	supplied []string
}

func (s *secrets) add(secret string) {
	secret = strings.TrimSpace(secret)
	s.Add(secret)
	// The long form of a token is K10HASH::USER:PASSWORD, and the password alone is enough to join.
	if _, login, long := strings.Cut(secret, "::"); long && strings.HasPrefix(secret, "K10") {
		_, password, _ := strings.Cut(login, ":")
		s.add(login)
		s.add(password)
	}
}

// secretLine finds a secret in a file of variables, in a comment, or in YAML that does not parse.
var secretLine = regexp.MustCompile(`(?im)` + scrub.SecretWord + `\+?["']?[ \t]*[=:][ \t]*["']?([^\s"']+)`)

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
		s.AddURLs(line)
	}
}

// learnSecrets reads the node's secrets, so that they can be removed wherever they appear in the report.
func (c *collector) learnSecrets() error {
	supplied, denied := stored.All(c.disk)
	for _, content := range supplied {
		c.secrets.AddFile(content)
		c.secrets.supplied = append(c.secrets.supplied, string(content))
	}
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
func (s *secrets) scrub(text string) string { return s.Text(text) }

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
