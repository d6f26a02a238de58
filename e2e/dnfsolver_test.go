//go:build e2e

package e2e

import (
	"bytes"
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/internal/format/rpm/solve"
	"github.com/bundler/bundler/pkg/store"
)

// askDNF prints, for each numbered repository, a line of the files that dnf's solver would install for a.
const askDNF = `
import hawkey, sys
for seed in range(int(sys.argv[2])):
    folder = "%s/%d/repodata/" % (sys.argv[1], seed)
    sack = hawkey.Sack(arch="x86_64", cachedir=folder + "cache", make_cache_dir=True)
    repo = hawkey.Repo("random")
    repo.repomd_fn, repo.primary_fn, repo.filelists_fn = (folder + name + ".xml" for name in ("repomd", "primary", "filelists"))
    sack.load_repo(repo, load_filelists=True)
    goal = hawkey.Goal(sack)
    goal.install(select=hawkey.Selector(sack).set(pkg=hawkey.Query(sack).filter(name="a")))
    print(*(p.location for p in goal.list_installs()) if goal.run() else "-")
`

func TestSolverAgreesWithDNFAndRPMAcceptsItsChoice(t *testing.T) {
	const rounds, python = 400, "/usr/bin/python3"
	tools, dir := newRPMTools(t), t.TempDir()
	if err := exec.CommandContext(t.Context(), python, "-c", "import hawkey").Run(); err != nil {
		lacking(t, "python3-hawkey: "+err.Error())
	}
	root, solved := t.TempDir(), 0
	tools.run("rpm", "--root", root, "--initdb")
	install := func(seed int, files []string) (string, error) {
		cmd := tools.command("rpm", append([]string{"-i", "--test", "--justdb", "--root", root, "--ignorearch", "--nodigest", "--nosignature"}, files...)...)
		cmd.Dir = filepath.Join(dir, strconv.Itoa(seed))
		said, err := cmd.CombinedOutput()
		return string(said), err
	}
	errs := make([]error, rounds)
	for seed := range rounds {
		folder := filepath.Join(dir, strconv.Itoa(seed))
		var built [][]byte
		var packages []*rpm.Package
		for _, spec := range rpmrepo.Random(uint64(seed)) {
			data := ocitest.Must(rpmrepo.Build(spec, nil))
			built, packages = append(built, data), append(packages, new(ocitest.Must(rpm.ReadHeader(bytes.NewReader(data))).Stored(store.BlobOf(data))))
		}
		for name, data := range ocitest.Must(rpmrepo.Repository(built, nil)) {
			tools.write(folder, name, data)
		}
		var solution solve.Solution
		if solution, errs[seed] = solve.NewPool("x86_64", packages, nil, nil).Solve([]solve.Goal{{Dependency: rpm.Dependency{Name: "a"}}}, nil); errs[seed] != nil {
			continue
		}
		solved++
		var files []string
		for _, pkg := range solution.Install {
			files = append(files, pkg.Location)
		}
		if said, err := install(seed, files); err != nil {
			t.Errorf("seed %d: rpm refuses our choice: %v\n%s", seed, err, said)
		}
	}
	choices, lenient := strings.Split(tools.run(python, "-c", askDNF, dir, strconv.Itoa(rounds)), "\n"), 0
	for seed, err := range errs {
		_, unsolvable := errors.AsType[*solve.Unsolvable](err)
		if solvable := choices[seed] != "-"; solvable && err == nil || !solvable && unsolvable {
			continue
		} else if solvable && unsolvable {
			// dnf overlooks a package that meets its own rich conflict, and rpm then stops the install.
			if said, _ := install(seed, strings.Fields(choices[seed])); strings.Contains(said, ") conflicts with ") {
				lenient++
				continue
			}
		}
		t.Errorf("seed %d: dnf chose %s, but we got %v", seed, choices[seed], err)
	}
	if t.Logf("%d of %d have a solution; rpm refuses dnf's in %d more", solved, rounds, lenient); solved < rounds/5 || solved > rounds*9/10 {
		t.Error("that tests only one side")
	}
}
