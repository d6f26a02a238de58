package secretspec

import (
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/spec/password"
)

// PasswordFile is the Path of the secret that is a disk's console password. First boot takes the hash from there.
const PasswordFile = "/etc/bundler/password-secret"

// PasswordOf returns the secret that is the console password, or nil.
func PasswordOf(declared []Secret) *Secret {
	if i := slices.IndexFunc(declared, func(s Secret) bool { return s.Form() == Password }); i >= 0 {
		return &declared[i]
	}
	return nil
}

// Hashed returns the secrets with the console password's hash in place of the password, which is never stored. previous
// is as for password.Parse. An unusable password is left for Check to refuse.
func (s Supplied) Hashed(declared []Secret, previous password.Hash) Supplied {
	secret := PasswordOf(declared)
	if secret == nil || checkReady(s[secret.Name]) != nil {
		return s
	}
	hash, err := password.Parse(s[secret.Name], previous)
	if err != nil {
		return s
	}
	hashed := maps.Clone(s)
	hashed[secret.Name] = []byte(hash)
	return hashed
}
