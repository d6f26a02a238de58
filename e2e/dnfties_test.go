//go:build e2e

package e2e

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/internal/format/rpm/solve"
	"github.com/bundler/bundler/pkg/store"
)

// askDNFForTies is askDNF for a and z, without installing weak dependencies. It answers once for each order of the
// repository's packages, since that order decides some of dnf's choices.
const askDNFForTies = `
import hawkey, sys
for seed in range(int(sys.argv[2])):
    answers = []
    for order in ("sorted", "reversed"):
        directory = "%s/%d/%s/repodata/" % (sys.argv[1], seed, order)
        sack = hawkey.Sack(arch="x86_64", cachedir=directory + "cache", make_cache_dir=True)
        repo = hawkey.Repo("random")
        repo.repomd_fn, repo.primary_fn = directory + "repomd.xml", directory + "primary.xml"
        sack.load_repo(repo)
        goal = hawkey.Goal(sack)
        for name in ("a", "z"):
            goal.install(select=hawkey.Selector(sack).set(pkg=hawkey.Query(sack).filter(name=name)))
        answers.append(" ".join(sorted(p.location for p in goal.list_installs())) if goal.run(ignore_weak_deps=True) else "")
    print(*answers, sep="|")
`

func TestSolverBreaksTiesAsDNFDoes(t *testing.T) {
	const rounds, python = 1000, "/usr/bin/python3"
	// The first rounds are EL9, alone and with EPEL's iptables-legacy. a needs what RKE2's packages need.
	needs := rpmrepo.Spec{Name: "a", Requires: []string{"/bin/sh", "iptables", "policycoreutils", "selinux-policy-base", "container-selinux"}}
	legacy := rpmrepo.Spec{Name: "iptables-legacy", Version: "1.8.8", Provides: []string{"iptables"}, Obsoletes: []string{"iptables < 1.8.8"}}
	modelled := [][]rpmrepo.Spec{append(rpmrepo.EL9("1.el9"), needs), append(rpmrepo.EL9("1.el9"), needs, legacy, rpmrepo.Spec{Name: "z", Version: "2", Requires: []string{"langpacks-core-en"}})}
	tools, dir := newRPMTools(t), t.TempDir()
	if err := exec.CommandContext(t.Context(), python, "-c", "import hawkey").Run(); err != nil {
		lacking(t, "python3-hawkey: "+err.Error())
	}
	choose := func(packages []rpm.Package, withWeak bool) string {
		var available []*rpm.Package
		for _, pkg := range packages {
			if !withWeak {
				pkg.Weak = rpm.Weak{}
			}
			available = append(available, &pkg)
		}
		solution, _ := solve.NewPool("x86_64", available, nil, nil).Solve([]solve.Goal{{Dependency: rpm.Dependency{Name: "a"}}, {Dependency: rpm.Dependency{Name: "z"}}}, nil)
		var files []string
		for _, pkg := range solution.Install {
			files = append(files, pkg.Location)
		}
		return strings.Join(files, " ")
	}
	ours, decidedByWeak := make([]string, rounds), 0
	for seed := range rounds {
		specs, z := rpmrepo.RandomTies(uint64(seed))
		if seed < len(modelled) {
			specs, z = modelled[seed], rpmrepo.Spec{Name: "z"}
		}
		var packages []rpm.Package
		for _, spec := range append(specs, z) {
			data := ocitest.Must(rpmrepo.Build(spec, nil))
			packages = append(packages, ocitest.Must(rpm.ReadHeader(bytes.NewReader(data))).Stored(store.BlobOf(data)))
		}
		ours[seed] = choose(packages, true)
		if ours[seed] != choose(packages, false) {
			decidedByWeak++
		}
		for _, order := range []string{"sorted", "reversed"} {
			for name, data := range ocitest.Must(rpm.FullRepodata(packages)) {
				tools.write(filepath.Join(dir, strconv.Itoa(seed), order), name, data)
			}
			slices.Reverse(packages)
		}
	}
	answers, unsettled, same, different := strings.Split(tools.run(python, "-c", askDNFForTies, dir, strconv.Itoa(rounds)), "\n"), 0, 0, 0
	for seed, got := range ours {
		sorted, reversed, _ := strings.Cut(answers[seed], "|")
		if sorted != reversed {
			unsettled++
		}
		if seed < len(modelled) && (got != sorted || !strings.Contains(got, "selinux-policy-targeted")) {
			t.Errorf("for EL9, dnf chose %s, and we %s", sorted, got)
		}
		if got == sorted {
			same++
		} else if got != reversed {
			different++
			t.Logf("seed %d: dnf chose %s, and we %s", seed, answers[seed], got)
		}
	}
	t.Logf("of %d, weak dependencies decide %d, dnf's choice depends on the order in %d; ours is dnf's in %d, and is neither of its two in %d",
		rounds, decidedByWeak, unsettled, same, different)
	// Where several ties affect one another, the result depends on which is decided first.
	if decidedByWeak < rounds/4 || different > rounds/100 {
		t.Fail()
	}
}
