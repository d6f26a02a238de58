package chart

import (
	"cmp"
	"encoding/json"
	"net/url"
	"os"
	"strings"

	"go.yaml.in/yaml/v2"
	"helm.sh/helm/v4/pkg/helmpath"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/pkg/fetch"
)

// maxLogins limits the size of Helm's credential files. A file that is larger or unreadable is ignored.
const maxLogins = 4 << 20

// repositoryLogin returns the login that `helm repo add` saved for repo, if Helm would send it to address. If repo
// is "", it stands for the innermost saved repository that address lies in.
func repositoryLogin(repo, address string) *fetch.Credentials {
	var saved struct {
		Repositories []struct {
			URL, Username, Password string
			Everywhere              bool `yaml:"pass_credentials_all"`
		}
	}
	data, err := bytesize.ReadFile(cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml")), maxLogins)
	if err != nil || yaml.Unmarshal(data, &saved) != nil {
		return nil
	}
	if repo == "" {
		for _, known := range saved.Repositories {
			if prefix := strings.TrimRight(known.URL, "/"); strings.HasPrefix(address, prefix+"/") && len(prefix) > len(repo) {
				repo = prefix
			}
		}
	}
	for _, known := range saved.Repositories {
		if known.Username != "" && strings.TrimRight(known.URL, "/") == repo && (known.Everywhere || origin(repo) == origin(address)) {
			return &fetch.Credentials{Username: known.Username, Password: known.Password}
		}
	}
	return nil
}

func origin(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return address
	}
	return parsed.Scheme + "://" + parsed.Host
}

// registryLogin returns what `helm registry login` saved for host.
func registryLogin(host string) *fetch.Credentials {
	var saved struct {
		Auths map[string]struct{ Auth []byte }
	}
	data, err := bytesize.ReadFile(cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), helmpath.ConfigPath("registry", "config.json")), maxLogins)
	if err != nil || json.Unmarshal(data, &saved) != nil {
		return nil
	}
	if user, password, ok := strings.Cut(string(saved.Auths[host].Auth), ":"); ok {
		return &fetch.Credentials{Username: user, Password: password}
	}
	return nil
}
