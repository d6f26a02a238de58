package solve

import (
	"errors"
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/format/rpm"
)

// meets evaluates a dependency directly, with none of the solver's code.
func meets(set []*rpm.Package, e rpm.Expression) bool {
	operand := func(i int) bool { return meets(set, e.Operands[i]) }
	switch e.Operator {
	case rpm.And:
		return operand(0) && operand(1)
	case rpm.Or:
		return operand(0) || operand(1)
	case rpm.If, rpm.Unless:
		if operand(1) == (e.Operator == rpm.If) {
			return operand(0)
		} else if len(e.Operands) == 3 {
			return operand(2)
		}
		return e.Operator == rpm.If
	case rpm.With, rpm.Without:
		return slices.ContainsFunc(set, func(pkg *rpm.Package) bool {
			alone := []*rpm.Package{pkg}
			return meets(alone, e.Operands[0]) && meets(alone, e.Operands[1]) == (e.Operator == rpm.With)
		})
	}
	return slices.ContainsFunc(set, func(pkg *rpm.Package) bool {
		return slices.Contains(pkg.Files, e.Leaf.Name) ||
			slices.ContainsFunc(pkg.Provides, func(d rpm.Dependency) bool { return d.Name == e.Leaf.Name && d.Overlaps(e.Leaf) })
	})
}

func isSound(set []*rpm.Package) bool {
	for i, pkg := range set {
		others := slices.Concat(set[:i], set[i+1:])
		for _, other := range others {
			if other.Name == pkg.Name || slices.ContainsFunc(pkg.Obsoletes, func(d rpm.Dependency) bool { return d.Name == other.Name && d.Overlaps(other.Provides[0]) }) {
				return false
			}
		}
		for _, d := range pkg.Requires {
			if !meets(set, ocitest.Must(d.Expression())) {
				return false
			}
		}
		for _, d := range pkg.Conflicts {
			if e := ocitest.Must(d.Expression()); d.IsRich() && meets(set, e) || !d.IsRich() && meets(others, e) {
				return false
			}
		}
	}
	return slices.ContainsFunc(set, func(pkg *rpm.Package) bool { return pkg.Name == "a" })
}

func anySound(taken, rest []*rpm.Package) bool {
	if len(rest) == 0 {
		return isSound(taken)
	}
	return anySound(taken, rest[1:]) ||
		(len(taken) == 0 || taken[len(taken)-1].Name != rest[0].Name) && anySound(append(taken, rest[0]), rest[1:])
}

func TestSolverAgreesWithTryingEverySet(t *testing.T) {
	t.Parallel()
	rounds := 2000
	if testing.Short() {
		rounds = 100
	}
	solved := 0
	for seed := range uint64(rounds) {
		var packages []*rpm.Package
		for _, spec := range rpmrepo.Random(seed) {
			packages = append(packages, ocitest.Must(rpmrepo.Describe(spec)))
		}
		solution, err := NewPool("x86_64", packages, nil, nil).Solve(goalA, nil)
		_, unsolvable := errors.AsType[*Unsolvable](err)
		if unsolvable == anySound(nil, packages) || !unsolvable && !isSound(solution.Install) {
			t.Fatalf("seed %d: got %s", seed, outcome(solution, err))
		}
		if err != nil {
			continue
		}
		solved++
		slices.Reverse(packages)
		if again := outcome(NewPool("x86_64", packages, nil, nil).Solve(goalA, nil)); again != outcome(solution, nil) {
			t.Fatalf("seed %d: got %s, and in another order %s", seed, outcome(solution, nil), again)
		}
	}
	if solved < rounds/5 || solved > rounds*9/10 {
		t.Errorf("%d of %d have a solution, which tests only one side", solved, rounds)
	}
}
