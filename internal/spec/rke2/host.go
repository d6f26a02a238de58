package rke2

import "maps"

// Paths on a node.
const (
	ConfigDir      = "/etc/rancher/rke2"
	ConfigFile     = ConfigDir + "/config.yaml"
	RegistriesFile = ConfigDir + "/registries.yaml"
	TokenFile      = ConfigDir + "/token"
	// Prefix is where the tarball is unpacked. Its systemd units expect the binary there.
	Prefix       = "/usr/local"
	CISSysctls   = "/etc/sysctl.d/60-rke2-cis.conf"
	EtcdSysusers = "/etc/sysusers.d/rke2-etcd.conf"
)

// MaxWindow is the largest zstd window that RKE2's two archive readers accept.
const MaxWindow = 32 << 20

// CISSysctlsContent holds the values without which RKE2 refuses to start under the CIS profile.
const CISSysctlsContent = `kernel.panic = 10
kernel.panic_on_oops = 1
vm.overcommit_memory = 1
vm.panic_on_oom = 0
`

// EtcdSysusersContent makes systemd-sysusers add etcd to /etc/passwd and /etc/group, the only places RKE2 looks.
const EtcdSysusersContent = `u etcd - "etcd user" - /sbin/nologin
`

// TarballMembers lists what the tarball must hold for a node of either role to start.
func TarballMembers() []string {
	return []string{"bin/rke2", "lib/systemd/system/" + Server.Unit(), "lib/systemd/system/" + Agent.Unit()}
}

// NeedsCISSysctls reports whether RKE2 checks the kernel's settings at start.
func (c Config) NeedsCISSysctls() bool { return c["profile"].Text() == "cis" }

// NeedsEtcdUser reports whether a server runs etcd as its own user.
func (c Config) NeedsEtcdUser() bool { return c["profile"].Text() != "" }

// ForAgent returns a server's configuration without the keys that an agent would warn about.
func (c Config) ForAgent() Config {
	agent := maps.Clone(c)
	maps.DeleteFunc(agent, func(key string, _ Value) bool { return ServerOnly(key) })
	return agent
}

// SecretFiles lists the files that would let a reader join the cluster or impersonate a node.
func SecretFiles() []string {
	return []string{
		"/etc/rancher/node/password",
		"/var/lib/rancher/rke2/server/agent-token",
		"/var/lib/rancher/rke2/server/node-token",
		"/var/lib/rancher/rke2/server/token",
		TokenFile,
	}
}
