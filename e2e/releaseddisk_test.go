//go:build e2e && longboot

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/node/slot"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// releasedCommit is the version whose disks must take this version's updates.
const releasedCommit = "6d66fa4"

// buildReleased returns a directory with the bundler and bundler-node of releasedCommit.
func buildReleased(w *diskWorkspace) string {
	w.t.Helper()
	if exec.CommandContext(w.t.Context(), "git", "cat-file", "-e", releasedCommit+"^{commit}").Run() != nil {
		w.t.Skip("this checkout lacks the commit " + releasedCommit)
	}
	dir := w.path("released")
	run(w.t, "bash", "-e", "-o", "pipefail", "-c", `git -C .. archive "$1" | tar -x -C "$2"; cd "$2"
CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags=-s -o "$3/" ./cmd/bundler ./cmd/bundler-node`, "bash", releasedCommit, w.t.TempDir(), dir)
	return dir
}

func TestLongAReleasedDiskTakesAnUpdateAndItsLoaderAndRollsBack(t *testing.T) {
	w := newDiskWorkspaceOn(t, rke2.AMD64, debian13)
	w.useWholeBase(debian13)
	w.kernelArgs = append(w.kernelArgs, quickBoot...)
	profile := func(version int, more string) string {
		return fmt.Sprintf("cluster: {nodes: [{name: s1, bootstrap: true, mac: %q, address: 192.0.2.10/24}]}\nos: {version: %d, %s}\n", serverMAC, version, more)
	}
	m := machine{name: "edge", disk: flashReleased(w, profile(1, "base: ./old.tar")), nics: []nic{{mac: serverMAC}}, secureBoot: true}
	w.buildForSecureBoot(profile(2, ""), "v2")
	run(t, "install", "-d", "-m", "777", w.path("stick"))
	w.run("export", "v2/update", "--since", "v1/update", "-o", "stick/v2.tar")
	w.run(append(w.diskArgs(profile(3, "encrypt: tpm"), "raw", "v3"), "--tpm-policy-key", newPolicyKey(t, w.dir, 1))...)
	w.run("export", "v3/update", "--since", "v2/update", "-o", "stick/encrypted.tar")
	run(t, "mke2fs", "-q", "-t", "ext4", "-L", "stick", "-d", w.path("stick"), w.path("stick.img"), "2G")
	m.extra = []string{"-drive", "if=none,id=stick,format=raw,readonly=on,file=" + w.path("stick.img"), "-device", "virtio-blk-pci,drive=stick"}
	boot := func(version int64, loader string, shown ...string) *guest {
		t.Helper()
		g := m.powerOn(t)
		checkNode(g, rke2.Server)
		g.sh("bundler-node health --wait 9m; while systemctl -q is-active bundler-trial; do sleep 1; done")
		if status := diskStatus(g); status.Running.OSVersion != version || status.State != slot.Good {
			t.Fatalf("the node should run version %d, and says:\n%s", version, g.sh("bundler-node status"))
		}
		g.expect(`cat /sys/firmware/efi/efivars/LoaderInfo-* | tr -d '\0'`, "systemd-boot "+loader)
		g.expect("ip -o address", ` inet 192\.0\.2\.10/24 `)
		for _, pattern := range shown {
			if !regexp.MustCompile(pattern).MatchString(g.console()) {
				t.Errorf("the console has not shown %q", pattern)
			}
		}
		return g
	}

	t.Log("the released program, on Debian 12, refuses encryption and installs this version's update to Debian 13")
	g := boot(1, "252")
	const files = "/etc/kept /var/lib/rancher/kept /opt/cni/kept /root/kept"
	g.expect("cksum <"+bootspec.NodeProgram, "^"+strings.Join(strings.Fields(run(t, "cksum", w.path("released/bundler-node")))[:2], " ")+"$")
	g.sh("guest etcd state; echo state | tee " + files + "; " + mountStick)
	const readData = "guest etcd; echo; cat " + files + " /etc/machine-id"
	data := `\A` + regexp.QuoteMeta(g.sh(readData)) + `\z`
	const readState = "bundler-node status --json; cd /dev/disk/by-partlabel; cksum bundler-esp; head -c 1M bundler-root-b | cksum"
	before := g.sh(readState)
	g.expect("! bundler-node upgrade "+stick+"/encrypted.tar", "the update has version 2 of its format")
	g.expect(readState, `\A`+regexp.QuoteMeta(before)+`\z`)
	reboot(g, "bundler-node upgrade --reboot "+stick+"/v2.tar")

	t.Log("the new root is marked good, and asks for its loader to be tried")
	g = boot(2, "252", "this root is marked good", "The next boot tries systemd-boot 257")
	g.expect(readData, data)
	reboot(g, "systemctl reboot")

	t.Log("the new loader does not start, so the old one boots the node")
	spoilCandidate(t, m.disk)
	g = boot(2, "252", `BdsDxe: failed to load .*"bundler: new loader"`, "The next boot tries systemd-boot 257")
	reboot(g, "systemctl reboot")

	t.Log("it starts at its second try, and is installed")
	g = boot(2, "257", "The boot loader is now systemd-boot 257")
	g.expect(`cat /sys/firmware/efi/efivars/Boot* | tr -d '\0' | grep -ac 'new loader' || true`, `\A0\z`)
	reboot(g, "bundler-node rollback --reboot")

	t.Log("the released root runs again, started by the new loader")
	g = boot(1, "257")
	g.expect(readData, data)
	g.shutDown()
	checkAtRest(t, m.disk)
	if listed := run(t, "mdir", "-b", "-s", "-i", cutOut(t, m.disk, bootspec.ESP), "::"); strings.Contains(listed, "/bundler/loader-") {
		t.Errorf("the candidate is still on the ESP:\n%s", listed)
	}
}

// flashReleased has the released programs build the directory v1 from Debian 12, as old.tar, and flash it.
func flashReleased(w *diskWorkspace, profile string) string {
	w.t.Helper()
	run(w.t, "install", "-m", "644", debian12.path(w.t), w.path("old.tar"))
	released, current := buildReleased(w), w.program
	w.program = released + "/bundler"
	defer func() { w.program = current }()
	args := w.diskArgs(profile, "raw", "v1")
	args[slices.Index(args, "--node-binary")+1] = released + "/bundler-node"
	w.write("guest.yaml", strings.Replace(string(ocitest.Must(os.ReadFile(w.path("guest.yaml")))), "  login: none\n", "", 1))
	w.runForSecureBoot(args)
	return w.flash(w.built("v1", ".raw"), "edge.raw")
}

// spoilCandidate overwrites the loader that the next boot is to try.
func spoilCandidate(t *testing.T, disk string) {
	t.Helper()
	file, part := partitionOf(t, disk, bootspec.ESP)
	esp := struct {
		io.ReaderAt
		io.WriterAt
	}{part.Reader(file), io.NewOffsetWriter(file, part.Offset)}
	listed := run(t, "mdir", "-b", "-i", fmt.Sprintf("%s@@%d", disk, part.Offset), "::/bundler/loader-*")
	name := strings.TrimPrefix(strings.TrimSpace(listed), "::")
	check(t, fat.Overwrite(esp, name, bytes.Repeat([]byte{1}, int(ocitest.Must(fat.Open(esp, name)).Size))))
}
