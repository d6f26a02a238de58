package rke2

import (
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/base/yamlout"
)

// Registries is the content of registries.yaml.
type Registries struct {
	Mirrors map[string]Mirror         `json:"mirrors,omitempty"`
	Configs map[string]RegistryConfig `json:"configs,omitempty"`
}

// Mirror says where a node pulls one registry's images from.
type Mirror struct {
	Endpoint []string          `json:"endpoint,omitempty"`
	Rewrite  map[string]string `json:"rewrite,omitempty"`
}

// RegistryConfig says how a node talks to one endpoint.
type RegistryConfig struct {
	// Auth is a login, which a bundle holds only if its profile waives the check for secrets.
	Auth map[string]string `json:"auth,omitempty"`
	TLS  *RegistryTLS      `json:"tls,omitempty"`
}

// RegistryTLS names files on the node.
type RegistryTLS struct {
	CAFile             string `json:"ca_file,omitempty" yaml:"ca_file"`
	CertFile           string `json:"cert_file,omitempty" yaml:"cert_file"`
	KeyFile            string `json:"key_file,omitempty" yaml:"key_file"`
	InsecureSkipVerify bool   `json:"insecure_skip_verify,omitempty" yaml:"insecure_skip_verify"`
}

// YAML renders registries.yaml. Every string is quoted, since patterns and "*" would be YAML syntax.
func (r Registries) YAML() []byte { return yamlout.Style{Quote: strconv.Quote}.Marshal(r) }

// Serves reports whether nodes can pull from registry at the site: it has a mirror, is a mirror, or is in Configs.
func (r Registries) Serves(registry string) bool {
	if _, own := r.Configs[registry]; own || len(r.Mirrors[registry].Endpoint)+len(r.Mirrors["*"].Endpoint) > 0 {
		return true
	}
	for _, mirror := range r.Mirrors {
		for _, endpoint := range mirror.Endpoint {
			if host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(endpoint, "https://"), "http://"), "/"); host == registry {
				return true
			}
		}
	}
	return false
}
