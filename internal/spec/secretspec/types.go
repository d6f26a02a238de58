package secretspec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/words"
)

// Type is the type of a Kubernetes Secret.
type Type string

// The types that a Secret gets by default.
const (
	Opaque       Type = "Opaque"
	TLS          Type = "kubernetes.io/tls"
	DockerConfig Type = "kubernetes.io/dockerconfigjson"
)

const (
	certKey, privateKey = "tls.crt", "tls.key"
	dockerKey           = ".dockerconfigjson"
	oldDockerKey        = ".dockercfg"
)

// requiredKeys has, for each type that Kubernetes defines, the keys that the API server asks for. It needs one key of
// each inner list.
var requiredKeys = map[Type][][]string{
	TLS:                        {{certKey}, {privateKey}},
	DockerConfig:               {{dockerKey}},
	"kubernetes.io/dockercfg":  {{oldDockerKey}},
	"kubernetes.io/basic-auth": {{"username", "password"}},
	"kubernetes.io/ssh-auth":   {{"ssh-privatekey"}},
}

// DefaultType returns the type that those who read a Secret with these keys expect.
func DefaultType(keys []string) Type {
	for _, t := range []Type{TLS, DockerConfig} {
		if t.Check(keys) == nil {
			return t
		}
	}
	return Opaque
}

// Check refuses a type that a Secret with these keys cannot have.
func (t Type) Check(keys []string) error {
	required, defined := requiredKeys[t]
	if !defined && t != Opaque {
		known := []Type{Opaque}
		for other := range requiredKeys {
			known = append(known, other)
		}
		slices.Sort(known)
		short := slices.Contains(known, "kubernetes.io/"+t)
		if short || strings.HasPrefix(string(t), "kubernetes.io/") || strings.EqualFold(string(t), string(Opaque)) {
			return fmt.Errorf("%.80q is not a type that a supplied Secret can have; choose %s, or one of your own such as example.com/login", t, words.List(known))
		}
	}
	for _, choices := range required {
		if !slices.ContainsFunc(choices, func(key string) bool { return slices.Contains(keys, key) }) {
			return fmt.Errorf("Kubernetes refuses a Secret of the type %s without the key %s; declare a secret for that key too", t, words.Either(choices)) //nolint:staticcheck // a proper noun
		}
	}
	return nil
}
