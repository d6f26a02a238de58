// Package repos says which package repositories a profile draws on, and which keys vouch for each.
package repos

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/lock"
	"github.com/bundler/bundler/internal/profile"
	"github.com/bundler/bundler/internal/rke2"
	"github.com/bundler/bundler/internal/rpm"
	"github.com/bundler/bundler/pkg/store"
)

// MaxKeySize is far above a vendor's key file.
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

	policy  rpm.Policy
	setting string // the profile key that chooses Keys
}

// Set is a profile's repositories for one architecture.
type Set []Repo

// For lists the repositories. rancherKey must be in blobs, unless the profile brings its own key.
func For(wanted *profile.RPM, version rke2.Version, arch rke2.Arch, rancherKey *lock.Input, blobs *store.Store) (Set, error) {
	keys, err := rke2Keys(wanted, rancherKey, blobs)
	if err != nil {
		return nil, err
	}
	policy := rpm.Policy{AllowSHA1: wanted.OS.AcceptsSHA1()}
	return Set{
		{RKE2, version.RepoURL(wanted.Channel, wanted.OS, arch), keys, policy, "rpm.rke2Key"},
		{Common, rke2.CommonRepoURL(wanted.Channel, wanted.OS), keys, policy, "rpm.rke2Key"},
	}, nil
}

func rke2Keys(wanted *profile.RPM, rancherKey *lock.Input, blobs *store.Store) (*rpm.Keyring, error) {
	if wanted.RKE2Key != nil {
		return ReadKeys(*wanted.RKE2Key)
	}
	if rancherKey == nil {
		return nil, failure.Input.Errorf("the lock pins no key for Rancher's repositories; lock the profile again with --update rpm")
	}
	data, err := blobs.Read(rancherKey.Digest, MaxKeySize)
	if err != nil {
		return nil, err
	}
	keys, err := rpm.ParseKeys(data)
	if err != nil {
		return nil, failure.Verification.Errorf("%s: %w", rancherKey.URL, err)
	}
	pinned, ok := keys.Only(rke2.KeyFingerprint)
	if !ok {
		return nil, failure.Verification.Errorf("%s has the fingerprint %s, not Rancher's %s; if your mirror re-signs packages, set rpm.rke2Key", rancherKey.URL, keys.Fingerprints(), rke2.KeyFingerprint)
	}
	return pinned, nil
}

// ReadKeys reads a key file that a profile names.
func ReadKeys(path profile.Path) (*rpm.Keyring, error) {
	file, err := os.Open(path.Host)
	if err != nil {
		return nil, failure.Input.Mark(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxKeySize))
	if err != nil {
		return nil, failure.Input.Mark(err)
	}
	keys, err := rpm.ParseKeys(data)
	if err != nil {
		return nil, failure.Input.Errorf("%s: %w", path.Host, err)
	}
	return keys, nil
}

// Keys returns every key of the set.
func (s Set) Keys() *rpm.Keyring {
	var keys []*rpm.Keyring
	for _, repo := range s {
		keys = append(keys, repo.Keys)
	}
	return rpm.Merge(keys...)
}

// Verify checks that a stored package is the one that its pin names, signed by a key of its repository.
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

// Explain words a failed signature check of a file of the repository.
func (r Repo) Explain(address string, err error) error {
	if _, ok := errors.AsType[*rpm.ForeignKeyError](err); ok {
		return fmt.Errorf("%s: %w of the repository %q; if your mirror re-signs, set %s", address, err, r.Name, r.setting)
	}
	return fmt.Errorf("%s: %w", address, err)
}
