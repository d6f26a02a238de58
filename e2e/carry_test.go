//go:build e2e

package e2e

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
)

func (w *workspace) size(name string) int64 { return ocitest.Must(os.Stat(w.path(name))).Size() }

func (w *workspace) shell(script string) string {
	w.t.Helper()
	cmd := exec.CommandContext(w.t.Context(), need(w.t, "bash"), "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = w.dir, w.command().Env
	cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(w.program)+":"+os.Getenv("PATH"))
	return output(w.t, cmd)
}

func TestOtherProgramsReadAnExportAndItsParts(t *testing.T) {
	need(t, "oras")
	w := newWorkspace(t)
	w.run(w.buildArgs(profileHead)...)
	digest, registry := w.digest("out"), startRegistry(t)
	w.shell(`
		bundler export out -o edge.tar
		(umask 077; TZ=Asia/Tokyo GOMAXPROCS=1 bundler export out -o - | cmp - edge.tar)
		bundler export out -o usb/edge.tar --split 100K
		(cd usb && sha256sum --check --strict edge.tar)
		cat usb/edge.tar.* | cmp - edge.tar
		cat usb/edge.tar.* | bundler import - piped --key edge.pub
		bundler import <(bundler export out -o /dev/stdout) substituted --key edge.pub
		mkdir unpacked && tar -C unpacked -xf edge.tar
		tar -C out/oci -cf by-tar.tar .
		oras cp -r --from-oci-layout edge.tar:latest --to-plain-http ` + registry + `/edge:v1
		if bundler export out -o /dev/full; then exit 1; fi`)
	for _, copied := range []string{"piped", "substituted", "unpacked", "by-tar.tar", registry + "/edge:v1"} {
		if said := w.run("verify", copied, "--key", "edge.pub"); !strings.Contains(said, digest) {
			t.Errorf("%s is not %s:\n%s", copied, digest, said)
		}
	}
	if err := cosignVerify(t, w.path("edge.pub"), registry+"/edge:v1"); err != nil {
		t.Error(err)
	}
}

func TestASmallStickKeepsItsExportAndIsReadWhileReadOnly(t *testing.T) {
	w := newWorkspace(t)
	w.run(w.buildArgs(profileHead)...)
	w.run("export", "out", "-o", "edge.tar")
	stick := w.smallDisk("stick", w.size("edge.tar")*3/2)

	w.run("export", "out", "-o", "stick/edge.tar", "--split", "128K")
	before := w.shell("cd stick && ls -A && sha256sum *")
	w.exits(1, []string{"export", "out", "-o", "stick/edge.tar", "--split", "200K"}, "no space is left", "is kept")
	w.exits(1, []string{"export", "out", "-o", "stick/edge.tar"}, "no space is left")
	if err := syscall.Mount("", stick, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""); err != nil {
		t.Fatal(err)
	}
	w.rejects([]string{"export", "out", "-o", "stick/edge.tar"}, "read-only")
	w.shell(`export TMPDIR=$PWD/stick
		bundler verify stick/edge.tar --key edge.pub
		bundler import stick/edge.tar site --key edge.pub
		bundler apply stick/edge.tar --key edge.pub --root node --arch amd64`)
	if after := w.shell("cd stick && ls -A && sha256sum *"); after != before {
		t.Errorf("the stick had\n%s\nand has\n%s", before, after)
	}
}

func TestAKilledExportLeavesThePreviousOneAndNoLitterForLong(t *testing.T) {
	w := newWorkspace(t)
	w.run(w.buildArgs(profileHead)...)
	w.run("export", "out", "-o", "usb/edge.tar", "--split", "128K")
	old, listed := w.digest("out"), w.shell("ls -A usb")
	w.write("ballast", strings.Repeat("0123456789abcdef", 4<<20))
	w.run(append(w.buildArgs(profileHead+"files: [{path: /opt/ballast, from: ballast}]\n"), "-o", "next")...)

	export := w.command("export", "next", "-o", "usb/edge.tar", "--split", "64K")
	if err := export.Start(); err != nil {
		t.Fatal(err)
	}
	for written := []string(nil); len(written) == 0 && w.shell("ls usb") == listed; {
		written, _ = filepath.Glob(w.path("usb/.bundler-tmp-*/edge.tar.0*"))
	}
	if _ = export.Process.Kill(); export.Wait() == nil {
		t.Fatal("the export ended before it could be killed")
	}
	if said := w.run("verify", "usb/edge.tar", "--key", "edge.pub"); !strings.Contains(said, old) {
		t.Errorf("the previous export is gone:\n%s", said)
	}
	w.run("export", "out", "-o", "usb/edge.tar", "--split", "128K")
	if now := w.shell("ls -A usb"); now != listed {
		t.Errorf("the next export left\n%s", now)
	}
}

func TestADeltaIsPushedOnlyOntoItsBase(t *testing.T) {
	w, registry := newWorkspace(t), startRegistry(t)
	w.run(append(w.buildArgs(profileHead), "-o", "old", "--push", registry+"/edge:v1")...)
	w.run(append(w.buildArgs(profileHead+"files: [{path: /etc/motd, content: new}]\n"), "-o", "new")...)
	w.run("export", "new", "-o", "delta.tar", "--since", "old")
	w.rejects([]string{"push", "delta.tar", registry + "/other:v2"}, "needs "+w.digest("old"))
	w.run("push", "delta.tar", registry+"/edge:v2")
	if said := w.run("verify", registry+"/edge:v2", "--key", "edge.pub"); !strings.Contains(said, w.digest("new")) {
		t.Errorf("the registry has\n%s", said)
	}
}

// Each step is exported against the old bundle and against its lock alone, and joined at a site and on two nodes.
func TestADeltaHoldsLittleMoreThanWhatChanged(t *testing.T) {
	const app, repo, layer = "reg.test/app:v1", "https://charts.example.com", 4 << 20
	w, registry := newWorkspace(t), images.Start(t)
	registry.Generate(images.Spec{})
	chart := upstream.AppChart("app", "1.0.0", app)
	ballast := make([]byte, 300<<10)
	ocitest.Must(rand.NewChaCha8([32]byte{}).Read(ballast))
	chart["ballast"] = hex.EncodeToString(ballast)
	if err := w.upstream.Chart(repo, chart); err != nil {
		t.Fatal(err)
	}
	build := func(name, top string, replicas int) {
		registry.Publish(app, images.Spec{Layers: []string{"os", "runtime", top}, LayerSize: layer})
		profile := profileHead + fmt.Sprintf("addons: [{name: app, repo: %q, chart: app, version: 1.0.0, values: {replicas: %d}}]\n", repo, replicas)
		network := []string{"--mirror", w.upstream.Mirror(), "--registry-mirror", registry.Mirror(), "--cache-dir", t.TempDir()}
		args := w.buildArgs(profile)
		w.run(slices.Concat([]string{"lock", "edge.yaml", "--update", "images"}, network)...)
		w.run(slices.Concat(args, network[2:], []string{"-o", name})...)
		w.shell(fmt.Sprintf("cp edge.lock %[1]s.lock && bundler export %[1]s -o %[1]s.tar", name))
	}
	apply := func(from, to string) {
		w.run("import", from, to+"/site", "--key", "edge.pub")
		for _, role := range []string{"server", "agent"} {
			w.run("apply", from, "--key", "edge.pub", "--root", to+"/"+role, "--role", role, "--arch", "amd64", "--token-file", "token")
		}
	}
	w.write("token", "a-token-for-tests\n")
	build("v1", "first", 1)
	apply("v1.tar", "by-bundle")
	apply("v1.tar", "by-lock")
	for _, step := range []struct {
		old, next, top string
		replicas       int
		least, most    int64
	}{{"v1", "v2", "second", 1, layer, layer * 11 / 10}, {"v2", "v3", "second", 2, 0, 100 << 10}} {
		build(step.next, step.top, step.replicas)
		for place, since := range map[string]string{"by-bundle": step.old, "by-lock": step.old + ".lock"} {
			w.run("export", step.next, "-o", "delta.tar", "--since", since)
			size := w.size("delta.tar")
			t.Logf("%s since %s: %d bytes of %d", step.next, since, size, w.size(step.next+".tar"))
			if size < step.least || size > step.most {
				t.Errorf("want %d to %d bytes", step.least, step.most)
			}
			apply("delta.tar", place)
			if joined := w.run("export", place+"/site", "-o", "-"); !bytes.Equal([]byte(joined), ocitest.Must(os.ReadFile(w.path(step.next+".tar")))) {
				t.Errorf("%s: the site does not have the full bundle", place)
			}
			for _, role := range []string{"server", "agent"} {
				if status := w.run("status", "--root", place+"/"+role, "--json"); !strings.Contains(status, `"drift": []`) || !strings.Contains(status[:200], w.digest(step.next)) {
					t.Errorf("%s: the %s has %s", place, role, status)
				}
			}
		}
	}
}
