//go:build e2e && longboot

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/node/slot"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	nextMinor = "v1.35.1+rke2r1"
	// stick is where a guest has the deltas.
	stick      = "/run/stick"
	mountStick = "mkdir " + stick + "; mount -o ro /dev/disk/by-label/stick " + stick
	marks      = "/etc/kept /var/lib/rancher/kept /opt/cni/bin/kept /root/kept"
)

// buildVersion builds the directory vN, in which the image, the manifest, the CNI plugin and three files in /etc all say N.
// The manifest also holds objects.
func buildVersion(w *diskWorkspace, n int, rke2Settings, osSettings string, objects ...string) {
	w.t.Helper()
	image, plugins := fmt.Sprint("registry.example.com/app:v", n), fmt.Sprint("1.7.", n)
	w.registry.Publish(image, images.Spec{Arches: []string{"amd64"}, Layers: []string{image}})
	check(w.t, w.upstream.CNIPlugins(plugins, w.arch, map[string][]byte{"bridge": fmt.Append(nil, "plugin ", n)}))
	w.write("app.yaml", strings.Join(append(objects, strings.Replace(addonPod, addonImage, image, 1)), "\n---\n"))
	profile := fmt.Sprintf(`rke2: {%s}
cniPlugins: {version: %s}
addons: [{name: app, manifests: [./app.yaml]}]
cluster: {nodes: [{name: s1, bootstrap: true, mac: %q, address: 192.0.2.10/24, gateway: 192.0.2.1}]}
os: {version: %d, %s}
files:
`, rke2Settings, plugins, serverMAC, n, osSettings)
	for _, name := range []string{"untouched", "touched", "edited"} {
		profile += fmt.Sprintf("  - {path: /etc/%s, content: \"%[1]s %d\\n\"}\n", name, n)
	}
	out := fmt.Sprint("v", n)
	w.run(w.diskArgs(profile, "qcow2", out)...)
	w.run("extract", out+"/oci", out+"-tree")
}

// stickDrive packs the directory stick as it now is, and returns the arguments that give it to a guest.
func stickDrive(w *diskWorkspace) []string {
	w.t.Helper()
	run(w.t, "mke2fs", "-q", "-t", "ext4", "-L", "stick", "-d", w.path("stick"), w.path("stick.img"), "256M")
	return []string{"-drive", "if=none,id=stick,format=raw,readonly=on,file=" + w.path("stick.img"), "-device", "virtio-blk-pci,drive=stick"}
}

func diskStatus(g *guest) slot.Status {
	g.t.Helper()
	var status struct{ Disk slot.Status }
	check(g.t, json.Unmarshal([]byte(g.sh("bundler-node status --json")), &status))
	return status.Disk
}

// bootVersion powers m on, and checks that it comes to run version n, whole and with its data.
func bootVersion(w *diskWorkspace, m machine, n int64) (*guest, slot.Status) {
	w.t.Helper()
	g := m.powerOn(w.t)
	checkNode(g, rke2.Server)
	g.sh("bundler-node health --wait 9m; " + mountStick + "; " + awaitUpkeep)
	status := diskStatus(g)
	if status.Running.OSVersion != n || status.State != slot.Good {
		w.t.Fatalf("the node should run version %d, and says:\n%s", n, g.sh("bundler-node status"))
	}
	tree := w.path(fmt.Sprintf("v%d-tree", n))
	checkPayload(g, tree, layout.ImagesDir+"/*.tar*", "/opt/cni/bin/*")
	g.expect("ls "+layout.ImagesDir, `\A`+regexp.QuoteMeta(strings.TrimSpace(run(w.t, "env", "LC_ALL=C", "ls", tree+layout.ImagesDir)))+`\z`)
	g.expect("cat "+layout.ManifestsDir+"/*app* /etc/untouched /etc/touched", fmt.Sprint("/app:v", n), fmt.Sprint("^untouched ", n), fmt.Sprint("^touched ", n))
	drift := "drift +none"
	if n > 1 {
		g.expect("cat "+marks+" /etc/edited", `\A(state\n){4}by hand\z`)
		drift = "hidden +/etc/edited: .*"
	}
	g.expect("bundler-node status | grep -E '^(drift|hidden) '", `\A`+drift+`\z`)
	return g, status
}

// reboot runs a command that ends the guest, and so may get no answer.
func reboot(g *guest, command string) {
	g.t.Helper()
	check(g.t, json.NewEncoder(g.shell).Encode(command+" >/dev/console 2>&1 || { echo the command failed >/dev/console; systemctl poweroff; }"))
	g.await("reboot: Restarting system")
	g.awaitOff()
}

func wantFallback(t *testing.T, status slot.Status, from int64, reason string) {
	t.Helper()
	if f := status.Fallback; f == nil || f.From.OSVersion != from || !regexp.MustCompile(reason).MatchString(f.Reason) {
		t.Errorf("the node should have fallen back from version %d because %q, and says %+v", from, reason, f)
	}
}

func TestLongADiskFallsBackFromAnUpdateThatBreaksAnAddon(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	buildVersion(w, 1, "", "")
	buildVersion(w, 2, "", "healthTimeout: 150s", "{apiVersion: v1, kind: ConfigMap, metadata: {name: refused-by-the-cluster}}")
	run(t, "install", "-d", "-m", "777", w.path("stick"))
	w.run("export", "v2/update", "--since", "v1/update", "-o", "stick/v2.tar")
	w.write("token", joinToken)
	m := machine{name: "edge", disk: w.flash(w.built("v1", ".qcow2"), "edge.raw", "--token-file", "token"), nics: []nic{{mac: serverMAC}}, extra: stickDrive(w)}

	g, _ := bootVersion(w, m, 1)
	g.expect("systemctl is-active bundler-keeper", "^active$")
	reboot(g, "bundler-node upgrade --reboot "+stick+"/v2.tar")
	g = m.powerOn(t)
	g.await("; falling back")
	g.awaitOff()
	_, status := bootVersion(w, m, 1)
	wantFallback(t, status, 2, "add-on app: Addon kube-system/app")
}

func TestLongADiskUpgradesFallsBackAndRollsBack(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	w.release(nextMinor, "next-rke2")
	buildVersion(w, 1, "", "")
	buildVersion(w, 2, "", "")
	buildVersion(w, 3, "version: "+nextMinor+", config: {kubelet-arg: [never-ready]}", "healthTimeout: 100s")
	buildVersion(w, 4, "", "")
	run(t, "install", "-d", "-m", "777", w.path("stick"))
	for next, since := range map[string]string{"v2": "v1", "v3": "v2", "v4": "v2", "v1": "v2"} {
		w.run("export", next+"/update", "--since", since+"/update", "-o", "stick/"+next+".tar")
	}
	w.run("export", "v4/update", "--since", "v4/update", "-o", "stick/foreign.tar")
	w.write("token", joinToken)
	m := machine{name: "edge", disk: w.flash(w.built("v1", ".qcow2"), "edge.raw", "--token-file", "token"), nics: []nic{{mac: serverMAC}}, extra: stickDrive(w)}

	t.Log("version 1 stages version 2 from a delta, and activates it")
	g, _ := bootVersion(w, m, 1)
	g.sh("guest etcd state; echo state | tee " + marks + "; echo by hand >/etc/edited; touch /etc/touched")
	g.expect("! bundler-node upgrade "+stick+"/foreign.tar", "runs another version")
	g.expect("bundler-node upgrade --stage "+stick+"/v2.tar; ls "+layout.ImagesDir+" | grep -c bundler-images", "^staged .*os.version 2, in bundler-root-b$", "^2$")
	reboot(g, "bundler-node activate --reboot")

	t.Log("version 2 is kept, and is given an unhealthy version 3, of the next minor")
	g, status := bootVersion(w, m, 2)
	g.await("this root is marked good")
	if status.Previous == nil || status.Previous.OSVersion != 1 || status.Running.Slot != bootspec.RootB {
		t.Errorf("the status is %+v", status)
	}
	g.expect("! bundler-node upgrade "+stick+"/v1.tar", "older than this node's")
	g.expect("bundler-node upgrade "+stick+"/v3.tar; guest etcd 'written after the activation'", "^etcd +/var/lib/bundler/snapshots/")
	reboot(g, "systemctl reboot")
	g = m.powerOn(t)
	checkNode(g, rke2.Server)
	g.sh("guest etcd spoilt")
	g.await("was not healthy within 1m40s.*; falling back")
	g.awaitOff()

	t.Log("version 2 is back, with etcd as it was at the reboot, and loses power while it writes version 4")
	g, status = bootVersion(w, m, 2)
	wantFallback(t, status, 3, "was not healthy within 1m40s")
	t.Log(g.sh("bundler-node status"))
	g.expect("guest etcd", `\Awritten after the activation\z`)
	g.expect("! bundler-node upgrade "+stick+"/v3.tar", "pass --retry")
	disk, rootA := partitionOf(t, m.disk, bootspec.RootA)
	superblock := func() []byte {
		block := make([]byte, bootspec.BlockSize)
		ocitest.Must(disk.ReadAt(block, rootA.Offset))
		return block
	}
	before := superblock()
	// With so little cache, the first block reaches the disk long before the last.
	g.sh("echo 4194304 >/proc/sys/vm/dirty_bytes; systemd-run -p StandardError=journal+console bundler-node upgrade " + stick + "/v4.tar")
	g.await("Writing .* to bundler-root-a")
	for deadline := time.Now().Add(patience); bytes.Equal(superblock(), before) && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	g.cutPower()
	if bytes.Equal(superblock(), before) || strings.Contains(g.console(), "Reading it back") {
		t.Fatal("the power was not cut during the write")
	}

	t.Log("version 2 boots, and installs version 4, whose root is then damaged")
	g, status = bootVersion(w, m, 2)
	if status.Staged != nil || status.Pending != nil || status.Previous != nil {
		t.Errorf("half a root is on offer: %+v", status)
	}
	reboot(g, "bundler-node upgrade --reboot "+stick+"/v4.tar")
	spoilRootA(t, m.disk)
	for range 2 {
		g = m.powerOn(t)
		g.await(`verity.*data block 0 is corrupted`)
		g.awaitOff()
	}

	t.Log("version 2 is back, and tries version 4 again")
	g, status = bootVersion(w, m, 2)
	wantFallback(t, status, 4, "the root in bundler-root-a is damaged")
	reboot(g, "bundler-node upgrade --retry --reboot "+stick+"/v4.tar")

	t.Log("version 4 is kept, and is rolled back by hand")
	g, status = bootVersion(w, m, 4)
	if status.Fallback != nil {
		t.Errorf("a good upgrade left %+v", status.Fallback)
	}
	reboot(g, "bundler-node rollback --reboot")
	g, _ = bootVersion(w, m, 2)
	g.shutDown()
	checkAtRest(t, m.disk)
	wantEntries(t, m.disk, "bundler-0.efi", "bundler-2+3-1000.efi")
	t.Logf("the delta to version 2 has %d bytes", ocitest.Must(os.Stat(w.path("stick/v2.tar"))).Size())
}

func TestLongARootThatHangsBeforeSystemdFallsBack(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	const endless = `files: [{path: /usr/sbin/e2fsck, content: "#!/bin/sh\necho checking for ever; exec /bin/sleep infinity\n"}]`
	w.run(w.diskArgs("os: {version: 1}\n", "qcow2", "v1")...)
	w.run(w.diskArgs("os: {version: 2}\n"+endless, "qcow2", "v2")...)
	run(t, "install", "-d", "-m", "777", w.path("stick"))
	w.run("export", "v2/update", "--since", "v1/update", "-o", "stick/v2.tar")
	m := machine{name: "edge", disk: w.flash(w.built("v1", ".qcow2"), "edge.raw"), nics: []nic{{mac: serverMAC}}, extra: stickDrive(w)}
	g := m.powerOn(t)
	g.sh("bundler-node health --wait 9m; " + mountStick)
	reboot(g, "bundler-node upgrade --reboot "+stick+"/v2.tar")
	_, data := partitionOf(t, m.disk, bootspec.Data)
	run(t, "debugfs", "-w", "-R", "set_super_value state 3", fmt.Sprintf("%s?offset=%d", m.disk, data.Offset))

	for range 2 {
		g = m.powerOn(t)
		g.await("checking for ever")
		// The node's own limit is as long as the test's patience.
		time.Sleep(time.Minute)
		g.await("has not reached systemd in 10 minutes")
		g.awaitOff()
	}

	g = m.powerOn(t)
	g.await("e2fsck is repairing it")
	g.sh("bundler-node health --wait 9m")
	status := diskStatus(g)
	if status.Running.OSVersion != 1 {
		t.Errorf("the node should run version 1, and says %+v", status)
	}
	wantFallback(t, status, 2, "it did not boot in 2 tries")
}
