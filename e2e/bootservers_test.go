//go:build e2e && longboot

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestLongNoDiskStartsASecondCluster(t *testing.T) {
	const newCluster = "started a new cluster"
	w := newDiskWorkspace(t, rke2.AMD64)
	w.run(w.diskArgs(`cluster:
  nodes:
    - {name: s1, bootstrap: true, address: 192.0.2.10/24, gateway: 192.0.2.1}
    - {name: s2, address: [192.0.2.11/24, "2001:db8::11/64"], gateway: 192.0.2.1}
`, "raw", "out")...)
	w.write("token", joinToken)
	flash := func(file string, flags ...string) string {
		return w.flash(w.built("out", ".raw"), file, append(flags, "--token-file", "token")...)
	}
	firstCard, secondCard := cable(serverMAC, agentMAC)
	s1 := machine{name: "s1", nics: []nic{firstCard}, disk: flash("s1.raw", "--node", "s1")}
	s2 := machine{name: "s2", nics: []nic{secondCard}, disk: flash("s2.raw", "--node", "s2")}
	first, second := s1.powerOn(t), s2.powerOn(t)
	checkNode(first, rke2.Server)
	first.await(newCluster)
	second.await("server is ready")
	second.expect("ip -o address", " inet 192.0.2.11/24 ", " inet6 2001:db8::11/64 ")

	t.Log("the bootstrap node is flashed again, with no flag, and finds the other server")
	first.cutPower()
	s1.disk = flash("s1-again.raw", "--node", "s1")
	first = s1.powerOn(t)
	first.await(`joined https://192\.0\.2\.11:9345`)
	checkNode(first, rke2.Server)
	first.sh("guest etcd precious; until test -s /etc/bundler/etcd-seen; do sleep 1; done")
	first.shutDown()
	second.cutPower()

	t.Log("e2fsck moves its etcd to lost+found")
	_, data := partitionOf(t, s1.disk, bootspec.Data)
	for _, damage := range []string{"unlink /writable/var/lib/rancher/rke2/server/db/etcd", "set_super_value state 3"} {
		run(t, "debugfs", "-w", "-R", damage, fmt.Sprintf("%s?offset=%d", s1.disk, data.Offset))
	}
	first = s1.powerOn(t)
	first.await("e2fsck is repairing it")
	first.await("has had etcd data, and has lost it")
	first.expect("systemctl is-system-running --wait || true; systemctl is-active rke2-server || true; cat /run/bundler/notice.issue", "^inactive$", "first-boot --new-cluster")
	if strings.Contains(first.console(), newCluster) {
		t.Fatal("RKE2 started with no data")
	}
	first.sh("bundler-node first-boot --new-cluster")
	first.await(newCluster)
	first.cutPower()

	t.Log("with no server to answer, a copy that was flashed with --join waits")
	s1.disk = flash("s1-joins.raw", "--node", "s1", "--join")
	first = s1.powerOn(t)
	first.await("rke2 stand-in: default route on ")
	first.sh("until journalctl -u rke2-server | grep -q 'cannot join yet'; do sleep 1; done")
	first.cutPower()

	t.Log("a machine that is not listed waits for its role")
	first = machine{name: "stranger", nics: []nic{firstCard}, disk: flash("stranger.raw")}.powerOn(t)
	first.await("--role agent or --role server")
	first.expect("bundler-node first-boot --role agent", "as agent; it joins a cluster")
}
