package update

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// Objections lists the reasons why nodes that run c may refuse next, so that the publisher can be warned early.
func (c *Config) Objections(next *Config, signatures []oci.Signer) (objections []string) {
	add := func(format string, args ...any) { objections = append(objections, fmt.Sprintf(format, args...)) }
	mayBeTrusted := func(s oci.Signer) bool { return s.KeyID == "" || slices.Contains(c.Keys, s.KeyID) }
	if len(c.Keys) > 0 && !slices.ContainsFunc(signatures, mayBeTrusted) {
		add("none of the keys that they trust (%s) signed it; add a signature with `bundler sign`", strings.Join(c.Keys, ", "))
	}
	switch {
	case c.SecureBoot == nil:
	case next.SecureBoot == nil:
		add("they are signed for Secure Boot, and it is not; build it with --secure-boot-key")
	case next.SecureBoot.Digest != c.SecureBoot.Digest:
		add("its Secure Boot certificate is %s, and theirs is %s; enrol the new one first, unless their firmware trusts its issuer", next.SecureBoot, c.SecureBoot)
	}
	switch from, to := c.PolicyKeyID(), next.PolicyKeyID(); {
	case from == to:
	case from == "":
		add("it has os.encrypt, and they are not encrypted; encrypting a node needs a reflash")
	case to == "":
		add("they are encrypted, and it lacks os.encrypt; set that, and build it with --tpm-policy-key")
	default:
		add("its TPM policy key is %s, and theirs is %s; build it with their key, or change keys with `upgrade --new-policy-key`", to, from)
	}
	if from, to := c.Settings.RKE2.Version, next.Settings.RKE2.Version; to.Compare(from) < 0 {
		add("its RKE2, %s, is older than their %s; going back takes --allow-older", to, from)
	}
	if next.OSVersion < c.OSVersion {
		add("its os.version, %d, is lower than their %d; raise it in the profile", next.OSVersion, c.OSVersion)
	}
	return append(objections, c.siteObjections(next)...)
}

// siteObjections lists what nodes that run c must be given with next.
func (c *Config) siteObjections(next *Config) (objections []string) {
	switch from, to := c.Settings.Sites, next.Settings.Sites; {
	case from == nil && to != nil:
		objections = append(objections, "it has sites, and they have no site file; give each node its own with `upgrade --site`")
	case from != nil && to == nil:
		objections = append(objections, "they have site files, and it has no sites; giving those up takes --reconfigure")
	}
	var added []string
	for _, secret := range secretspec.Needed(next.Settings.Secrets, "") {
		if !slices.ContainsFunc(secretspec.Needed(c.Settings.Secrets, ""), func(own secretspec.Secret) bool { return own.Name == secret.Name }) {
			added = append(added, secret.Name)
		}
	}
	if added != nil {
		objections = append(objections, fmt.Sprintf("it needs the secret %s, which they lack; give it with `upgrade --secrets`", words.List(added)))
	}
	return objections
}
