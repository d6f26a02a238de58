//go:build e2e

package e2e

import (
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/profile"
)

// develop runs a script in dir with the user's Go settings and caches, but none of git's or an outer make's.
func develop(t *testing.T, dir, script string) string {
	t.Helper()
	need(t, "git")
	need(t, "make")
	cmd := exec.CommandContext(t.Context(), need(t, "bash"), "-euo", "pipefail", "-c", script)
	cmd.Dir = dir
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "GIT_") }),
		"MAKEFLAGS=", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.com")
	return strings.TrimSpace(output(t, cmd))
}

// commitCopy makes dir/origin a repository whose one commit has the files of this checkout, committed or not.
func commitCopy(t *testing.T, dir string) {
	t.Helper()
	copyArgs := []string{"-R"}
	for _, entry := range ocitest.Must(os.ReadDir("..")) {
		if !slices.Contains([]string{".git", ".tools", "bin", "dist"}, entry.Name()) {
			copyArgs = append(copyArgs, filepath.Join("..", entry.Name()))
		}
	}
	develop(t, dir, "git init -q origin")
	run(t, "cp", append(copyArgs, filepath.Join(dir, "origin"))...)
	develop(t, dir, "cd origin && git add -A && git commit -qm first")
}

func TestTheVersionTellsWhereTheSourcesCameFrom(t *testing.T) {
	dir := t.TempDir()
	commitCopy(t, dir)
	const archived = "rm -rf ../copy && mkdir ../copy && git archive HEAD scripts | tar -C ../copy -x && cd ../copy"
	for _, step := range []struct{ do, want string }{
		{"true", "devel-COMMIT"},
		{archived, "devel-COMMIT"},
		{"git tag v1.2.3", "v1.2.3"},
		{archived, "v1.2.3"},
		{"echo >>README.md", "v1.2.3-dirty"},
		{"git commit -qam second && git tag nightly", "v1.2.3-1-gCOMMIT"},
		{archived, "v1.2.3-1-gCOMMIT"},
		{"git tag 'v2/rc;1'", "v2-rc-1"},
		{"mkdir vendored && cp -R scripts vendored && cd vendored", "devel"},
	} {
		got := develop(t, dir, "cd origin\n"+step.do+"\nscripts/version.sh")
		if want := strings.Replace(step.want, "COMMIT", develop(t, dir, "git -C origin rev-parse HEAD")[:12], 1); got != want {
			t.Errorf("after %s, the version is %s, want %s", step.do, got, want)
		}
	}
}

func TestAReleaseAndAnInstallBuildADiskWithoutTheSources(t *testing.T) {
	base := os.Getenv("BUNDLER_TEST_BASE")
	if base == "" {
		lacking(t, "BUNDLER_TEST_BASE must name a root filesystem tar, such as the one from make base")
	}
	sources, machine := t.TempDir(), t.TempDir()
	commitCopy(t, sources)
	commit := develop(t, sources, fmt.Sprintf(`
		git -C origin tag v1.2.3
		make -C origin dist PLATFORMS=%s/%s DIST=%[3]q/download >&2
		git -C origin commit -q --allow-empty -m second
		git clone -q origin clone
		GOBIN=%[3]q/installed make -C clone install >&2
		git -C clone rev-parse HEAD
		rm -rf origin clone`, runtime.GOOS, runtime.GOARCH, machine))

	top := fmt.Sprintf("bundler-v1.2.3-%s-%s", runtime.GOOS, runtime.GOARCH)
	develop(t, machine, fmt.Sprintf(`
		(cd download && sha256sum --check --strict SHA256SUMS)
		tar -xzf download/%s.tar.gz
		mkdir linked && ln -s ../%[1]s/bundler linked
		cd %[1]s
		mkdir -p dist/base && ln -s %q dist/base/debian-amd64.tar
		test -x scripts/base.sh
		test -s docs/guides/getting-started.md
		test -s licenses/github.com/spf13/cobra/LICENSE.txt
		grep -q '^#compdef bundler' completions/_bundler
		grep -q '^complete -c bundler' completions/bundler.fish
		source completions/bundler.bash
		complete -p bundler`, top, base))

	for name, c := range map[string]struct{ program, dir, version string }{
		"release": {"linked/bundler", top, "v1.2.3"},
		"install": {"installed/bundler", "installed", "v1.2.3-1-g" + commit[:12]},
	} {
		t.Run(name, func(t *testing.T) {
			w := &workspace{t, t.TempDir(), filepath.Join(machine, c.program), upstream.Start(t)}
			node := filepath.Join(machine, c.dir, "bundler-node-linux-")
			for program, said := range map[string]string{"bundler": w.run("version"), "bundler-node": run(t, node+runtime.GOARCH, "version")} {
				if !strings.HasPrefix(said, program+" "+c.version+" go") {
					t.Errorf("%s is not %s: %s", program, c.version, said)
				}
			}
			for arch, want := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
				file := ocitest.Must(elf.Open(node + arch))
				defer file.Close()
				if path := ocitest.Must(buildinfo.ReadFile(node + arch)).Path; file.Machine != want || filepath.Base(path) != "bundler-node" {
					t.Errorf("the node program for %s is %s for %s", arch, path, file.Machine)
				}
				// Every disk holds it in its initrd, and every rollout in its image.
				if size := ocitest.Must(os.Stat(node + arch)).Size(); size >= 20e6 {
					t.Errorf("the node program for %s has %d bytes, and must stay under 20 MB", arch, size)
				}
			}

			w.write("edge.yaml", fmt.Sprintf("extends: %q\n", filepath.Join(machine, top, "profiles/disk.yaml")))
			prof, _, err := profile.Load(w.path("edge.yaml"))
			check(t, err)
			check(t, w.upstream.Satisfy(prof, 1<<10))
			w.run("keygen", "--output-key-prefix", "edge")
			w.run("build", "edge.yaml", "-o", "out", "--format", "qcow2", "--key", "edge.key", "--mirror", w.upstream.Mirror())
			w.run("verify", "out/oci", "--key", "edge.pub")
			w.run("verify", "out/disk-amd64.qcow2", "--key", "edge.pub")
		})
	}
}
