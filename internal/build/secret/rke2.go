package secret

import (
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	dropIns = rke2.ConfigFile + ".d"
	// credentialsDir is where a server keeps its tokens and the key that encrypts Secrets.
	credentialsDir = layout.DataDir + "/server/cred"

	tokenRemedy    = "give the token with --token-file when you apply or flash"
	dropInRemedy   = "supply the setting at the site, by declaring under secrets a file in " + dropIns
	registryRemedy = "supply the login at the site, by declaring under secrets the path " + rke2.RegistriesFile
)

// tokenFileSettings name a file whose whole content is secret. The last is a flag of the API server.
var tokenFileSettings = []string{"token-file", "agent-token-file", "token-auth-file"}

func isSecretSetting(name string) bool { return slices.Contains(rke2.SecretKeys(), name) }

func settingRemedy(name string) string {
	switch {
	case strings.HasPrefix(name, "etcd-s3"):
		return "use etcd-s3-config-secret, or " + dropInRemedy
	case name == "agent-token":
		return "use agent-token-file, and put that file on the node yourself"
	case name == "token":
		return tokenRemedy
	}
	return ""
}

// setting checks one RKE2 setting, from rke2.config or a drop-in. The path of s already includes key.
func (s search) setting(key string, items []string) {
	name := strings.ReplaceAll(strings.ToLower(strings.TrimSuffix(key, "+")), "_", "-")
	if isSecretSetting(name) {
		s.report("", "is a secret", settingRemedy(name))
		return
	}
	known := rke2.KnownKeys()
	if !slices.Contains(known, name) {
		if near := words.Nearest(name, known); isSecretSetting(near) {
			s.report("", "looks like a misspelt "+near+", which is a secret", settingRemedy(near))
			return
		}
	}
	for _, item := range items {
		s.noteTokenFile(name, item)
		switch {
		// RKE2 expands no variables, so here even $WORD is a literal password.
		case name == "datastore-endpoint" && hasCredential(item, isLiteral):
			s.report("", holdsLogin, "")
		case strings.HasSuffix(name, "-arg"):
			s.pair(name, "--"+strings.TrimLeft(item, "-"))
		case name == "etcd-s3-config-secret":
		default:
			s.pair(name, item)
		}
	}
}

// dropIn checks a document of config.yaml.d.
func (s search) dropIn(settings map[string]any) {
	for _, key := range sortedKeys(settings) {
		items, isList := settings[key].([]any)
		if !isList {
			items = []any{settings[key]}
		}
		var texts []string
		for _, item := range items {
			if text, isText := item.(string); isText {
				texts = append(texts, text)
			} else if item != nil {
				s.under(key).value("", item)
			}
		}
		if settings[key] != nil {
			s.under(strings.TrimSuffix(key, "+")).setting(key, texts)
		}
	}
}

// noteTokenFile records the path in a setting such as token-file. It is relative to /, where RKE2's service runs.
func (s search) noteTokenFile(setting, value string) {
	if !slices.Contains(tokenFileSettings, setting) || value == "" {
		return
	}
	file := path.Join("/", strings.TrimSpace(value))
	if len(s.TokenFiles) < maxHits && !slices.Contains(s.TokenFiles, file) {
		s.TokenFiles = append(s.TokenFiles, file)
	}
}

// isSecretPath reports whether RKE2 keeps a secret at a path on the node, whatever its settings are.
func isSecretPath(name string) bool {
	return slices.Contains(rke2.SecretFiles(), name) || path.Dir(name) == credentialsDir
}
