package bundler_test

import (
	"debug/elf"
	"os"
	"path/filepath"
	"testing"

	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/bundler"
)

// buildBerlin builds the project with one site, and returns the path of its site file.
func (p project) buildBerlin(t *testing.T, profile, site string) (bundler.Result, string) {
	t.Helper()
	check(os.WriteFile(p.profile, []byte(edge+"sites: [berlin.yaml]\n"+profile), 0o600))
	check(os.WriteFile(filepath.Join(p.dir, "berlin.yaml"), []byte("apiVersion: bundler/site/v1\nname: berlin\n"+site), 0o600))
	return ocitest.Must(bundler.Build(t.Context(), p.profile, p.options)), filepath.Join(p.options.Dir, "sites", "berlin.site")
}

func TestVerifyAndOpenKnowSiteFiles(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	built, file := p.buildBerlin(t, "", "")
	if got, err := bundler.Verify(t.Context(), file, p.trust); err != nil || got.Site != "berlin" || got.Digest == built.Digest {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := bundler.Open(t.Context(), p.options.Dir, bundler.OpenOptions{}); err != nil || !got.NeedsSite {
		t.Errorf("got %+v, %v", got, err)
	}
	_, err := bundler.Open(t.Context(), file, bundler.OpenOptions{})
	expect.Error(t, err, bundler.ErrInput, "the file of site berlin")
	ocitest.FlipByte(t, file)
	for _, location := range []string{file, p.options.Dir} {
		_, err := bundler.Verify(t.Context(), location, p.trust)
		expect.Error(t, err, bundler.ErrVerification, "berlin.site")
	}
}

func TestASiteFileIsCheckedAgainstABundleAnUpdateOrADisk(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("a disk takes a second to write and hash")
	}
	p := newProject(t)
	_, file := p.buildBerlin(t, "cluster: {server: old.example.com}\n", "")
	stale := filepath.Join(p.dir, "stale.site")
	check(os.Rename(file, stale))
	check(os.WriteFile(filepath.Join(p.dir, "base.tar"), fakeos.Tar(rke2.AMD64), 0o600))
	check(os.WriteFile(filepath.Join(p.dir, "bundler-node"), fakeos.ELF(rke2.AMD64, elf.ET_EXEC), 0o700))
	p.options.Formats, p.options.NodePrograms = []bundler.Format{bundler.FormatQcow2}, []string{p.dir}
	built, file := p.buildBerlin(t, "os: {base: base.tar, login: none}\n", "")
	for _, location := range []string{filepath.Join(p.options.Dir, "oci"), filepath.Join(p.options.Dir, "update"), built.Disks[0]} {
		p.trust.Site = file
		if _, err := bundler.Verify(t.Context(), location, p.trust); err != nil {
			t.Errorf("%s: %v", location, err)
		}
		p.trust.Site = stale
		_, err := bundler.Verify(t.Context(), location, p.trust)
		expect.Error(t, err, bundler.ErrInput, "stale.site", "the profile's cluster")
	}
}
