//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestHostInstallsWithRealPackageManagers(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can install packages, even under another root")
	}
	tools := newRPMTools(t)
	vendor, foreign := tools.newKey("Vendor", "rsa2048"), tools.newKey("Foreign", "rsa2048")
	const older, newer, forged = "1.33.1~rke2r1", "1.34.3~rke2r1", "1.35.0~rke2r1"
	repositories := map[string]string{}
	for version, key := range map[string]gpgKey{older: vendor, newer: vendor, forged: foreign} {
		var packages [][]byte
		for name, requires := range map[string][]string{"rke2-common": nil, "rke2-server": {"rke2-common = " + version}, "rke2-agent": {"rke2-common = " + version}} {
			packages = append(packages, tools.sign(tools.build(rpmrepo.Spec{
				Name: name, Version: version, Requires: requires, Files: []rpmrepo.File{{Path: "/usr/share/" + name, Body: []byte(version)}},
			}), key))
		}
		repositories[version] = tools.repository(packages, nil)
	}

	for _, manager := range []struct {
		program                                        string
		os                                             rke2.OS
		otherRepo, bundledLocks, locks, lock, refusing string
	}{
		{"dnf", rke2.EL9, "etc/yum.repos.d/other.repo", "versionlock.list", "etc/dnf/plugins/versionlock.list", "%s-0:%s-1.*\n", "GPG check FAILED"},
		{
			"zypper", rke2.SLEMicro, "etc/zypp/repos.d/other.repo", "zypp.locks", "etc/zypp/locks",
			"type: package\nmatch_type: exact\nsolvable_name: %s\nversion: != %s-1\n\n", "Signature verification failed",
		},
	} {
		t.Run(manager.program, func(t *testing.T) {
			need(t, manager.program)
			t.Setenv("LC_ALL", "C")
			// Debian's rpm keeps this machine's database under HOME.
			t.Setenv("HOME", t.TempDir())
			other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				t.Errorf("another repository was asked for %s", r.URL)
				http.NotFound(w, r)
			}))
			defer other.Close()
			root := filepath.Join(t.TempDir(), "a node")
			tools.write(root, manager.otherRepo, []byte("[other]\nname=other\nenabled=1\nautorefresh=1\nbaseurl="+other.URL+"\n"))
			tools.write(root, "etc/zypp/services.d/other.service", []byte("[service]\nenabled=1\nautorefresh=1\ntype=ris\nurl="+other.URL+"\n"))
			tools.write(root, "keys.asc", vendor.Public)
			theirs := fmt.Sprintf(manager.lock, "kernel", "5.14")
			tools.write(root, manager.locks, []byte(theirs))

			node := ocitest.Must(host.Open(root))
			runs := 0
			node.Run = func(ctx context.Context, command host.Command) ([]byte, error) {
				if command.Program == manager.program {
					runs++
				}
				return host.Exec(ctx, command)
			}
			install := func(version, role string, remove ...string) error {
				repo := filepath.Join(root, "repo")
				if err := os.RemoveAll(repo); err != nil {
					return err
				}
				if err := os.CopyFS(repo, os.DirFS(repositories[version])); err != nil {
					return err
				}
				tools.write(repo, "locks/"+manager.bundledLocks, fmt.Appendf(nil, manager.lock+manager.lock, "rke2-common", version, role, version))
				return node.InstallPackages(t.Context(), host.Packages{
					OS: manager.os, RepoDir: "/repo", Keys: "/keys.asc", Remove: remove,
					Install: []bundle.Package{{Name: role, Version: version + "-1", Arch: "noarch"}},
				})
			}
			has := func(step, version, role string) {
				t.Helper()
				files := ocitest.Must(filepath.Glob(filepath.Join(root, "usr/share/rke2-*")))
				if len(files) != 2 || !slices.Contains(files, filepath.Join(root, "usr/share", role)) {
					t.Fatalf("%s: installed %v, want rke2-common and %s", step, files, role)
				}
				for _, file := range files {
					if got := string(tools.read(file)); got != version {
						t.Errorf("%s: %s is at %s, want %s", step, file, got, version)
					}
				}
				want := theirs + fmt.Sprintf(manager.lock+manager.lock, "rke2-common", version, role, version)
				if got := string(tools.read(filepath.Join(root, manager.locks))); got != want {
					t.Errorf("%s: the locks are\n%s\nwant\n%s", step, got, want)
				}
			}

			for _, step := range []struct {
				name, version, role string
				remove              []string
				runs                int
			}{
				{"install", older, "rke2-server", []string{"rke2-agent"}, 1},
				{"again", older, "rke2-server", nil, 0},
				{"upgrade", newer, "rke2-server", nil, 1},
				{"downgrade", older, "rke2-server", nil, 1},
				{"change of role", newer, "rke2-agent", []string{"rke2-server"}, 1},
			} {
				runs = 0
				if err := install(step.version, step.role, step.remove...); err != nil {
					t.Fatalf("%s: %v", step.name, err)
				}
				if runs != step.runs {
					t.Errorf("%s: %s ran %d times, want %d", step.name, manager.program, runs, step.runs)
				}
				has(step.name, step.version, step.role)
			}
			if err := install(forged, "rke2-agent"); err == nil || !strings.Contains(err.Error(), manager.refusing) {
				t.Errorf("a package under a foreign key: got %v, want %q", err, manager.refusing)
			}
			has("foreign key", newer, "rke2-agent")
			if own := run(t, "rpm", "--query", "--all"); strings.Contains(own, "rke2-") || strings.Contains(own, strings.ToLower(vendor.Signer[32:])) {
				t.Errorf("this machine's own database gained\n%s", own)
			}
		})
	}
}
