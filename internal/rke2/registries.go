package rke2

// Registries is the content of registries.yaml. It has no place for
// credentials, because a bundle holds no secrets.
type Registries struct {
	Mirrors map[string]Mirror         `json:"mirrors,omitempty"`
	Configs map[string]RegistryConfig `json:"configs,omitempty"`
}

// Mirror says where a node pulls one registry's images from.
type Mirror struct {
	Endpoint []string          `json:"endpoint,omitempty"`
	Rewrite  map[string]string `json:"rewrite,omitempty"`
}

// RegistryConfig says how a node talks to one endpoint.
type RegistryConfig struct {
	TLS *RegistryTLS `json:"tls,omitempty"`
}

// RegistryTLS names files on the node.
type RegistryTLS struct {
	CAFile             string `json:"ca_file,omitempty"`
	CertFile           string `json:"cert_file,omitempty"`
	KeyFile            string `json:"key_file,omitempty"`
	InsecureSkipVerify bool   `json:"insecure_skip_verify,omitempty"`
}
