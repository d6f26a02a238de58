package secretspec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v2"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// loginKeys are the keys that a login in registries.yaml may have.
var loginKeys = []string{"username", "password", "auth", "token", "identity_token"}

// checkRegistries reads the file as RKE2 does, for which a password that looks like a number is text.
func checkRegistries(text []byte) error {
	if _, err := soleDocument(text); err != nil {
		return err
	}
	var read rke2.Registries
	if err := yaml.UnmarshalStrict(text, &read); err != nil {
		return fmt.Errorf("is not laid out like RKE2's registries.yaml%s; write a login as configs: {HOST: {auth: {username: NAME, password: WORD}}}", near(err))
	}
	for _, host := range slices.Sorted(maps.Keys(read.Configs)) {
		if strings.Contains(host, "://") {
			return errors.New("has a URL as a key of configs, where RKE2 looks for a host and port; take out the scheme and the path")
		}
		for key := range read.Configs[host].Auth {
			// Docker's logins have an email, which nothing needs.
			if !slices.Contains(loginKeys, key) && key != "email" {
				return fmt.Errorf("has a key under auth that RKE2 would ignore; use %s", words.Either(loginKeys))
			}
		}
	}
	return nil
}

// MergeRegistries lays a secret that Content has accepted over the registries.yaml of a profile or a site.
func MergeRegistries(own, secret []byte) ([]byte, error) {
	if len(own) == 0 {
		return secret, nil
	}
	var merged, over rke2.Registries
	if err := cmp.Or(yaml.Unmarshal(own, &merged), yaml.Unmarshal(secret, &over)); err != nil {
		return nil, fmt.Errorf("%s is damaged%s; apply the bundle again to repair it", OwnRegistries, near(err))
	}
	merged.Mirrors = mergeEach(merged.Mirrors, over.Mirrors, mergeMirror)
	merged.Configs = mergeEach(merged.Configs, over.Configs, mergeConfig)
	return merged.YAML(), nil
}

// mergeEach returns base with the result of combine for each key of over.
func mergeEach[T any](base, over map[string]T, combine func(base, over T) T) map[string]T {
	merged := map[string]T{}
	maps.Copy(merged, base)
	for key, value := range over {
		merged[key] = combine(base[key], value)
	}
	return merged
}

func mergeMirror(base, over rke2.Mirror) rke2.Mirror {
	if over.Endpoint != nil {
		base.Endpoint = over.Endpoint
	}
	base.Rewrite = mergeEach(base.Rewrite, over.Rewrite, func(_, over string) string { return over })
	return base
}

// mergeConfig replaces a login as a whole, and the TLS settings one by one.
func mergeConfig(base, over rke2.RegistryConfig) rke2.RegistryConfig {
	if len(over.Auth) > 0 {
		base.Auth = over.Auth
	}
	if base.TLS == nil || over.TLS == nil {
		base.TLS = cmp.Or(over.TLS, base.TLS)
		return base
	}
	base.TLS = &rke2.RegistryTLS{
		CAFile:             cmp.Or(over.TLS.CAFile, base.TLS.CAFile),
		CertFile:           cmp.Or(over.TLS.CertFile, base.TLS.CertFile),
		KeyFile:            cmp.Or(over.TLS.KeyFile, base.TLS.KeyFile),
		InsecureSkipVerify: over.TLS.InsecureSkipVerify || base.TLS.InsecureSkipVerify,
	}
	return base
}
