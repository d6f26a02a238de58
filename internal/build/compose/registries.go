package compose

import (
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// RegistriesFile is the file on a node that holds rke2.registries. Content is empty if that has nothing.
type RegistriesFile struct {
	Path    string
	Content []byte
}

// Registries returns the file of a profile, or of a profile with a site laid over it.
func Registries(prof *profile.Profile) RegistriesFile {
	return RegistriesFile{rke2.RegistriesFile, prof.RKE2.Registries.YAML()}
}
