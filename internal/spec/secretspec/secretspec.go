// Package secretspec describes the secrets that a profile declares by name, and reads those that a site supplies.
package secretspec

import "github.com/bundler/bundler/internal/spec/rke2"

// Secret says where a node puts one supplied secret. Exactly one of Path, Key and ValuesFor is set.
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
}

// Key names an entry of a Kubernetes Secret.
type Key struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Key       string `json:"key"`
}

// For reports whether a node of this role needs the secret. Only servers deliver anything to the cluster.
func (s Secret) For(role rke2.Role) bool {
	if s.Path == "" {
		return role == rke2.Server
	}
	return s.Role == "" || s.Role == role
}
