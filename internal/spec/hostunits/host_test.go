package hostunits_test

import (
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

var (
	pods4 = netip.MustParsePrefix("10.42.0.0/16")
	pods6 = netip.MustParsePrefix("fd00:42::/56")
	canal = hostunits.Cluster{Provider: rke2.Canal, PodCIDR: []netip.Prefix{pods4}}
)

// host is a directory with a node's files. The script's PATH holds only stubs and
// four text tools, so it cannot reach this machine's network or systemd.
// Its tests are not parallel: a fork while another test writes a stub makes that stub fail with ETXTBSY.
type host struct {
	t    *testing.T
	root string
}

func newHost(t *testing.T, c hostunits.Cluster) host {
	t.Helper()
	h := host{t, t.TempDir()}
	h.place(append(hostunits.Files(c), hostunits.RoleFile(rke2.Server)))
	for _, name := range strings.Fields("ip sleep systemctl timedatectl systemd-tmpfiles systemd-sysusers systemd-sysctl systemd-modules-load") {
		h.stub("/bin/"+name, "")
	}
	for _, name := range []string{"cat", "date", "grep", "head", "mkdir"} {
		program, err := exec.LookPath(name)
		if err := errors.Join(err, os.Symlink(program, h.root+"/bin/"+name)); err != nil {
			t.Fatal(err)
		}
	}
	return h
}

func (h host) place(files []hostunits.File) {
	for _, file := range files {
		if file.Link == "" {
			h.write(file.Path, string(file.Content))
		}
	}
}

func (h host) become(id inventory.Identity) { h.place(hostunits.NodeFiles(id, rke2.Tarball)) }

func (h host) write(path, content string) {
	h.t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(h.root+path), 0o755), os.WriteFile(h.root+path, []byte(content), 0o755)); err != nil {
		h.t.Fatal(err)
	}
}

func (h host) read(path string) string {
	h.t.Helper()
	content, err := os.ReadFile(h.root + path)
	if err != nil {
		h.t.Fatal(err)
	}
	return string(content)
}

// stub writes a program that records its call, and answers by the arms of a case over its arguments.
func (h host) stub(path, arms string) {
	h.write(path, "#!/bin/sh\necho \"${0##*/} $*\" >>\"$BUNDLER_ROOT/calls\"\ncase \"$*\" in\n"+arms+"\nesac\n")
}

// outcome is what one step did.
type outcome struct {
	changes string // the calls that are not questions, joined by "; "
	slept   int
	said    string
	failed  bool
}

func (h host) run(step string) (o outcome) {
	h.t.Helper()
	h.write("/calls", "")
	cmd := exec.CommandContext(h.t.Context(), "/bin/sh", h.root+hostunits.Script, step)
	cmd.Env = []string{"PATH=" + h.root + "/bin", "BUNDLER_ROOT=" + h.root}
	said, err := cmd.CombinedOutput()
	var changes []string
	for call := range strings.Lines(strings.ReplaceAll(h.read("/calls"), h.root, "")) {
		if call == "sleep 1\n" {
			o.slept++
		} else if !strings.Contains(call, " show ") && !strings.Contains(call, " is-") {
			changes = append(changes, strings.TrimSpace(call))
		}
	}
	o.changes, o.said, o.failed = strings.Join(changes, "; "), string(said), err != nil
	return o
}

// expect runs a step, which must say at least want.said.
func (h host) expect(step string, want outcome) {
	h.t.Helper()
	got := h.run(step)
	if strings.Contains(got.said, want.said) && (want.said != "" || got.said == "") {
		want.said = got.said
	}
	if got != want {
		h.t.Errorf("%s:\n got %+v\nwant %+v", step, got, want)
	}
}
