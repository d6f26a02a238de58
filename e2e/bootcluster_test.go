//go:build e2e && longboot

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

// clusterProfile has two nodes, a user, an add-on, and this machine's containerd and CNI plugins.
func clusterProfile(w *diskWorkspace) string {
	plugins := map[string][]byte{}
	for _, name := range []string{"bridge", "host-local", "loopback"} {
		plugins[name] = ocitest.Must(os.ReadFile(need(w.t, "/usr/lib/cni/"+name)))
	}
	check(w.t, w.upstream.CNIPlugins("1.7.1", w.arch, plugins))
	w.registry.Publish(addonImage, images.Spec{Arches: []string{"amd64"}, Layers: []string{"app"}, Program: w.guest})
	w.write("app.yaml", addonPod)
	run(w.t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "ops", "-f", w.path("ops"))
	profile := fmt.Sprintf(`cniPlugins: {version: 1.7.1}
addons: [{name: app, manifests: [./app.yaml]}]
cluster:
  nodes:
    - {name: s1, bootstrap: true, address: 192.0.2.10/24, gateway: 192.0.2.1}
    - {name: w1, role: agent, mac: %q, address: 192.0.2.20/24}
os:
  users: [{name: ops, sudo: true, sshKeys: [%q]}]
files:
`, agentMAC, strings.TrimSpace(string(ocitest.Must(os.ReadFile(w.path("ops.pub"))))))
	for _, program := range []string{"containerd", "containerd-shim-runc-v2", "ctr", "runc"} {
		run(w.t, "install", need(w.t, program), w.path(program))
		profile += fmt.Sprintf("  - {path: /usr/local/bin/%[1]s, from: %[1]s}\n", program)
	}
	return profile
}

// A boot takes a minute or so, and this test makes each show all that it can.
func TestLongTwoCopiesOfADiskBootIntoACluster(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	w.run(w.diskArgs(clusterProfile(w), "raw", "out")...)
	image := w.built("out", ".raw")
	w.write("token", joinToken+"\n")
	serverCard, agentCard := cable(serverMAC, agentMAC)
	s1 := machine{name: "s1", nics: []nic{serverCard}, disk: w.flash(image, "s1.raw", "--node", "s1", "--token-file", "token")}
	w1 := machine{name: "w1", nics: []nic{agentCard}, disk: w.flash(image, "w1.raw", "--token-file", "token")}
	if !espHolds(t, s1.disk, joinToken) || espHolds(t, image, joinToken) {
		t.Fatal("the token should be on the copy, and not on the image")
	}

	t.Log("the server loses power during its first boot")
	server := s1.powerOn(t)
	server.await(`Starting .*bundler-first-boot`)
	server.cutPower()

	t.Log("the server and the agent boot together")
	server, agent := s1.powerOn(t), w1.powerOn(t)
	checkNode(server, rke2.Server)
	checkNode(agent, rke2.Agent)
	server.await(`admitted w1 from 192\.0\.2\.20`)
	agent.await(`joined https://192\.0\.2\.10:9345`)
	w.run("extract", "out/oci", "tree")
	for g, address := range map[*guest]string{server: "192.0.2.10/24", agent: "192.0.2.20/24"} {
		checkPayload(g, w.path("tree"), layout.ImagesDir+"/*.tar*", "/opt/cni/bin/*")
		g.expect("uname -n", "^"+g.name+"$")
		g.expect("ip -o address", regexp.QuoteMeta(" inet "+address+" "))
		g.expect("stat -c '%a %U' /etc/rancher/rke2/token; cat /etc/rancher/rke2/token", "^600 root$", "^"+joinToken+"$")
	}
	const identity = "cat /etc/machine-id /etc/ssh/ssh_host_ed25519_key.pub"
	serverIdentity := server.sh(identity)
	for _, line := range strings.Split(agent.sh(identity), "\n") {
		if words := strings.Fields(line); strings.Contains(serverIdentity, words[min(1, len(words)-1)]) {
			t.Errorf("both nodes have %s", line)
		}
	}
	agent.expect("umask 077; echo '"+string(ocitest.Must(os.ReadFile(w.path("ops"))))+`' >/run/key
		ssh -i /run/key -o BatchMode=yes -o StrictHostKeyChecking=accept-new ops@192.0.2.10 'echo $(id -un) $(sudo -n id -un) $(uname -n)'`,
		"^ops root s1$")
	agent.shutDown()
	checkContainerRuns(server)
	const kept = "/etc/kept /var/lib/rancher/kept /opt/cni/bin/kept /home/ops/kept /root/kept"
	server.sh("echo state | tee " + kept)
	server.shutDown()
	for _, m := range []machine{s1, w1} {
		if espHolds(t, m.disk, joinToken) {
			t.Errorf("the token is still on the ESP of %s", m.name)
		}
		checkGPT(t, m.disk)
		checkAtRest(t, m.disk)
	}

	t.Log("the server boots again, with damage on its data partition")
	_, data := partitionOf(t, s1.disk, bootspec.Data)
	for _, damage := range []string{"set_inode_field /writable/home/ops/kept links_count 7", "set_super_value state 3"} {
		run(t, "debugfs", "-w", "-R", damage, fmt.Sprintf("%s?offset=%d", s1.disk, data.Offset))
	}
	server = s1.powerOn(t)
	server.await("e2fsck is repairing it")
	checkNode(server, rke2.Server)
	server.expect(identity, `\A`+regexp.QuoteMeta(serverIdentity)+`\z`)
	server.expect("uname -n; cat /etc/rancher/rke2/token", "^s1$", "^"+joinToken+"$")
	server.expect("cat "+kept, `\A(state\n){4}state\z`)
	server.expect("stat -c %h /home/ops/kept", "^1$")
	server.sh(awaitUpkeep)
	server.cutPower()

	t.Log("one byte of the root changes")
	spoilRootA(t, s1.disk)
	server = s1.powerOn(t)
	server.await(`verity.*data block 0 is corrupted`)
	server.awaitOff()
	if strings.Contains(server.console(), "Welcome to") {
		t.Error("systemd started from a changed root")
	}
}

// checkContainerRuns leaves containerd running, with its directories where RKE2 has them.
func checkContainerRuns(g *guest) {
	g.t.Helper()
	g.sh(`mkdir -p /etc/cni/net.d
		echo '{"cniVersion": "1.0.0", "name": "pods", "type": "bridge", "bridge": "cni0", "isGateway": true, "ipMasq": true,
			"ipam": {"type": "host-local", "subnet": "10.42.0.0/24"}}' >/etc/cni/net.d/10-pods.conf
		printf 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n' >/run/containerd.toml
		systemd-run --unit containerd --service-type notify -p Delegate=yes -p TimeoutStartSec=300 \
			containerd --config /run/containerd.toml --root ` + layout.DataDir + `/agent/containerd
		for archive in ` + layout.ImagesDir + `/bundler-images.*tar*; do
			ctr -n k8s.io images import --snapshotter overlayfs "$archive"
		done`)
	g.expect("ctr -n k8s.io run --rm --cni --snapshotter overlayfs "+addonImage+" app /app container", `^process 1 in a container .*10\.42\.0\.2/24`)
	g.expect("ip -o address show cni0", ` inet 10\.42\.0\.1/24 `)
}
