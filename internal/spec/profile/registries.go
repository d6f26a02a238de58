package profile

import (
	"regexp"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"
)

var registriesShape = object("registries", "RKE2's registries.yaml. Credentials are refused.",
	mapOf("mirrors", "Mirrors, keyed by the registry in image references, or by * for every registry.", object("", "",
		texts("endpoint", "The URLs from which nodes pull that registry's images."),
		mapOf("rewrite", "Maps regular expressions for repository names to their replacements.", text("", "")),
	)),
	mapOf("configs", "Connection settings, keyed by the endpoint's host and port.", object("", "",
		object("tls", "TLS settings. The paths are on the node.",
			text("ca_file", "The certificate authority to trust."),
			text("cert_file", "The node's client certificate."),
			text("key_file", "The private key of cert_file."),
			boolean("insecure_skip_verify", "Do not verify the registry's certificate."),
		),
		free("auth", "A login. It is a secret, so it is refused unless the profile waives it."),
	)),
)

func readRegistries(v value) rke2.Registries {
	registries := rke2.Registries{Mirrors: map[string]rke2.Mirror{}, Configs: map[string]rke2.RegistryConfig{}}
	for name, mirror := range v.Get("mirrors").Pairs() {
		registries.Mirrors[name.Text()] = readMirror(mirror)
	}
	for name, config := range v.Get("configs").Pairs() {
		if !config.Get("tls").IsSet() && config.Get("auth").IsEmpty() {
			continue
		}
		if _, host, ok := strings.Cut(name.Text(), "://"); ok {
			host, _, _ = strings.Cut(host, "/")
			name.Errorf("the key is a host and port, without a scheme; write %q", host[strings.LastIndex(host, "@")+1:])
		}
		registries.Configs[name.Text()] = readRegistryConfig(config)
	}
	return registries
}

func readRegistryConfig(v value) rke2.RegistryConfig {
	config := rke2.RegistryConfig{Auth: map[string]string{}}
	for key, text := range v.Get("auth").Pairs() {
		config.Auth[key.Text()] = text.Raw()
	}
	if tls := v.Get("tls"); tls.IsSet() {
		config.TLS = &rke2.RegistryTLS{
			CAFile: nodePath(tls.Get("ca_file"), ""), CertFile: nodePath(tls.Get("cert_file"), ""), KeyFile: nodePath(tls.Get("key_file"), ""),
			InsecureSkipVerify: tls.Get("insecure_skip_verify").Bool(),
		}
	}
	return config
}

func readMirror(v value) (mirror rke2.Mirror) {
	for _, endpoint := range v.Get("endpoint").Items() {
		if _, ok := parseEndpoint(endpoint.Text()); !ok {
			endpoint.Errorf("this is not an address such as https://registry.example.com:5000")
		}
		mirror.Endpoint = append(mirror.Endpoint, endpoint.Text())
	}
	mirror.Rewrite = map[string]string{}
	for pattern, replacement := range v.Get("rewrite").Pairs() {
		if _, err := regexp.Compile(pattern.Raw()); err != nil {
			pattern.Errorf("%v", err)
		}
		mirror.Rewrite[pattern.Raw()] = replacement.Raw()
	}
	return mirror
}

// checkRegistryFiles warns about a ca_file that no entry of files and no secret installs.
func (p *Profile) checkRegistryFiles(registries value) {
	for _, config := range registries.Get("configs").Pairs() {
		ca := config.Get("tls").Get("ca_file")
		if name := nodePath(ca, ""); name != "" && !p.installs(name) {
			ca.Warnf("no entry of files puts %s on the node; add one, unless every node already has it", name)
		}
	}
}
