//go:build e2e && longboot

package e2e

import (
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestLongDebian13BootsWithNetworkManagerAndChrony(t *testing.T) {
	w := newDiskWorkspaceOn(t, rke2.AMD64, debian13)
	w.useWholeBase(debian13)
	// chrony runs, but nothing waits for its server, which cannot be reached.
	w.kernelArgs[slices.Index(w.kernelArgs, noChrony)] = "systemd.mask=bundler-clock.service"
	w.run(w.diskArgs(`cluster: {nodes: [{name: s1, bootstrap: true, mac: "`+serverMAC+`", address: 192.0.2.10/24}]}
os: {dns: [192.0.2.53], timeServers: [192.0.2.123]}
`, "raw", "out")...)
	disk := w.flash(w.built("out", ".raw"), "s1.raw", "--node", "s1")
	// This card's driver refuses to bring it up without its firmware.
	needsFirmware := []string{"-device", "i82551,romfile=,mac=" + agentMAC}
	m := machine{name: "s1", disk: disk, nics: []nic{{mac: serverMAC}}, extra: needsFirmware}
	// With a TPM, this systemd starts further units.
	g := m.withTPM(t, t.TempDir()).powerOn(t)
	checkNode(g, rke2.Server)
	g.expect("nmcli -t -f STATE,CONNECTION device; ip -o address", "^connected:bundler-node", ` inet 192\.0\.2\.10/24 `)
	g.expect("cat /etc/resolv.conf", `\Anameserver 192\.0\.2\.53\z`)
	g.expect("chronyc -c sources | cut -d, -f3", `\A192\.0\.2\.123\z`)
	g.expect("ssh-keyscan -t ed25519 localhost", "^localhost ssh-ed25519 ")
	g.expect("ip -o link", `[<,]UP[,>].* `+agentMAC)
	g.expect("journalctl -b -o cat; cat /sys/class/watchdog/watchdog0/state", `armed the hardware watchdog \(iTCO_wdt\), .* 120 seconds$`, "^active$")
	g.shutDown()
	checkGPT(t, disk)
	checkAtRest(t, disk)
}
