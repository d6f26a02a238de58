package rke2

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Registries is the content of registries.yaml.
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
	// Auth is a login, which a bundle holds only if its profile waives the check for secrets.
	Auth map[string]string `json:"auth,omitempty"`
	TLS  *RegistryTLS      `json:"tls,omitempty"`
}

// RegistryTLS names files on the node.
type RegistryTLS struct {
	CAFile             string `json:"ca_file,omitempty"`
	CertFile           string `json:"cert_file,omitempty"`
	KeyFile            string `json:"key_file,omitempty"`
	InsecureSkipVerify bool   `json:"insecure_skip_verify,omitempty"`
}

// YAML renders the file. Every text is quoted, since patterns and "*" are YAML syntax.
func (r Registries) YAML() []byte {
	var out bytes.Buffer
	if len(r.Mirrors) > 0 {
		out.WriteString("mirrors:\n")
	}
	for _, name := range slices.Sorted(maps.Keys(r.Mirrors)) {
		fmt.Fprintln(&out, keyYAML("  ", strconv.Quote(name)))
		r.Mirrors[name].write(&out)
	}
	if len(r.Configs) > 0 {
		out.WriteString("configs:\n")
	}
	for _, name := range slices.Sorted(maps.Keys(r.Configs)) {
		fmt.Fprintln(&out, keyYAML("  ", strconv.Quote(name)))
		writeLogin(&out, r.Configs[name].Auth)
		if tls := r.Configs[name].TLS; tls != nil {
			tls.write(&out)
		}
	}
	return out.Bytes()
}

func (m Mirror) write(out *bytes.Buffer) {
	if len(m.Endpoint) > 0 {
		out.WriteString("    endpoint:\n")
	}
	for _, endpoint := range m.Endpoint {
		fmt.Fprintf(out, "      - %q\n", endpoint)
	}
	if len(m.Rewrite) > 0 {
		out.WriteString("    rewrite:\n")
	}
	for _, pattern := range slices.Sorted(maps.Keys(m.Rewrite)) {
		fmt.Fprintf(out, "%s %q\n", keyYAML("      ", strconv.Quote(pattern)), m.Rewrite[pattern])
	}
}

func writeLogin(out *bytes.Buffer, login map[string]string) {
	if len(login) > 0 {
		out.WriteString("    auth:\n")
	}
	for _, key := range slices.Sorted(maps.Keys(login)) {
		fmt.Fprintf(out, "%s %q\n", keyYAML("      ", strconv.Quote(key)), login[key])
	}
}

func (t RegistryTLS) write(out *bytes.Buffer) {
	out.WriteString("    tls:\n")
	for _, file := range [][2]string{{"ca_file", t.CAFile}, {"cert_file", t.CertFile}, {"key_file", t.KeyFile}} {
		if file[1] != "" {
			fmt.Fprintf(out, "      %s: %q\n", file[0], file[1])
		}
	}
	if t.InsecureSkipVerify {
		out.WriteString("      insecure_skip_verify: true\n")
	}
}

// Serves reports whether nodes pull a registry's images from a registry at the
// site: it has a mirror, or is itself a mirror or has settings of its own.
func (r Registries) Serves(registry string) bool {
	if _, own := r.Configs[registry]; own || len(r.Mirrors[registry].Endpoint)+len(r.Mirrors["*"].Endpoint) > 0 {
		return true
	}
	for _, mirror := range r.Mirrors {
		for _, endpoint := range mirror.Endpoint {
			if host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(endpoint, "https://"), "http://"), "/"); host == registry {
				return true
			}
		}
	}
	return false
}
