package secretspec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v2"

	"github.com/bundler/bundler/internal/base/yamlout"
)

// registries is registries.yaml. As in RKE2, a password that looks like a number is read as text.
type registries struct {
	Mirrors map[string]mirror   `json:"mirrors,omitempty"`
	Configs map[string]endpoint `json:"configs,omitempty"`
}

type mirror struct {
	Endpoint []string          `json:"endpoint,omitempty"`
	Rewrite  map[string]string `json:"rewrite,omitempty"`
}

type endpoint struct {
	Auth login       `json:"auth,omitempty"`
	TLS  endpointTLS `json:"tls,omitempty"`
}

type login struct {
	Username      string `json:"username,omitempty"`
	Password      string `json:"password,omitempty"`
	Auth          string `json:"auth,omitempty"`
	Token         string `json:"token,omitempty"`
	IdentityToken string `json:"identity_token,omitempty" yaml:"identity_token"`
}

type endpointTLS struct {
	CAFile             string `json:"ca_file,omitempty" yaml:"ca_file"`
	CertFile           string `json:"cert_file,omitempty" yaml:"cert_file"`
	KeyFile            string `json:"key_file,omitempty" yaml:"key_file"`
	InsecureSkipVerify bool   `json:"insecure_skip_verify,omitempty" yaml:"insecure_skip_verify"`
}

func checkRegistries(text []byte) error {
	if _, err := soleDocument(text); err != nil {
		return err
	}
	var read registries
	if err := yaml.UnmarshalStrict(text, &read); err != nil {
		return fmt.Errorf("is not laid out like RKE2's registries.yaml%s; write a login as configs: {HOST: {auth: {username: NAME, password: WORD}}}", near(err))
	}
	for host := range read.Configs {
		if strings.Contains(host, "://") {
			return errors.New("has a URL as a key of configs, where RKE2 looks for a host and port; take out the scheme and the path")
		}
	}
	return nil
}

// MergeRegistries lays a secret that Content has accepted over the registries.yaml of a profile or a site.
func MergeRegistries(own, secret []byte) ([]byte, error) {
	if len(own) == 0 {
		return secret, nil
	}
	merged, over := registries{map[string]mirror{}, map[string]endpoint{}}, registries{}
	if err := cmp.Or(yaml.Unmarshal(own, &merged), yaml.Unmarshal(secret, &over)); err != nil {
		return nil, fmt.Errorf("%s is damaged%s; apply the bundle again to repair it", OwnRegistries, near(err))
	}
	for name, m := range over.Mirrors {
		below := merged.Mirrors[name]
		if m.Endpoint != nil {
			below.Endpoint = m.Endpoint
		}
		rewrite := map[string]string{}
		maps.Copy(rewrite, below.Rewrite)
		maps.Copy(rewrite, m.Rewrite)
		merged.Mirrors[name] = mirror{below.Endpoint, rewrite}
	}
	for host, e := range over.Configs {
		below := merged.Configs[host]
		merged.Configs[host] = endpoint{cmp.Or(e.Auth, below.Auth), endpointTLS{
			cmp.Or(e.TLS.CAFile, below.TLS.CAFile), cmp.Or(e.TLS.CertFile, below.TLS.CertFile), cmp.Or(e.TLS.KeyFile, below.TLS.KeyFile),
			e.TLS.InsecureSkipVerify || below.TLS.InsecureSkipVerify,
		}}
	}
	return yamlout.Style{Quote: strconv.Quote}.Marshal(merged), nil
}
