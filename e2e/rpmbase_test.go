//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
)

func TestPackagesAreFetchedFromTheBaseURLOfCreaterepo(t *testing.T) {
	const file = "scanner-1-1.noarch.rpm"
	tools := newRPMTools(t)
	key := tools.newKey("Distribution", "rsa2048")
	// Only the weak dependency, which createrepo_c must carry over, makes scanner the choice.
	var packages [][]byte
	for _, spec := range []rpmrepo.Spec{
		{Name: "tool", Requires: []string{"engine"}}, {Name: "other", Provides: []string{"engine"}},
		{Name: "scanner", Provides: []string{"engine"}, Supplements: []string{"tool"}},
	} {
		packages = append(packages, tools.sign(tools.build(spec), key))
	}
	dir, w := tools.repository(packages, nil, "--baseurl", "https://files.example.com/dl/"), newWorkspace(t)
	ocitest.Must(0, os.CopyFS(w.upstream.Path(distroURL+"/repodata"), os.DirFS(filepath.Join(dir, "repodata"))))
	ocitest.Must(0, os.CopyFS(w.upstream.Path("https://files.example.com/dl"), os.DirFS(dir)))
	w.write("distro.asc", string(key.Public))
	tools.read(filepath.Join(w.extracted(profileHead+"rpm: {"+distroKeys+", packages: [tool]}\n"), bundle.RepoDir, file))
	if lock := tools.read(ocitest.Must(filepath.Glob(w.path("*.lock")))[0]); !strings.Contains(string(lock), "https://files.example.com/dl/"+file) {
		t.Errorf("the lock does not pin the real URL:\n%s", lock)
	}
}
