package build

import (
	"encoding/json"
	"io"
	"os"
	"runtime"

	"github.com/bundler/bundler/internal/build/stamp"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// inputs returns a digest of everything that the disks, the update, and the warnings about them depend on. It covers
// the profile and the sites as they were loaded, with the keys and certificates that they name. The bundle's digest
// covers their other files, and the lock covers the base and what images.verify found.
func (d diskWriter) inputs() (store.Digest, error) {
	self, err := runningProgram(d.sources.Store)
	if err != nil {
		return "", err
	}
	locked, err := d.lock.Encode()
	if err != nil {
		return "", err
	}
	programs := map[rke2.Arch]store.Blob{}
	for arch, program := range d.staging.programs {
		programs[arch] = store.BlobOf(program)
	}
	var hasher store.Hasher
	encoder := json.NewEncoder(&hasher)
	err = encoder.Encode([]any{
		self, d.profile, d.profile.Sources, store.BlobOf(locked), d.bundle, d.staging.disks, programs, d.signingKeys(), d.keys.SecureBoot.Chain(),
		d.keys.policyKey(),
	})
	if err != nil {
		return "", err
	}
	for site, err := range d.profile.Sites() {
		if err == nil {
			err = encoder.Encode(site.Profile)
		}
		if err != nil {
			return "", err
		}
	}
	return hasher.Blob().Digest, nil
}

// runningProgram identifies this program. Its version would not, since a build from a changed checkout shares it.
func runningProgram(cache *store.Store) (_ store.Blob, err error) {
	// On Linux this is the running file, even if another has been installed in its place.
	path := "/proc/self/exe"
	if runtime.GOOS != "linux" {
		if path, err = os.Executable(); err != nil {
			return store.Blob{}, err
		}
	}
	if blob, ok := stamp.Recall(cache, path); ok {
		return blob, nil
	}
	return stamp.Hash(cache, path, func() (store.Blob, error) {
		file, err := os.Open(path)
		if err != nil {
			return store.Blob{}, err
		}
		defer file.Close()
		var hasher store.Hasher
		_, err = io.Copy(&hasher, file)
		return hasher.Blob(), err
	})
}
