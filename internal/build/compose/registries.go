package compose

import (
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// RegistriesFile is a file on a node that holds rke2.registries. Text is empty if that has nothing.
type RegistriesFile struct {
	Path string
	// Role is "" for both.
	Role rke2.Role
	Text string
}

// Registries returns the files of a profile, or of a profile with a site laid over it. For a role that merges a secret
// over registries.yaml, the file has another path.
func Registries(prof *profile.Profile) []RegistriesFile {
	text, secrets := string(prof.RKE2.Registries.YAML()), prof.DeclaredSecrets()
	fileFor := func(role rke2.Role) RegistriesFile {
		return RegistriesFile{secretspec.OwnPath(secrets, role, rke2.RegistriesFile), role, text}
	}
	server, agent := fileFor(rke2.Server), fileFor(rke2.Agent)
	if server.Path == agent.Path {
		return []RegistriesFile{{server.Path, both, text}}
	}
	return []RegistriesFile{server, agent}
}

func (c *composer) registries() error {
	for _, file := range Registries(c.profile) {
		if file.Text == "" {
			continue
		}
		if err := c.generate("rke2.registries", file.Role, file.Path, 0o600, []byte(file.Text)); err != nil {
			return err
		}
	}
	return nil
}
