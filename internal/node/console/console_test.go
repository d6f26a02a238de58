package console

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/faultfs"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/slot"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

type node struct {
	*host.Host
	t *testing.T
}

func newNode(t *testing.T) node {
	n := node{ocitest.Must(host.Open(t.TempDir())), t}
	n.Syscalls = faultfs.Unsynced()
	n.write("/etc/hostname", "w1\n")
	return n
}

func (n node) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n node) write(name, text string) {
	n.must(os.MkdirAll(filepath.Dir(n.Root+name), 0o755))
	n.must(os.WriteFile(n.Root+name, []byte(text), 0o644))
}

// link adds a link that is up. Each of files is a name in its directory, or NAME=CONTENT.
func (n node) link(name string, files ...string) {
	for _, file := range append([]string{"address=mac-of-" + name, "flags=0x1003", "carrier=1"}, files...) {
		file, text, _ := strings.Cut(file, "=")
		n.write(netClass+name+"/"+file, text+"\n")
	}
}

func TestOnlyTheNodesOwnLinksAreListed(t *testing.T) {
	n := newNode(t)
	n.link("eth0", "device/id", "upper_bond0", "bonding_slave/perm_hwaddr=its-own")
	n.link("eth1", "device/id", "upper_bond0", "carrier=0")
	n.link("eth2", "device/id", "flags=0x1002", "carrier=")
	n.link("eth3", "device/id")
	n.link("eth3v0", "device/physfn")
	n.link("bond0", "uevent=DEVTYPE=bond\nINTERFACE=bond0", "upper_site")
	n.link("site", "uevent=DEVTYPE=vlan", "upper_flannel.1")
	n.link("flannel.1", "uevent=DEVTYPE=vxlan")
	n.link("cni0", "uevent=DEVTYPE=bridge")
	n.link("veth12", "upper_cni0")
	n.link("lo")
	for _, port := range []string{"eth0", "eth1"} {
		n.must(os.Symlink("../bond0", n.Root+netClass+port+"/master"))
	}
	addresses := map[string]string{"site": "192.0.2.20/24 2001:db8::1/64 2001:db8::2/64 2001:db8::3/64 fe80::1/64", "eth3": "fe80::3/64", "cni0": "10.42.0.1/24"}
	links := readLinks(n.Chroot(), func(name string) (prefixes []netip.Prefix) {
		for text := range strings.FieldsSeq(addresses[name]) {
			prefixes = append(prefixes, netip.MustParsePrefix(text))
		}
		return prefixes
	})
	const want = `node   w1
RKE2   running
site   mac-of-site  192.0.2.20/24, 2001:db8::1/64, 2001:db8::2/64, and 1 more
bond0  mac-of-bond0  no address
eth0   its-own  in bond0
eth1   mac-of-eth1  no link, in bond0
eth2   mac-of-eth2  switched off
eth3   mac-of-eth3  no address
`
	if got := (Banner{Name: "w1", State: State{RKE2: "running"}, Links: links}).Text(); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestTheBannerFitsAScreen(t *testing.T) {
	n := newNode(t)
	for i := range 40 {
		n.link(fmt.Sprint("eth", i), "device/id")
	}
	n.write(bootspec.NotesDir+"/flood", strings.Repeat("a note\n", 100))
	if got := Read(t.Context(), n.Host).Text(); strings.Count(got, "\n") > 20 || !strings.Contains(got, "32 more") || !strings.Contains(got, "94 more") {
		t.Errorf("got\n%s", got)
	}
}

func TestEachStateOfTheUnitHasItsWords(t *testing.T) {
	for printed, want := range map[string]string{
		"ActiveState=active NRestarts=4":                            "running",
		"ActiveState=activating SubState=start NRestarts=0":         "starting",
		"ActiveState=inactive NRestarts=0 Job=12":                   "starting",
		"ActiveState=activating SubState=auto-restart NRestarts=0":  "failing to start; see `journalctl -u rke2-server`",
		"ActiveState=activating SubState=start-pre NRestarts=3":     "failing to start; see `journalctl -u rke2-server`",
		"ActiveState=inactive SubState=dead NRestarts=0 Job=":       "stopped",
		"ActiveState=activating SubState=start NRestarts=1 lost=it": "held back: this server has had etcd data",
	} {
		n := newNode(t)
		n.Run = func(context.Context, host.Command) ([]byte, error) {
			return []byte(strings.ReplaceAll(printed, " ", "\n")), nil
		}
		if strings.Contains(printed, "lost") {
			n.write("/etc/bundler/etcd-seen", "etcd\n")
		}
		if got, _ := serviceState(t.Context(), n.Host, rke2.Server); !strings.HasPrefix(got, want) {
			t.Errorf("%s gives %q", printed, got)
		}
	}
}

func TestThePromptIsDrawnAgainOnlyForAChange(t *testing.T) {
	n := newNode(t)
	n.link("eth0", "device/id")
	n.write(reloadFile, "")
	w := watcher{host: n.Host, disk: n.Chroot()}
	expect := func(wants ...string) {
		t.Helper()
		for _, wantReload := range []bool{true, true, false} {
			n.must(os.Chtimes(n.Root+reloadFile, time.Unix(1, 0), time.Unix(1, 0)))
			n.must(w.update(t.Context()))
			if reloaded := ocitest.Must(os.Stat(n.Root+reloadFile)).ModTime().Unix() != 1; reloaded != wantReload {
				t.Errorf("%q: reloaded is %t", wants, reloaded)
			}
		}
		for _, want := range wants {
			if got := n.Chroot().Text(bootspec.BannerFile); !strings.Contains(got, want) {
				t.Errorf("no %q in\n%s", want, got)
			}
		}
	}
	expect("node  w1\n", "not set up", "mac-of-eth0  no address")
	n.link("eth0", "carrier=0")
	expect("no link")
	n.write(bootspec.NotesDir+"/.partial", "not yet")
	n.write(bootspec.NotesDir+"/volume", "\\e{red}\\S\tis \x1b[2J\u009b\xff\r\n\n")
	expect(`note  \\e{red}\\S is ?[2J?`)
	n.write(bootspec.NoticeFile, "bundler: no token\n")
	expect("held back")
	n.write(bootspec.NoticeFile, "bundler: no site file\n")
	expect("held back")

	old, next := `{"root": "sha256:`+strings.Repeat("a", 64)+`", "name": "old"}`, `{"root": "sha256:`+strings.Repeat("b", 64)+`", "name": "next"}`
	n.write(bootspec.MountsFile, "{}")
	n.write(bootspec.SettingsFile, `{"version": 1, "digest": "sha256:`+strings.Repeat("c", 64)+`"}`)
	n.write(bootspec.BootedFile, `{"version": 1, "devices": {"bundler-esp": "/dev/esp"}, "root": {"hash": "sha256:`+strings.Repeat("b", 64)+`"}}`)
	n.write(slot.RecordFile, `{"version": 1, "good": `+old+`, "move": {"to": `+next+`}}`)
	expect("root  on trial")
	n.write(slot.RecordFile, `{"version": 1, "good": `+next+`, "move": {"to": `+old+`}, "fallback": {"from": `+old+`, "reason": "no CNI"}}`)
	expect("the next boot starts old", "fell back from old", ": no CNI")
	if got := n.Chroot().Text(bootspec.BannerFile); strings.Contains(got, "not yet") || strings.Contains(got, "trial") {
		t.Errorf("got\n%s", got)
	}
}
