package hostunits_test

import (
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestStateIsLaidOutEvenIfActivationFails(t *testing.T) {
	const directories = "systemd-tmpfiles --create /etc/tmpfiles.d/bundler-rke2.conf"
	h := newHost(t, canal)
	h.expect("state", outcome{changes: directories})

	h.write(rke2.EtcdSysusers, rke2.EtcdSysusersContent)
	h.stub("/usr/local/bin/bundler-node", "*) exit 1 ;;")
	h.expect("state", outcome{
		changes: "bundler-node activate --if-interrupted; " + directories + "; systemd-sysusers " + rke2.EtcdSysusers,
		said:    "failed: ", failed: true,
	})
}

const (
	loadModules  = "systemd-modules-load /etc/modules-load.d/bundler-rke2.conf; "
	applySysctls = "systemd-sysctl /etc/sysctl.d/90-bundler-rke2.conf"
)

func TestSysctlsFollowTheModulesAndLeaveIPv6Alone(t *testing.T) {
	h := newHost(t, canal)
	h.expect("kernel", outcome{changes: loadModules + applySysctls})
	h.write(rke2.CISSysctls, rke2.CISSysctlsContent)
	h.expect("kernel", outcome{changes: loadModules + "systemd-sysctl " + rke2.CISSysctls + "; " + applySysctls})
	if sysctls := h.read("/etc/sysctl.d/90-bundler-rke2.conf"); strings.Contains(sysctls, "6") {
		t.Errorf("an IPv4 cluster sets\n%s", sysctls)
	}
}

func TestIPv6ForwardingKeepsRouterAdvertisementsWorking(t *testing.T) {
	const conf = "/proc/sys/net/ipv6/conf/"
	h := newHost(t, hostunits.Cluster{PodCIDR: []netip.Prefix{pods4, pods6}})
	h.expect("kernel", outcome{changes: loadModules + applySysctls, said: "off in this kernel", failed: true})

	// accept_ra and forwarding before, and accept_ra after
	links := map[string]string{"all": "101", "default": "101", "eth0.7": "102", "eth1": "000", "cali1": "111"}
	for link, values := range links {
		h.write(conf+link+"/accept_ra", values[:1]+"\n")
		h.write(conf+link+"/forwarding", values[1:2]+"\n")
	}
	h.expect("kernel", outcome{changes: loadModules + applySysctls})
	for link, values := range links {
		if got := h.read(conf + link + "/accept_ra"); got != values[2:]+"\n" {
			t.Errorf("%s has accept_ra %s", link, got)
		}
	}
	if h.read(conf+"all/forwarding") != "1\n" {
		t.Error("IPv6 is not forwarded")
	}
}

func TestNetworkManagerIsTouchedOnlyWhereItIs(t *testing.T) {
	h := newHost(t, canal)
	h.expect("network", outcome{said: "disabling nm-cloud-setup.service", changes: "systemctl disable --now --no-block nm-cloud-setup.timer; " +
		"systemctl disable --now --no-block nm-cloud-setup.service; systemctl reload NetworkManager.service"})
	h.stub("/bin/systemctl", "is-*) exit 4 ;;")
	h.expect("network", outcome{})
}

func TestTheWaitForTheClockIsBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a stub process for every second of the wait")
	}
	h := newHost(t, canal)
	h.stub("/bin/timedatectl", "*) echo yes ;;")
	h.expect("clock", outcome{})
	h.stub("/bin/timedatectl", `*) [ "$(grep -c ^sleep "$BUNDLER_ROOT/calls")" = 3 ] && echo yes ;;`)
	h.expect("clock", outcome{slept: 3})
	h.stub("/bin/timedatectl", "*) echo no ;;")
	h.expect("clock", outcome{slept: 60, said: "not synchronised after 60 seconds"})
	h.stub("/bin/systemctl", "is-active*) exit 3 ;;")
	h.expect("clock", outcome{said: "not synchronised and no time service is running"})
}

func TestExactlyOneRoleIsStartedWithoutBlocking(t *testing.T) {
	h := newHost(t, canal)
	h.stub("/bin/systemctl", "is-*) exit 1 ;;")
	h.expect("start", outcome{changes: "systemctl enable rke2-server.service; systemctl start --no-block rke2-server.service"})

	h.stub("/bin/systemctl", "is-*agent*) exit 1 ;;")
	h.expect("start", outcome{changes: "systemctl start --no-block rke2-server.service"})

	h.stub("/bin/systemctl", "is-enabled*agent*) exit 1 ;;") // started by hand
	h.expect("start", outcome{changes: "systemctl disable --now --no-block rke2-agent.service; systemctl start --no-block rke2-server.service"})

	h.become(inventory.Identity{Role: rke2.Agent})
	h.expect("start", outcome{changes: "systemctl disable --now --no-block rke2-server.service; " +
		"systemctl enable rke2-agent.service; systemctl start --no-block rke2-agent.service"})
}

func TestAServerThatWasNeverAppliedStartsNoClusterBesideTheInventorys(t *testing.T) {
	h := newHost(t, hostunits.Cluster{HasInventory: true})
	h.stub("/bin/systemctl", "is-*agent*) exit 1 ;;")
	h.expect("start", outcome{said: "would start one of its own", failed: true})
	h.become(inventory.Identity{Role: rke2.Server})
	h.expect("start", outcome{changes: "systemctl start --no-block rke2-server.service"})
}

func TestSettingsStayText(t *testing.T) {
	h := newHost(t, canal)
	h.stub("/bin/systemctl", "is-*server*) exit 1 ;;")
	agent := outcome{changes: "systemctl start --no-block rke2-agent.service"}
	h.become(inventory.Identity{Role: rke2.Agent, MAC: "x\nrole=server"})
	h.expect("start", agent)
	for _, edited := range []string{"# mine\r\nrole = agent\r\n", "role=agent"} {
		h.write(hostunits.NodeSettings, edited)
		h.expect("start", agent)
	}
	h.write(hostunits.NodeSettings, "role=$(sleep 1)\n")
	h.expect("start", outcome{said: "the role is '$(sleep 1)'", failed: true})
	h.expect("stop", outcome{said: "usage:", failed: true})
}

func TestAServerIsHeldBackWithOrWithoutTheProgram(t *testing.T) {
	h := newHost(t, canal)
	h.expect("admit", outcome{})
	const log = "/var/lib/rancher/rke2/server/db/etcd/member/wal"
	h.write(log+"/0.wal", "data")
	h.expect("admit", outcome{})
	if err := os.RemoveAll(h.root + log); err != nil {
		t.Fatal(err)
	}
	h.expect("admit", outcome{said: "has lost it", failed: true})

	for code, failed := range map[string]bool{"0": false, "1": true, "2": false} {
		h.stub("/usr/local/bin/bundler-node", "admit) exit "+code+" ;;")
		h.expect("admit", outcome{changes: "bundler-node admit", failed: failed})
	}
}
