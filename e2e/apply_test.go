//go:build e2e

package e2e

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const nextTag = "v1.34.4+rke2r1"

// operator runs the built bundler-node in a workspace that has released nextTag too.
type operator struct {
	*workspace
	nodeProgram string
}

func newOperator(t *testing.T) operator {
	t.Helper()
	o := operator{newWorkspace(t), filepath.Join(programDir, "bundler-node")}
	build := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-o", o.nodeProgram, "../cmd/bundler-node")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output(t, build)
	if err := o.upstream.Release(upstream.Release{Tag: nextTag, Payload: 4 << 20}); err != nil {
		t.Fatal(err)
	}
	return o
}

// buildAs builds a profile, with tag in place of rke2Tag, into the directory name.
func (o operator) buildAs(name, tag, profile string) {
	o.t.Helper()
	o.run(o.buildArgs(strings.Replace(profile, rke2Tag, tag, 1))...)
	if err := errors.Join(os.Rename(o.path("out/oci"), o.path(name)), os.RemoveAll(o.path("out"))); err != nil {
		o.t.Fatal(err)
	}
}

func (o operator) on(root string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(o.t.Context(), o.nodeProgram, append(args, "--root", root)...)
	cmd.Dir = o.dir
	cmd.Env = []string{"HOME=" + o.path("home"), "PATH=" + os.Getenv("PATH")}
	return cmd
}

func (o operator) apply(root, name string) *exec.Cmd {
	return o.on(root, "apply", name, "--key", "edge.pub", "--arch", "amd64")
}

func (o operator) wantActive(t *testing.T, root, name string) {
	t.Helper()
	var status generation.Status
	said := output(t, o.on(root, "status", "--json"))
	if err := json.Unmarshal([]byte(said), &status); err != nil {
		t.Fatal(err)
	}
	if string(status.Digest) != o.digest(name) || len(status.Drift) > 0 || status.Interrupted != nil || status.Staged != nil {
		t.Fatalf("want the bundle %s active and nothing amiss, but the status is\n%s", name, said)
	}
}

func TestApplyUpgradesAndRollsBackThroughDNF(t *testing.T) {
	need(t, "dnf")
	if os.Geteuid() != 0 {
		t.Skip("dnf installs only as root")
	}
	o, root := newOperator(t), t.TempDir()
	o.write("vendor.asc", string(ocitest.Must(o.upstream.Packages(upstream.Packages{Tags: []string{rke2Tag, nextTag}}))))
	o.buildAs("old", rke2Tag, rpmProfile)
	o.buildAs("new", nextTag, rpmProfile)
	// Debian's rpm keeps its database under HOME, inside the root.
	program := func(name string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), need(t, name), args...)
		cmd.Env = append(os.Environ(), "HOME="+o.path("home"), "LC_ALL=C")
		return cmd
	}
	has := func(name, version string) {
		t.Helper()
		o.wantActive(t, root, name)
		got := strings.Fields(output(t, program("rpm", "--root", root, "-qa", "rke2-server", "rke2-agent", "rke2-common")))
		want := []string{"rke2-common-" + version + "-0.el9.x86_64", "rke2-server-" + version + "-0.el9.x86_64"}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("with the bundle %s, rpm lists %v, want %v", name, got, want)
		}
		output(t, program("rpm", "--root", root, "--verify", "--all", "--nouser", "--nogroup"))
	}

	output(t, o.apply(root, "old"))
	has("old", "1.34.3~rke2r1")
	if said := output(t, o.apply(root, "old")); !strings.HasPrefix(said, "unchanged") {
		t.Errorf("a second apply says\n%s", said)
	}
	output(t, o.apply(root, "new"))
	has("new", "1.34.4~rke2r1")
	output(t, o.on(root, "rollback"))
	has("old", "1.34.3~rke2r1")

	output(t, program("rpm", "--root", root, "--erase", "rke2-server"))
	if said := output(t, o.on(root, "status")); !strings.Contains(said, "rke2-server is not installed") {
		t.Errorf("status overlooks a removed package:\n%s", said)
	}
	output(t, o.apply(root, "old"))
	has("old", "1.34.3~rke2r1")

	t.Run("the lock hides an upgrade from dnf", func(t *testing.T) {
		o.run("extract", "new", "newer")
		settings, unpacked := "[main]\nreposdir=/none\npluginconfpath="+o.dir+"\n", os.Getenv("BUNDLER_TEST_DNF_PLUGINS")
		if unpacked != "" {
			settings += "pluginpath=" + filepath.Join(unpacked, "dnf-plugins") + "\n"
		}
		o.write("dnf.conf", settings)
		o.write("versionlock.conf", "[main]\nenabled=1\nlocklist="+filepath.Join(root, "etc/dnf/plugins/versionlock.list")+"\n")
		dnf := func(args ...string) *exec.Cmd {
			cmd := program("dnf", append([]string{
				"--config", o.path("dnf.conf"), "--installroot", root, "--releasever=9", "--disableplugin=*",
				"--repofrompath=newer," + filepath.Join(o.path("newer"), bundle.RepoDir), "--repo=newer",
			}, args...)...)
			cmd.Env = append(cmd.Environ(), "PYTHONPATH="+unpacked)
			return cmd
		}
		offered := func(args ...string) bool {
			const updatesAvailable = 100
			cmd := dnf(append(args, "check-update")...)
			said, err := cmd.CombinedOutput()
			if err != nil && cmd.ProcessState.ExitCode() != updatesAvailable {
				t.Fatalf("%s: %v\n%s", cmd, err, said)
			}
			return strings.Contains(string(said), "1.34.4~rke2r1")
		}
		if !offered() {
			t.Fatal("dnf offers no upgrade even without the lock")
		}
		if err := dnf("--enableplugin=versionlock", "versionlock", "list").Run(); err != nil {
			lacking(t, "dnf has no versionlock plugin: "+err.Error())
		}
		if offered("--enableplugin=versionlock") {
			t.Error("dnf offers the upgrade despite the lock")
		}
	})
}

// killedAt kills cmd once it prints a line with text, and reports whether it was still running.
func killedAt(t *testing.T, cmd *exec.Cmd, text string) bool {
	t.Helper()
	lines := bufio.NewScanner(ocitest.Must(cmd.StderrPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var said []string
	for lines.Scan() {
		if said = append(said, lines.Text()); strings.Contains(lines.Text(), text) {
			if err := cmd.Process.Kill(); err != nil {
				t.Fatal(err)
			}
			return cmd.Wait() != nil && !cmd.ProcessState.Exited()
		}
	}
	t.Fatalf("%s ended (%v) without saying %q:\n%s", cmd, cmd.Wait(), text, strings.Join(said, "\n"))
	return false
}

// fingerprints gives the mode and the content or target of each path under dir.
func fingerprints(t *testing.T, dir string) map[string]string {
	t.Helper()
	found, tree := map[string]string{}, os.DirFS(dir)
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		found[name] = ocitest.Must(entry.Info()).Mode().String()
		if entry.Type() == fs.ModeSymlink {
			found[name] += " " + ocitest.Must(fs.ReadLink(tree, name))
		} else if !entry.IsDir() {
			found[name] += fmt.Sprintf(" %x", sha256.Sum256(ocitest.Must(fs.ReadFile(tree, name))))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// finish applies media, which must lead to the bundle "new", and returns the fingerprints of the node.
func (o operator) finish(t *testing.T, root, media string) map[string]string {
	t.Helper()
	output(t, o.apply(root, media))
	o.wantActive(t, root, "new")
	tree := fingerprints(t, root)
	// It holds the time of the run.
	delete(tree, "var/lib/bundler/state/state.json")
	return tree
}

func wantSameTree(t *testing.T, got, want map[string]string) {
	t.Helper()
	either := maps.Clone(want)
	maps.Copy(either, got)
	for name := range either {
		if got[name] != want[name] {
			t.Errorf("%s is %q, but %q after an uninterrupted run", name, got[name], want[name])
		}
	}
}

func TestARerunFinishesAKilledApply(t *testing.T) {
	o := newOperator(t)
	for _, version := range []string{"1.6.2", "1.7.1"} {
		if err := o.upstream.CNIPlugins(version, rke2.AMD64, nil); err != nil {
			t.Fatal(err)
		}
	}
	o.buildAs("old", rke2Tag, profileHead+"cniPlugins: {version: 1.6.2}\n")
	o.buildAs("new", nextTag, profileHead+"cniPlugins: {version: 1.7.1}\n")
	media := fingerprints(t, o.path("new"))

	for _, start := range []string{"install", "upgrade"} {
		prepared := func(t *testing.T) string {
			root := t.TempDir()
			if start == "upgrade" {
				output(t, o.apply(root, "old"))
				if err := os.WriteFile(filepath.Join(root, "opt/cni/bin/cilium-cni"), []byte("theirs"), 0o755); err != nil {
					t.Fatal(err)
				}
			}
			return root
		}
		want := o.finish(t, prepared(t), "new")
		for _, line := range []string{"Verifying", "Staged generation", "Switching to generation"} {
			t.Run(start+" at "+line, func(t *testing.T) {
				root := prepared(t)
				for tries := 1; !killedAt(t, o.apply(root, "new"), line); tries++ {
					if root = prepared(t); tries == 10 {
						t.Skip("apply always ended before the signal came")
					}
				}
				wantSameTree(t, o.finish(t, root, "new"), want)
			})
		}
	}
	if !maps.Equal(media, fingerprints(t, o.path("new"))) {
		t.Error("apply changed the bundle")
	}
}

func TestAKilledPatchLeavesTheNodeAsItWas(t *testing.T) {
	o := newOperator(t)
	// The program is large, so that the signal arrives while it is being rebuilt.
	program := make([]byte, 32<<20)
	ocitest.Must(rand.NewChaCha8([32]byte{}).Read(program))
	for name, tag := range map[string]string{"old": "v1.34.5+rke2r1", "new": "v1.34.6+rke2r1"} {
		check(t, o.upstream.Release(upstream.Release{Tag: tag, Program: slices.Concat(program, []byte(tag))}))
		o.buildAs(name, tag, profileHead)
	}
	o.run("export", "new", "--since", "old", "--patch", "--scratch-dir", ".", "-o", "patch.tar")
	killed, uninterrupted := t.TempDir(), t.TempDir()
	output(t, o.apply(killed, "old"))
	output(t, o.apply(uninterrupted, "old"))

	if !killedAt(t, o.apply(killed, "patch.tar"), "Rebuilding what the patch changes") {
		t.Fatal("apply ended before the signal came")
	}
	o.wantActive(t, killed, "old")
	wantSameTree(t, o.finish(t, killed, "patch.tar"), o.finish(t, uninterrupted, "patch.tar"))
}

func TestNodeCommandsExplainMistakes(t *testing.T) {
	o, root := newOperator(t), t.TempDir()
	o.buildAs("good", nextTag, profileHead)
	if err := os.CopyFS(o.path("damaged"), os.DirFS(o.path("good"))); err != nil {
		t.Fatal(err)
	}
	for _, blob := range ocitest.Must(filepath.Glob(o.path("damaged/blobs/sha256/*"))) {
		if size := ocitest.Must(os.Stat(blob)).Size(); size > 1<<20 {
			if err := os.Truncate(blob, size-1); err != nil {
				t.Fatal(err)
			}
		}
	}
	for _, c := range []struct {
		cmd  *exec.Cmd
		exit int
		says string
	}{
		{o.on(filepath.Join(root, "typo"), "status"), 2, "does not exist"},
		{o.apply(root, "damaged"), 3, "apply a good copy"},
		{o.on(root, "apply", "good", "--key", "edge.pub", "--arch", "amd64", "--role", "agent", "--dry-run"), 2, "has no token"},
		{o.on(root, "apply", "good", "--key", "edge.pub", "--arch", "amd64", "--role", "agent", "--dry-run", "--stage"), 0, "no server to join"},
	} {
		if said, err := c.cmd.CombinedOutput(); c.cmd.ProcessState.ExitCode() != c.exit || !strings.Contains(string(said), c.says) {
			t.Errorf("%s: %v, want exit status %d and %q\n%s", c.cmd, err, c.exit, c.says, said)
		}
	}
	if left := ocitest.Must(os.ReadDir(root)); len(left) > 0 {
		t.Errorf("the root now holds %v", left)
	}
}
