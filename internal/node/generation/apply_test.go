package generation

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/sign"
)

func TestApplyingTwiceChangesNothingButRepairsDrift(t *testing.T) {
	t.Parallel()
	m, b := newMachine(t), pack(t, "1.34.3", withFile(manifest, "app"))
	m.Token = []byte("secret")
	m.apply(b)
	m.write(layout.ImageCache().Path, "{}")
	before := m.tree(true)
	if plan := m.apply(b); !plan.Unchanged || plan.Restart || len(m.status().Drift) > 0 {
		t.Errorf("got %+v and %v", plan, m.status().Drift)
	}
	m.wantTree(before, true)

	before = m.tree(false)
	archive := ocitest.Must(filepath.Glob(m.at(layout.ImagesDir + "/addons.*")))[0]
	ocitest.FlipByte(t, archive)
	m.must(os.Remove(m.at(manifest)))
	if want := []Drift{{Path: strings.TrimPrefix(archive, m.at("")), Problem: differs}, {Path: manifest, Problem: missing}}; !slices.Equal(m.status().Drift, want) {
		t.Errorf("the drift is %v, want %v", m.status().Drift, want)
	}
	if plan := m.apply(b); len(plan.Changes) != 2 || plan.Restart || plan.To.Generation != 1 {
		t.Errorf("got %+v", plan)
	}
	m.wantTree(before, false)
	m.write(rke2.ConfigFile, "edited")
	if !m.apply(b).Restart {
		t.Error("no restart after config.yaml changed")
	}
}

func TestAnyDamagedBlobLeavesTheNodeAsItWas(t *testing.T) {
	if testing.Short() {
		t.Skip("hashes the whole node around each refusal")
	}
	t.Parallel()
	old, b := pack(t, "1.34.3"), pack(t, "1.34.4", func(d *draft) {
		d.file("/etc/agents-only", "x")
		d.Entries[len(d.Entries)-1].Role = rke2.Agent
	})
	empty, upgrading, same, dry := newMachine(t), newMachine(t), newMachine(t), newMachine(t)
	upgrading.apply(old)
	same.apply(b)
	dry.DryRun = true
	for _, blob := range ocitest.Must(oci.Walk(t.Context(), b.Source, b.Root)).Blobs {
		ocitest.FlipByte(t, oci.BlobPath(b.Dir, blob.Digest))
		for _, m := range []*machine{empty, upgrading, same, dry} {
			m.refuses(b, failure.Verification)
		}
		ocitest.FlipByte(t, oci.BlobPath(b.Dir, blob.Digest))
	}
	_, err := empty.try(b, func(o *Options) { o.Keys = []*sign.PublicKey{ocitest.NewSigner(t).PublicKey()} })
	expect.Error(t, err, failure.Verification, "other keys")
}

func TestADryRunWritesNothingAndGivesTheRealPlan(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	for _, b := range []*buildtest.Built{pack(t, "1.34.3", withFile(manifest, "app")), pack(t, "1.34.4")} {
		before := m.tree(true)
		dry := m.apply(b, func(o *Options) { o.DryRun = true })
		m.wantTree(before, true)
		if plan := m.apply(b); !sameJSON(dry, plan) || len(plan.Changes) == 0 {
			t.Errorf("the dry run gave %+v, and the real one %+v", dry, plan)
		}
	}
	m.wantWarning("app has left the profile, and goes on running")
}

func TestFiveGenerationsLeaveTwo(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a whole node several times")
	}
	t.Parallel()
	m := newMachine(t)
	m.write(layout.ImagesDir+"/mine.tar", "mine")
	for i := range 5 {
		m.apply(pack(t, fmt.Sprint("1.34.", i+1), withFile(fmt.Sprintf("/srv/%d/file", i), "x")))
	}
	for dir, want := range map[string]int{imagePoolDir: 4, layout.ImagesDir: 4, "/srv": 1} {
		if got := ocitest.Must(os.ReadDir(m.at(dir))); len(got) != want {
			t.Errorf("%s holds %v, want %d", dir, got, want)
		}
	}
	archive := ocitest.Must(filepath.Glob(m.at(layout.ImagesDir + "/core.*")))[0]
	if links := ocitest.Must(os.Stat(archive)).Sys().(*syscall.Stat_t).Nlink; links != 2 {
		t.Errorf("the archive has %d names, want 2", links)
	}
	m.do(Rollback)
	m.wantFile(binary, "rke2 1.34.4")
	m.wantFile(layout.ImagesDir+"/mine.tar", "mine")
	expect.Error(t, rollingBack(m), failure.Input, "nothing older")
}

func TestRollbackRefusesADamagedPool(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.apply(pack(t, "1.34.3"))
	copies := ocitest.Must(filepath.Glob(m.at(imagePoolDir + "/*")))
	m.apply(pack(t, "1.34.4"))
	ocitest.FlipByte(t, copies[0])
	before := m.tree(true)
	expect.Error(t, rollingBack(m), failure.Verification, "damaged")
	m.wantTree(before, true)
}

func TestForeignPluginsSurviveAndPinnedOnesAreRestored(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a whole node several times")
	}
	defer syscall.Umask(syscall.Umask(0o077))
	m := newMachine(t)
	m.apply(pack(t, "1.34.3", withPlugins("1.6.2")))
	m.write(cilium, "cilium")
	m.must(os.Chmod(m.at(cilium), 0o751))
	m.must(os.Symlink("cilium-cni", m.at("/opt/cni/bin/alias")))
	m.write("/opt/cni/bin/more/tool", "tool")
	for _, step := range []struct {
		version string
		act     func(*machine) error
	}{{"1.7.1", applying(pack(t, "1.34.3", withPlugins("1.7.1")))}, {"1.6.2", rollingBack}} {
		m.write(bridge, "a pod's")
		if drift := m.status().Drift; len(drift) != 1 || !drift[0].Expected {
			t.Errorf("the drift is %v", drift)
		}
		m.must(step.act(m))
		m.wantFile(bridge, "bridge "+step.version)
		m.wantFile(cilium, "cilium")
		want := strings.ReplaceAll("/opt/cni/ 0755\n@/ 0755\n@/alias -> cilium-cni\n@/bridge 0755\n@/cilium-cni 0751\n@/more/ 0700\n@/more/tool 0600\n", "@", "/opt/cni/"+step.version)
		if got := m.List("/opt/cni"); got != want+"/opt/cni/bin -> "+step.version+"\n" {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	}
}

func TestFilesThatWereThereBeforeComeBack(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a whole node several times")
	}
	t.Parallel()
	m := newMachine(t)
	m.write("/etc/motd", "theirs")
	m.write(bridge, "their bridge")
	m.write(cilium, "cilium")
	m.must(os.Chmod(m.at("/etc"), 0o711))
	m.apply(pack(t, "1.34.3", withFile("/etc/motd", "ours"), withPlugins("1.7.1")))
	m.wantWarning("/etc/motd was here before")
	m.wantFile("/etc/motd", "ours")
	m.wantFile(bridge, "bridge 1.7.1")
	m.apply(pack(t, "1.34.4"))
	m.wantFile("/etc/motd", "theirs")
	m.wantFile(bridge, "their bridge")
	m.wantFile(cilium, "cilium")
	if !strings.HasPrefix(m.List("/etc"), "/etc/ 0711") {
		t.Error(m.List("/etc"))
	}
	m.write("/srv/x/theirs", "x")
	m.refuses(pack(t, "1.34.5", withFile("/srv/x", "x")), failure.Input, "/srv/x/theirs")
	m.refuses(pack(t, "1.34.5", withFile("/srv/x/theirs/y", "x")), failure.Input, "is a file")
}

func TestPathsResolveInsideTheRoot(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a whole node several times")
	}
	t.Parallel()
	m, outside := newMachine(t), t.TempDir()
	for name, target := range map[string]string{"/usr/local": "../var/usrlocal", "/opt": "/var/opt", "/var/lib/rancher": outside} {
		m.must(os.MkdirAll(filepath.Dir(m.at(name)), 0o755))
		m.must(os.Symlink(target, m.at(name)))
	}
	m.apply(pack(t, "1.34.3", withPlugins("1.6.2")))
	m.write("/var"+cilium, "cilium")
	m.apply(pack(t, "1.34.4", withPlugins("1.7.1")))
	m.wantFile("/var/usrlocal/bin/rke2", "rke2 1.34.4")
	m.wantFile("/var"+cilium, "cilium")
	m.wantFile(outside+"/rke2/agent/images/.cache.json", "")
	m.wantGone("/var/opt/cni/1.6.2")
	if left := ocitest.Must(os.ReadDir(outside)); len(left) > 0 || len(m.status().Drift) > 0 {
		t.Errorf("outside the root: %v; drift: %v", left, m.status().Drift)
	}
}

func TestATokenThatWasSavedWithAByteOrderMarkIsTheSameToken(t *testing.T) {
	t.Parallel()
	m, b := newMachine(t), pack(t, "1.34.3")
	m.Token = []byte("hunter2")
	m.apply(b)
	if err := os.WriteFile(string(m.Node)+rke2.TokenFile, []byte("\ufeffhunter2\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if m.apply(b).Restart {
		t.Error("RKE2 is restarted for the same token")
	}
}

func TestTheTokenIsInOneFileAlone(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a whole node several times")
	}
	t.Parallel()
	m, b := newMachine(t), pack(t, "1.34.3")
	m.Token = []byte(" hunter2\r\n")
	plan := m.apply(b)
	m.Token = nil
	m.apply(pack(t, "1.34.4"))
	m.wantFile(rke2.TokenFile, "hunter2\n")
	for line := range strings.Lines(m.List("")) {
		if name, _, _ := strings.Cut(line, " "); strings.Contains(m.Read(name), "hunter2") && line != rke2.TokenFile+" 0600\n" {
			t.Errorf("the token is in %s", line)
		}
	}
	m.Token = []byte("hunter3")
	expect.Error(t, rollingBack(m), failure.Input, "the token", "--reconfigure")
	m.Reconfigure = true
	if !m.do(Rollback).Restart {
		t.Error("no restart for a new token")
	}
	if said := string(ocitest.Must(json.Marshal(plan))) + fmt.Sprint(m.warnings); strings.Contains(said, "hunter") {
		t.Error(said)
	}
	m.Token = []byte(" \n")
	m.refuses(b, failure.Input, "token alone")
}

func TestTwoRunsCannotInterleave(t *testing.T) {
	t.Parallel()
	m, b := newMachine(t), pack(t, "1.34.3")
	var second error
	m.before(func(step string) error {
		if step == "rename "+binary {
			_, second = m.try(b)
		}
		return nil
	})
	m.apply(b)
	expect.Error(t, second, failure.Input, "another bundler")
}

func TestApplyStreamsFromReadOnlyMedia(t *testing.T) {
	if testing.Short() {
		t.Skip("applies a 32 MiB payload")
	}
	const size = 32 << 20
	m, b := newMachine(t), pack(t, "1.34.3", func(d *draft) {
		zeros := ocitest.Must(os.Open("/dev/zero"))
		defer zeros.Close()
		d.add(layout.ImageArchive("big.tar", ocitest.Must(d.blobs.Put(io.LimitReader(zeros, size)))))
	})
	m.Host.Syscalls = nil
	media := machineAt(t, b.Dir)
	chmod := func(mode fs.FileMode) {
		m.must(filepath.WalkDir(b.Dir, func(name string, _ fs.DirEntry, _ error) error { return os.Chmod(name, mode) }))
	}
	chmod(0o555)
	defer chmod(0o755)
	t.Setenv("TMPDIR", "/dev/null/none")
	tree := media.tree(true)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	m.apply(b)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > size/4 {
		t.Errorf("allocated %d bytes for a payload of %d", used, size)
	}
	media.wantTree(tree, true)
}

func TestVersionOneOfTheStateOpens(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	sample := string(ocitest.Must(os.ReadFile("../../../testdata/v1/node/state.json")))
	m.write(stateFile, sample)
	if s := m.status(); s.Generation != 2 || s.RKE2.String() != "v1.35.1+rke2r1" || s.Snapshot == "" || s.Previous.Generation != 1 || s.Interrupted.Generation != 3 {
		t.Errorf("got %+v", s)
	}
	m.apply(pack(t, "1.35.3"))
	if s := m.status(); s.Generation != 4 || s.Previous.Generation != 2 || s.Snapshot == "" {
		t.Errorf("got %+v", s)
	}
	m.write(stateFile, strings.Replace(sample, `"version": 1`, `"version": 3`, 1))
	m.refuses(pack(t, "1.35.3"), failure.Input, "newer")
	m.write(stateFile, sample[:100])
	m.refuses(pack(t, "1.35.3"), failure.Verification, "damaged")
}
