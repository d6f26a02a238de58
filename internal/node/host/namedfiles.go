package host

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v2"

	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	defaultAuditPolicy = rke2.ConfigDir + "/audit-policy.yaml"
	registriesKey      = "private-registry"
)

// namedFile is a file that one of RKE2's settings names.
type namedFile struct {
	setting, path string
	// otherwise says what goes wrong if RKE2 starts without the file. It is empty if RKE2 would not start at all.
	otherwise string
}

func (n namedFile) consequence() string { return cmp.Or(n.otherwise, "RKE2 would not come up") }

// fileSetting is a setting whose value is a file.
type fileSetting struct {
	key, otherwise string
	// optional is a path that need not exist, because RKE2 or bundler creates it or does without it.
	optional string
	used     bool
}

func fileSettings(config rke2.Config, role rke2.Role) []fileSetting {
	server := role == rke2.Server
	apiServer, datastore := server && !config.IsOn("disable-apiserver"), server && config.Last(datastoreKey) != ""
	return []fileSetting{
		{key: "agent-token-file", used: server, optional: rke2.TokenFile},
		{key: "audit-policy-file", used: apiServer, optional: defaultAuditPolicy, otherwise: "RKE2 would write a policy there that audits nothing"},
		{key: "cloud-provider-config", used: true, otherwise: "the cloud provider would have no configuration"},
		{key: "datastore-cafile", used: datastore},
		{key: "datastore-certfile", used: datastore},
		{key: "datastore-keyfile", used: datastore},
		{key: "etcd-s3-endpoint-ca", used: server && config.IsOn("etcd-s3"), otherwise: "no snapshot would reach S3"},
		{key: "image-credential-provider-config", used: true, otherwise: "the kubelet would run no credential provider"},
		{key: "kubelet-path", used: true},
		// RKE2 writes its default file only if this setting is unset, so even the default path must exist.
		{key: "pod-security-admission-config-file", used: apiServer},
		{key: registriesKey, used: true, optional: rke2.RegistriesFile, otherwise: "RKE2 would use no mirror and no login"},
		{key: "resolv-conf", used: true, otherwise: "the kubelet could start no pod"},
		{key: "token-file", used: true, optional: rke2.TokenFile},
	}
}

// component is a program to which RKE2 passes the flags in the setting NAME-arg.
type component struct {
	name, disabledBy string
	serverOnly       bool
	// fileFlags lists the flags that name a file which the program reads when it starts.
	fileFlags string
}

var components = []component{
	{"etcd", "disable-etcd", true, "cert-file key-file peer-cert-file peer-key-file peer-trusted-ca-file trusted-ca-file"},
	{"kube-apiserver", "disable-apiserver", true, `admission-control-config-file audit-policy-file audit-webhook-config-file
		authentication-config authentication-token-webhook-config-file authorization-config authorization-webhook-config-file
		client-ca-file egress-selector-config-file encryption-provider-config kubelet-certificate-authority oidc-ca-file
		service-account-key-file service-account-signing-key-file tls-cert-file tls-private-key-file token-auth-file tracing-config-file`},
	{"kube-controller-manager", "disable-controller-manager", true, `cloud-config cluster-signing-cert-file cluster-signing-key-file
		root-ca-file service-account-private-key-file tls-cert-file tls-private-key-file`},
	{"kube-proxy", "disable-kube-proxy", false, "config"},
	{"kube-scheduler", "disable-scheduler", true, "config tls-cert-file tls-private-key-file"},
	{"kubelet", "", false, "client-ca-file config image-credential-provider-config resolv-conf tls-cert-file tls-private-key-file"},
}

// missingFiles lists the files that the configuration names for a node of this role, and that the node lacks.
func missingFiles(config rke2.Config, role rke2.Role, files Files) []namedFile {
	var named []namedFile
	for _, setting := range fileSettings(config, role) {
		if name := config.Last(setting.key); setting.used && path.Clean(name) != setting.optional {
			named = append(named, namedFile{setting.key, name, setting.otherwise})
		}
	}
	for _, c := range components {
		if (role == rke2.Server || !c.serverOnly) && !config.IsOn(c.disabledBy) {
			named = append(named, c.files(config)...)
		}
	}
	named = append(named, registryFiles(cmp.Or(config.Last(registriesKey), rke2.RegistriesFile), files)...)
	dataDir := settingsOf(config).DataDir
	return slices.DeleteFunc(named, func(file namedFile) bool {
		// A value that is not an absolute path may be inline content, or relative to an unknown directory.
		return !path.IsAbs(file.path) || madeByRKE2(file.path, dataDir) || files.Has(file.path)
	})
}

// madeByRKE2 matches the certificates, credentials and programs that RKE2 writes when it starts.
func madeByRKE2(name, dataDir string) bool {
	name = path.Clean(name)
	if path.Dir(name) == path.Join(dataDir, "agent") {
		return slices.Contains([]string{".crt", ".key", ".kubeconfig"}, path.Ext(name))
	}
	return slices.ContainsFunc([]string{"bin", "agent/etc", "server/cred", "server/etc", "server/tls"}, func(dir string) bool {
		return strings.HasPrefix(name, path.Join(dataDir, dir)+"/")
	})
}

func (c component) files(config rke2.Config) (named []namedFile) {
	values := config.Flags(c.name)
	written := []string{rke2.ConfigDir + "/rke2.yaml", rke2.DefaultAdmissionFile}
	if config.NeedsCISSysctls() || config.Last("audit-policy-file") != "" {
		written = append(written, cmp.Or(config.Last("audit-policy-file"), defaultAuditPolicy))
	}
	for _, flag := range strings.Fields(c.fileFlags) {
		if name := values[flag]; name != "" && !slices.Contains(written, name) {
			named = append(named, namedFile{setting: flag + " in " + c.name + "-arg", path: config.HostPath(c.name, name)})
		}
	}
	return named
}

// registryFiles lists the TLS files in registries.yaml. One that cannot be read or parsed names none.
func registryFiles(name string, files Files) (named []namedFile) {
	var registries struct {
		Configs map[string]struct{ TLS map[string]string }
	}
	text, _ := files.Read(name)
	_ = yaml.Unmarshal([]byte(text), &registries)
	for _, registry := range slices.Sorted(maps.Keys(registries.Configs)) {
		for _, key := range []string{"ca_file", "cert_file", "key_file"} {
			setting := key + " of " + registry + " in " + name
			named = append(named, namedFile{setting, registries.Configs[registry].TLS[key], "no image could be pulled from that registry"})
		}
	}
	return named
}
