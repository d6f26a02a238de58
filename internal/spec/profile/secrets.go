package profile

import (
	"github.com/bundler/bundler/internal/spec/secretspec"
)

var secretsShape = named("secrets", "Secrets that each site supplies with --secrets. Each has one of path, secret and valuesFor.",
	text("name", "The name of the secret's file in the directory of --secrets."),
	text("path", "A file on the node, which gets mode 0600."),
	text("role", "With path: the only role that needs the secret. Default: both.", "server", "agent"),
	object("secret", "An entry of a Kubernetes Secret.",
		text("namespace", "The Secret's namespace."), text("name", "The Secret's name."), text("key", "The entry's key."),
	),
	text("valuesFor", "An add-on, whose chart gets the secret as more values."),
)

// Secret is declared in a profile, and supplied at the site.
type Secret struct {
	At Position
	secretspec.Secret
}

// DeclaredSecrets returns what a bundle says about the profile's secrets.
func (p *Profile) DeclaredSecrets() (declared []secretspec.Secret) {
	for _, secret := range p.Secrets {
		declared = append(declared, secret.Secret)
	}
	return declared
}

func readSecrets(v value) (secrets []Secret) {
	for _, item := range objects(v) {
		secret := secretspec.Secret{
			Name: item.Get("name").Text(), Path: nodePath(item.Get("path"), ""), Role: role(item.Get("role"), ""), ValuesFor: item.Get("valuesFor").Text(),
		}
		if key := item.Get("secret"); key.IsSet() {
			secret.Key = &secretspec.Key{Namespace: key.Get("namespace").Text(), Name: key.Get("name").Text(), Key: key.Get("key").Text()}
		}
		secrets = append(secrets, Secret{item.At(), secret})
	}
	return secrets
}
