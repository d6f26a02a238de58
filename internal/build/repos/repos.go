// Package repos lists the RPM repositories that a profile uses, and verifies packages with each one's keys.
package repos

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// MaxKeySize limits a key file or a detached signature. Real ones are far smaller.
const MaxKeySize = 1 << 20

// The names of Rancher's two repositories.
const (
	RKE2   = "rke2"
	Common = "rke2-common"
)

// Repo is a repository and the keys that may sign what it holds.
type Repo struct {
	Name string
	URL  string
	Keys *rpm.Keyring

	policy rpm.Policy
	remedy string // for a signature by another key
}

// Set is a profile's repositories for one architecture.
type Set []Repo

// IsRanchers reports whether RKE2's own packages come from the repository.
func (r Repo) IsRanchers() bool { return r.Name == RKE2 || r.Name == Common }

// For returns Rancher's repositories if RKE2 comes from them, then the profile's, and last one without a URL that
// stands for the local packages. The keys in pinned must already be in blobs.
func For(wanted *profile.RPM, version rke2.Version, arch rke2.Arch, pinned *lock.RPM, blobs *store.Store) (Set, error) {
	var set Set
	policy := rpm.Policy{AllowSHA1: wanted.OS.AcceptsSHA1()}
	if !wanted.BesideTarball {
		keys, err := rke2Keys(wanted, pinned.Key, blobs)
		if err != nil {
			return nil, err
		}
		set = Set{
			{RKE2, version.RepoURL(wanted.Channel, wanted.OS, arch), keys, policy, "if your mirror re-signs, set rpm.rke2Key"},
			{Common, rke2.CommonRepoURL(wanted.Channel, wanted.OS), keys, policy, "if your mirror re-signs, set rpm.rke2Key"},
		}
	}
	for _, repo := range wanted.Repos {
		keys, err := repoKeys(repo, pinned.RepoKeys, blobs)
		if err != nil {
			return nil, err
		}
		set = append(set, Repo{repo.Name, strings.ReplaceAll(repo.URL, "$basearch", arch.RPM()), keys, policy, "if you trust that key, give it as the repository's key in rpm.repos"})
	}
	keys, err := ReadKeys(wanted.Keys...)
	if err != nil {
		return nil, err
	}
	return append(set, Repo{lock.LocalRepo, "", rpm.Merge(set.Keys(), keys), policy, "if you trust that key, add it to rpm.keys"}), nil
}

func repoKeys(repo profile.Repo, pinned []lock.Input, blobs *store.Store) (keys *rpm.Keyring, err error) {
	if repo.KeyURL == "" {
		keys, err = ReadKeys(repo.Key)
	} else if i := slices.IndexFunc(pinned, func(input lock.Input) bool { return input.URL == repo.KeyURL }); i >= 0 {
		keys, err = storedKeys(pinned[i], blobs)
	} else {
		err = failure.Input.Errorf("the lock pins no key for the repository %q; lock the profile again with --update rpm", repo.Name)
	}
	if err != nil || repo.Fingerprint == "" {
		return keys, err
	}
	only, ok := keys.Only(repo.Fingerprint)
	if !ok {
		return nil, failure.Verification.Errorf("%s has the fingerprint %s, not the %s that rpm.repos gives for %q; ask the key's owner which is right",
			cmp.Or(repo.KeyURL, repo.Key.Host), keys.Fingerprints(), repo.Fingerprint, repo.Name)
	}
	return only, nil
}

func storedKeys(input lock.Input, blobs *store.Store) (*rpm.Keyring, error) {
	data, err := blobs.Read(input.Digest, MaxKeySize)
	if err != nil {
		return nil, err
	}
	keys, err := rpm.ParseKeys(data)
	if err != nil {
		return nil, failure.Verification.Errorf("%s: %w", input.URL, err)
	}
	return keys, nil
}

func rke2Keys(wanted *profile.RPM, rancherKey *lock.Input, blobs *store.Store) (*rpm.Keyring, error) {
	if wanted.RKE2Key != nil {
		return ReadKeys(*wanted.RKE2Key)
	}
	if rancherKey == nil {
		return nil, failure.Input.Errorf("the lock pins no key for Rancher's repositories; lock the profile again with --update rpm")
	}
	keys, err := storedKeys(*rancherKey, blobs)
	if err != nil {
		return nil, err
	}
	pinned, ok := keys.Only(rke2.KeyFingerprint)
	if !ok {
		return nil, failure.Verification.Errorf("%s has the fingerprint %s, not Rancher's %s; if your mirror re-signs packages, set rpm.rke2Key", rancherKey.URL, keys.Fingerprints(), rke2.KeyFingerprint)
	}
	return pinned, nil
}

// ReadKeys reads key files that a profile names.
func ReadKeys(paths ...profile.Path) (*rpm.Keyring, error) {
	keys := make([]*rpm.Keyring, len(paths))
	for i, path := range paths {
		data, err := bytesize.ReadFile(path.Host, MaxKeySize)
		if err != nil {
			return nil, failure.Input.Mark(err)
		}
		if keys[i], err = rpm.ParseKeys(data); err != nil {
			return nil, failure.Input.Errorf("%s: %w", path.Host, err)
		}
	}
	return rpm.Merge(keys...), nil
}

// Keys returns every key of the set.
func (s Set) Keys() *rpm.Keyring {
	var keys []*rpm.Keyring
	for _, repo := range s {
		keys = append(keys, repo.Keys)
	}
	return rpm.Merge(keys...)
}

// Verify checks that a stored package matches its pin and is signed by a key of its repository.
func (s Set) Verify(pinned lock.Package, blobs *store.Store) (rpm.Package, error) {
	i := slices.IndexFunc(s, func(repo Repo) bool { return repo.Name == pinned.Repo })
	if i < 0 {
		return rpm.Package{}, failure.Input.Errorf("the lock takes %s from the repository %q, which the profile lacks", pinned.Name, pinned.Repo)
	}
	file, err := blobs.Open(pinned.Digest)
	if err != nil {
		return rpm.Package{}, err
	}
	defer file.Close()
	verified, err := rpm.VerifyPackage(file, s[i].Keys, s[i].policy)
	if err != nil {
		return rpm.Package{}, s[i].Explain(pinned.URL, err)
	}
	if pkg := verified.Package; pkg.Name != pinned.Name || pkg.EVR.String() != pinned.Version || pkg.Arch != pinned.Arch {
		return rpm.Package{}, failure.Verification.Errorf("%s holds %s, not %s-%s.%s as its repository says", pinned.URL, pkg.NEVRA(), pinned.Name, pinned.Version, pinned.Arch)
	}
	return verified.Package, nil
}

// Explain adds the address to a signature error, and a remedy if the signing key is not the repository's.
func (r Repo) Explain(address string, err error) error {
	if _, ok := errors.AsType[*rpm.ForeignKeyError](err); ok {
		return fmt.Errorf("%s: %w of the repository %q; %s", address, err, r.Name, r.remedy)
	}
	return fmt.Errorf("%s: %w", address, err)
}
