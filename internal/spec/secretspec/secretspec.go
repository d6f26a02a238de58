// Package secretspec describes the secrets that a profile declares by name, and reads and checks those that a site
// supplies. No error of this package quotes a secret.
package secretspec

import (
	"path"
	"regexp"
	"slices"

	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	// Addon is the name under which RKE2 applies Manifest. It sorts after the files that create namespaces.
	Addon = "bundler-secrets"
	// Manifest holds every Kubernetes Secret that a server delivers.
	Manifest = layout.ManifestsDir + "/" + Addon + ".yaml"
	// ValuesNamespace is that of the HelmCharts, where the Helm controller looks for the Secrets with their values.
	ValuesNamespace = "kube-system"
	// OwnRegistries holds the profile's or the site's rke2.registries, if a secret is merged over them.
	OwnRegistries = "/etc/bundler/registries.yaml"

	dropIns = rke2.ConfigFile + ".d"
)

// Secret says where a node puts one supplied secret. Exactly one of Path, Key and ValuesFor is set, unless it is Unused.
type Secret struct {
	// Name is that of its file in the directory of --secrets.
	Name string `json:"name"`
	// Path is a file on the node, and Role limits it to servers or to agents.
	Path string    `json:"path,omitempty"`
	Role rke2.Role `json:"role,omitempty"`
	// Key is an entry of a Kubernetes Secret.
	Key *Key `json:"secret,omitempty"`
	// ValuesFor names an add-on, whose chart gets the secret as more values.
	ValuesFor string `json:"valuesFor,omitempty"`
	// Needs lists the values that it must have. With Key, they are for a HelmChart among an add-on's manifests.
	Needs []Need `json:"needs,omitempty"`
	// Switches lists the values that it must not turn on, since the bundle lacks the images that they bring.
	Switches []Keys `json:"switches,omitempty"`
	// Verbatim means that the content is delivered as it is, whatever it looks like.
	Verbatim bool `json:"verbatim,omitempty"`
	// Unused means that the secret or its add-on is switched off. No node needs it, and a site may still supply it.
	Unused bool `json:"unused,omitempty"`
}

// Key names an entry of a Kubernetes Secret.
type Key struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Key       string `json:"key"`
	// Type is the same in every entry of one Secret.
	Type Type `json:"type,omitempty"`
}

// Object names the Secret as namespace/name.
func (k Key) Object() string { return k.Namespace + "/" + k.Name }

var namePattern = regexp.MustCompile(`^[A-Za-z0-9]([-_.]?[A-Za-z0-9])*$`)

// IsName reports whether a secret may have this name, which must suit both a file and the key of a Kubernetes Secret.
func IsName(name string) bool { return len(name) <= 63 && namePattern.MatchString(name) }

// ValuesSecret names the Kubernetes Secret from which an add-on's HelmChart takes the supplied values.
func ValuesSecret(addon string) string { return "bundler-values-" + addon }

// For reports whether a node of this role needs the secret. Only servers deliver anything to the cluster. The role ""
// stands for a node that may get either.
func (s Secret) For(role rke2.Role) bool {
	needs := s.Role
	if s.Path == "" {
		needs = rke2.Server
	}
	return !s.Unused && (needs == "" || role == "" || needs == role)
}

// Needed returns the secrets that a node of this role needs.
func Needed(declared []Secret, role rke2.Role) []Secret {
	return slices.DeleteFunc(slices.Clone(declared), func(s Secret) bool { return !s.For(role) })
}

// Entry returns the entry of a Kubernetes Secret that holds the secret, or nil if it is a file on the node.
func (s Secret) Entry() *Key {
	if s.ValuesFor != "" {
		return &Key{Namespace: ValuesNamespace, Name: ValuesSecret(s.ValuesFor), Key: s.Name, Type: Opaque}
	}
	return s.Key
}

// Destination returns the file on the node that is made from the secret.
func (s Secret) Destination() string {
	if s.Path == "" {
		return Manifest
	}
	return s.Path
}

// Form is what a secret's content must be.
type Form string

// The forms.
const (
	Plain      Form = ""
	Settings   Form = "settings"
	Registries Form = "registries"
	Values     Form = "values"
	Password   Form = "password"
)

// Form follows from where the secret goes.
func (s Secret) Form() Form {
	switch {
	case s.ValuesFor != "", s.Needs != nil:
		return Values
	case s.Path == PasswordFile:
		return Password
	case s.Path == rke2.RegistriesFile:
		return Registries
	case path.Dir(s.Path) == dropIns:
		return Settings
	}
	return Plain
}

// OwnPath returns where a node of this role keeps a file that the profile or a site makes for the path name. That is
// name itself, unless a secret is merged over the file.
func OwnPath(declared []Secret, role rke2.Role, name string) string {
	if name == rke2.RegistriesFile && slices.ContainsFunc(Needed(declared, role), func(s Secret) bool { return s.Path == name }) {
		return OwnRegistries
	}
	return name
}
