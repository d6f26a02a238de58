package compose_test

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/bundler/bundler/internal/build/compose"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const smallest = "rke2: {version: 1.34.3}\n"

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestSmallestServerHasExactlyTheseFiles(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	node := buildtest.New(t, smallest).MustBuild().Extract(t, rke2.AMD64, rke2.Server)
	_, listing, _ := strings.Cut(node.List(""), "\n")
	wantText(t, regexp.MustCompile(`\.[0-9a-f]{12}\.`).ReplaceAllString(listing, ".DIGEST."), `/etc/ 0755
/etc/NetworkManager/ 0755
/etc/NetworkManager/conf.d/ 0755
/etc/NetworkManager/conf.d/90-bundler-rke2.conf 0644
/etc/modules-load.d/ 0755
/etc/modules-load.d/bundler-rke2.conf 0644
/etc/rancher/ 0755
/etc/rancher/rke2/ 0755
/etc/rancher/rke2/config.yaml 0600
/etc/sysctl.d/ 0755
/etc/sysctl.d/90-bundler-rke2.conf 0644
/etc/systemd/ 0755
/etc/systemd/system/ 0755
/etc/systemd/system/bundler-clock.service 0644
/etc/systemd/system/bundler-keeper.service 0644
/etc/systemd/system/bundler-kernel.service 0644
/etc/systemd/system/bundler-network.service 0644
/etc/systemd/system/bundler-route.service 0644
/etc/systemd/system/bundler-route.timer 0644
/etc/systemd/system/bundler-start.service 0644
/etc/systemd/system/bundler-state.service 0644
/etc/systemd/system/rke2-agent.service.d/ 0755
/etc/systemd/system/rke2-agent.service.d/10-bundler.conf 0644
/etc/systemd/system/rke2-server.service.d/ 0755
/etc/systemd/system/rke2-server.service.d/10-bundler.conf 0644
/etc/tmpfiles.d/ 0755
/etc/tmpfiles.d/bundler-rke2.conf 0644
/usr/ 0755
/usr/local/ 0755
/usr/local/bin/ 0755
/usr/local/bin/rke2 0755
/usr/local/bin/rke2-killall.sh 0755
/usr/local/bin/rke2-uninstall.sh 0755
/usr/local/lib/ 0755
/usr/local/lib/bundler/ 0755
/usr/local/lib/bundler/cluster.conf 0644
/usr/local/lib/bundler/prepare.sh 0644
/usr/local/lib/bundler/role.conf 0644
/usr/local/lib/systemd/ 0755
/usr/local/lib/systemd/system/ 0755
/usr/local/lib/systemd/system/rke2-agent.env 0644
/usr/local/lib/systemd/system/rke2-agent.service 0644
/usr/local/lib/systemd/system/rke2-server.env 0644
/usr/local/lib/systemd/system/rke2-server.service 0644
/usr/local/share/ 0755
/usr/local/share/rke2/ 0755
/usr/local/share/rke2/LICENSE.txt 0644
/usr/local/share/rke2/rke2-cis-sysctl.conf 0644
/var/ 0755
/var/lib/ 0755
/var/lib/rancher/ 0755
/var/lib/rancher/rke2/ 0755
/var/lib/rancher/rke2/agent/ 0750
/var/lib/rancher/rke2/agent/images/ 0750
/var/lib/rancher/rke2/agent/images/rke2-images-canal.linux-amd64.DIGEST.tar.zst 0644
/var/lib/rancher/rke2/agent/images/rke2-images-core.linux-amd64.DIGEST.tar.zst 0644
`)
}

func TestEachRoleGetsItsOwnSettings(t *testing.T) {
	t.Parallel()
	built := buildtest.New(t, `
network: {provider: calico, multus: true, podCIDR: 10.8.0.0/16}
rke2:
  version: 1.34.3
  config: {profile: cis, write-kubeconfig-mode: 0640}
  registries: {mirrors: {"*": {endpoint: ["https://mirror.example:5000"]}}}
`).MustBuild()
	server, agent := built.Extract(t, rke2.AMD64, rke2.Server), built.Extract(t, rke2.AMD64, rke2.Agent)
	wantText(t, server.Read(rke2.ConfigFile), `cluster-cidr: 10.8.0.0/16
cni:
  - multus
  - calico
ingress-controller: ingress-nginx
profile: cis
service-cidr: 10.43.0.0/16
write-kubeconfig-mode: "0640"
`)
	wantText(t, agent.Read(rke2.ConfigFile), "profile: cis\n")
	for _, node := range []buildtest.Node{server, agent} {
		wantText(t, node.Read(rke2.RegistriesFile), "mirrors:\n  \"*\":\n    endpoint:\n      - \"https://mirror.example:5000\"\n")
		wantText(t, node.List(rke2.RegistriesFile), rke2.RegistriesFile+" 0600\n")
		wantText(t, node.Read(rke2.CISSysctls), rke2.CISSysctlsContent)
	}
	wantText(t, server.Read(rke2.EtcdSysusers), rke2.EtcdSysusersContent)
	if strings.Contains(agent.List("/etc"), "sysusers") {
		t.Error("an agent runs no etcd, but gets its user")
	}
}

func TestImageCacheFollowsTheReleaseUnlessChosen(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle for each case")
	}
	t.Parallel()
	for _, c := range []struct {
		setting string
		cache   bool
		warning string
	}{
		{"version: 1.34.3", false, ""},
		{"version: 1.34.3, imageCache: true", true, "garbage collection"},
		{"version: 1.34.10, imageCache: false", false, ""},
		{"version: 1.34.3, imageCache: false", false, ""},
		{"version: 1.34.10", true, ""},
		{"version: 1.34.9", false, ""},
		{"version: v1.33.13+rke2r2", false, ""},
		{"version: 1.35.6", false, ""},
		{"version: 1.35.7", true, ""},
		{"version: 1.36.2", false, ""},
		{"version: 1.36.3", true, ""},
		{"version: 1.37.0", true, ""},
		{"version: 1.32.4", false, ""},
		{"version: 1.32.4, imageCache: true", true, "no effect"},
	} {
		p := buildtest.New(t, "rke2: {"+c.setting+"}")
		built := p.MustBuild()
		agent := built.Extract(t, rke2.AMD64, rke2.Agent)
		cache := strings.Contains(agent.List(layout.ImagesDir), ".cache.json 0644")
		if cache {
			wantText(t, agent.Read(layout.ImageCache().Path), "")
		}
		warning := strings.Join(compose.Warnings(p.Profile(), built.Lock.RKE2.Version), "\n")
		if cache != c.cache || !strings.Contains(warning, c.warning) || (warning == "") != (c.warning == "") {
			t.Errorf("%s: cache %t, warning %q", c.setting, cache, warning)
		}
	}
}

func TestPluginVersionsLieSideBySide(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle for each case")
	}
	t.Parallel()
	p := buildtest.New(t, smallest+"cniPlugins: {version: 1.7.1, keep: [1.6.2], root: /srv/cni, mode: 0750, owner: 1234, group: 5678}")
	for _, version := range []string{"1.6.2", "1.7.1"} {
		p.Must(p.Upstream.CNIPlugins(version, rke2.AMD64, map[string][]byte{"bridge": []byte(version)}))
	}
	built := p.MustBuild()
	node := built.Extract(t, rke2.AMD64, rke2.Agent)
	wantText(t, node.List("/srv"), `/srv/ 0755
/srv/cni/ 0750
/srv/cni/1.6.2/ 0750
/srv/cni/1.6.2/LICENSE 0644
/srv/cni/1.6.2/README.md 0644
/srv/cni/1.6.2/bridge 0755
/srv/cni/1.7.1/ 0750
/srv/cni/1.7.1/LICENSE 0644
/srv/cni/1.7.1/README.md 0644
/srv/cni/1.7.1/bridge 0755
/srv/cni/bin -> 1.7.1
`)
	wantText(t, node.Read("/srv/cni/bin/bridge")+" "+node.Read("/srv/cni/1.6.2/bridge"), "1.7.1 1.6.2")

	for _, entry := range ocitest.Must(built.Platform(t.Context(), rke2.AMD64)).Entries {
		plugin := strings.HasPrefix(entry.Path, "/srv/cni")
		if plugin != (entry.Owner == "1234" && entry.Group == "5678") {
			t.Errorf("%s belongs to %q:%q", entry.Path, entry.Owner, entry.Group)
		}
		stat := ocitest.Must(os.Lstat(string(node) + entry.Path)).Sys().(*syscall.Stat_t)
		if os.Geteuid() == 0 && plugin != (stat.Uid == 1234 && stat.Gid == 5678) {
			t.Errorf("%s was extracted as %d:%d", entry.Path, stat.Uid, stat.Gid)
		}
	}
}

func TestEachArchitectureGetsItsOwnPrograms(t *testing.T) {
	if testing.Short() {
		t.Skip("builds for both architectures")
	}
	t.Parallel()
	built := buildtest.New(t, smallest+"arch: [aarch64, x86_64]\ncniPlugins: {version: 1.7.1}").MustBuild()
	for arch, other := range map[rke2.Arch]rke2.Arch{rke2.AMD64: rke2.ARM64, rke2.ARM64: rke2.AMD64} {
		node := built.Extract(t, arch, rke2.Server)
		for _, text := range []string{node.Read("/usr/local/bin/rke2"), node.Read("/opt/cni/bin/bridge"), node.List(layout.ImagesDir)} {
			if !strings.Contains(text, string(arch)) || strings.Contains(text, string(other)) {
				t.Errorf("%s got %s", arch, text)
			}
		}
	}
}
