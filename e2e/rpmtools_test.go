//go:build e2e

package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
)

// rpmTools runs the real gpg, rpmbuild, rpmsign, createrepo_c and rpmkeys in a home of their own.
type rpmTools struct {
	t    testing.TB
	home string
}

// gpgKey is a key that the tools can sign with.
type gpgKey struct {
	// Fingerprint is the primary key's; Signer is that of the key or subkey that signs.
	Fingerprint, Signer string
	// Public is the armoured public key.
	Public []byte
}

func newRPMTools(t testing.TB) *rpmTools {
	t.Helper()
	gpgconf := need(t, "gpgconf")
	// The agent's socket needs a shorter path than t.TempDir gives.
	home, err := os.MkdirTemp("", "rpm") //nolint:usetesting // see above
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stop := exec.Command(gpgconf, "--homedir", home, "--kill", "all")
		if err := errors.Join(stop.Run(), os.RemoveAll(home)); err != nil {
			t.Error(err)
		}
	})
	return &rpmTools{t, home}
}

func (r *rpmTools) command(program string, args ...string) *exec.Cmd {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), need(r.t, program), args...)
	cmd.Env = append(os.Environ(), "HOME="+r.home, "GNUPGHOME="+r.home, "LC_ALL=C")
	return cmd
}

func (r *rpmTools) run(program string, args ...string) string {
	r.t.Helper()
	return output(r.t, r.command(program, args...))
}

func (r *rpmTools) gpg(args ...string) string {
	r.t.Helper()
	return r.run("gpg", append([]string{"--batch", "--yes", "--pinentry-mode", "loopback", "--passphrase", ""}, args...)...)
}

// write puts data at name under dir, and returns its path.
func (r *rpmTools) write(dir, name string, data []byte) string {
	r.t.Helper()
	file := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, data, 0o644)); err != nil {
		r.t.Fatal(err)
	}
	return file
}

func (r *rpmTools) read(file string) []byte {
	r.t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		r.t.Fatal(err)
	}
	return data
}

// newKey makes a key whose primary signs. The algorithm is gpg's: rsa2048 or ed25519, say.
func (r *rpmTools) newKey(name, algorithm string) gpgKey {
	r.t.Helper()
	fingerprint := r.generate("--quick-generate-key", name, algorithm, "sign", "never")
	return gpgKey{fingerprint, fingerprint, r.export(fingerprint)}
}

// newSubkey adds a subkey to key, and returns the key as one that signs with it.
func (r *rpmTools) newSubkey(key gpgKey, algorithm string) gpgKey {
	r.t.Helper()
	subkey := r.generate("--quick-add-key", key.Fingerprint, algorithm, "sign", "never")
	return gpgKey{key.Fingerprint, subkey, r.export(key.Fingerprint)}
}

func (r *rpmTools) generate(args ...string) string {
	r.t.Helper()
	status := r.gpg(append([]string{"--status-fd", "1"}, args...)...)
	_, created, ok := strings.Cut(status, "KEY_CREATED ")
	if !ok {
		r.t.Fatalf("gpg made no key:\n%s", status)
	}
	return strings.Fields(created)[1]
}

func (r *rpmTools) export(fingerprint string) []byte {
	r.t.Helper()
	return []byte(r.gpg("--armor", "--export", fingerprint))
}

// build makes an unsigned package with rpmbuild. The spec's files must be regular ones.
func (r *rpmTools) build(spec rpmrepo.Spec) []byte {
	r.t.Helper()
	top := r.t.TempDir()
	var text, install, files strings.Builder
	fmt.Fprintf(&text, "Name: %s\nVersion: %s\nRelease: %s\nSummary: Test\nLicense: Apache-2.0\nAutoReqProv: no\n",
		spec.Name, cmp.Or(spec.Version, "1"), cmp.Or(spec.Release, "1"))
	if spec.Epoch != 0 {
		fmt.Fprintf(&text, "Epoch: %d\n", spec.Epoch)
	}
	for kind, list := range map[string][]string{
		"Requires": spec.Requires, "Provides": spec.Provides, "Conflicts": spec.Conflicts, "Obsoletes": spec.Obsoletes,
		"Recommends": spec.Recommends, "Suggests": spec.Suggests, "Supplements": spec.Supplements, "Enhances": spec.Enhances,
	} {
		for _, dependency := range list {
			fmt.Fprintf(&text, "%s: %s\n", kind, dependency)
		}
	}
	for i, file := range spec.Files {
		source := r.write(top, fmt.Sprint("file", i), file.Body)
		fmt.Fprintf(&install, "install -D '%s' '%%{buildroot}%s'\n", source, file.Path)
		fmt.Fprintf(&files, "%%attr(%o,root,root) \"%s\"\n", cmp.Or(file.Mode, 0o644).Perm(), path.Clean(file.Path))
	}
	fmt.Fprintf(&text, "%%description\nTest\n%%install\n%s%%files\n%s", &install, &files)
	r.run("rpmbuild", "-bb", "--quiet", "--target", cmp.Or(spec.Arch, "noarch")+"-linux",
		"-D", "_topdir "+top, "-D", "_tmppath "+top, "-D", "_rpmfilename built.rpm", "-D", "__os_install_post %{nil}",
		"-D", "_build_id_links none", r.write(top, "test.spec", []byte(text.String())))
	return r.read(filepath.Join(top, "RPMS", "built.rpm"))
}

// sign returns pkg as rpmsign signs it: by default with SHA-256, over the header only.
func (r *rpmTools) sign(pkg []byte, key gpgKey, options ...string) []byte {
	r.t.Helper()
	file := r.write(r.t.TempDir(), "package.rpm", pkg)
	args := []string{"--addsign", "-D", "__gpg " + need(r.t, "gpg"), "-D", "_gpg_name " + key.Signer + "!", "-D", "_gpg_digest_algo sha256"}
	r.run("rpmsign", append(append(args, options...), file)...)
	return r.read(file)
}

// query returns what rpm prints for a query format.
func (r *rpmTools) query(pkg []byte, format string) string {
	r.t.Helper()
	return r.run("rpm", "-qp", "--nosignature", "--queryformat", format, r.write(r.t.TempDir(), "package.rpm", pkg))
}

// repository returns a directory of the packages with createrepo_c's metadata, signed unless key is nil.
func (r *rpmTools) repository(packages [][]byte, key *gpgKey, options ...string) string {
	r.t.Helper()
	dir := r.t.TempDir()
	for _, pkg := range packages {
		r.write(dir, r.query(pkg, "%{NVRA}.rpm"), pkg)
	}
	r.run("createrepo_c", append(append([]string{"--quiet", "--no-database", "--checksum", "sha256"}, options...), dir)...)
	if key != nil {
		r.gpg("--armor", "--local-user", key.Signer+"!", "--detach-sign", filepath.Join(dir, "repodata", "repomd.xml"))
	}
	return dir
}

// rpmDatabase is a private rpm database that trusts some keys.
type rpmDatabase struct {
	tools *rpmTools
	dir   string
}

func (r *rpmTools) trusting(keyFiles ...[]byte) rpmDatabase {
	r.t.Helper()
	dir := r.t.TempDir()
	for _, keys := range keyFiles {
		r.run("rpmkeys", "--dbpath", dir, "--import", r.write(dir, "keys.asc", keys))
	}
	return rpmDatabase{r, dir}
}

// accepts returns the verdict of rpmkeys -K, and what it printed.
func (d rpmDatabase) accepts(pkg []byte) (bool, string) {
	d.tools.t.Helper()
	// At its default level rpmkeys passes an unsigned package.
	report, err := d.tools.command("rpmkeys", "--dbpath", d.dir, "-D", "_pkgverify_level all", "-Kv",
		d.tools.write(d.dir, "package.rpm", pkg)).CombinedOutput()
	if _, refused := errors.AsType[*exec.ExitError](err); err != nil && !refused {
		d.tools.t.Fatal(err)
	}
	return err == nil, string(report)
}
