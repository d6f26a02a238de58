package solve

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/format/rpm"
)

// withWeak is offered for text that may also say recommends, suggests, supplements and enhances.
func withWeak(text string) (packages []*rpm.Package) {
	for line := range strings.Lines(text) {
		var weak rpm.Weak
		lists := map[string]*[]rpm.Dependency{"recommends": &weak.Recommends, "suggests": &weak.Suggests, "supplements": &weak.Supplements, "enhances": &weak.Enhances}
		rest := slices.DeleteFunc(strings.Split(strings.TrimSpace(line), "; "), func(part string) bool {
			verb, dependency, _ := strings.Cut(part, " ")
			if lists[verb] != nil {
				d, _ := rpm.ParseDependency(dependency)
				*lists[verb] = append(*lists[verb], d)
			}
			return lists[verb] != nil
		})
		pkg := offered(strings.Join(rest, "; "))[0]
		pkg.Weak, packages = weak, append(packages, pkg)
	}
	return packages
}

func TestWeakDependenciesBreakTiesAndInstallNothing(t *testing.T) {
	t.Parallel()
	const tie = "\nb 1; provides v\nc 1; provides v"
	for name, test := range map[string]struct{ offered, installed, prefer, want string }{
		"by name":                {offered: "a 1; needs v" + tie, want: "a-1 b-1"},
		"not followed":           {offered: "a 1; recommends b; suggests c" + tie, want: "a-1"},
		"recommended":            {offered: "a 1; needs v; recommends c" + tie, want: "a-1 c-1"},
		"suggested":              {offered: "a 1; needs v; suggests c" + tie, want: "a-1 c-1"},
		"recommends is stronger": {offered: "a 1; needs v; suggests b; recommends c" + tie, want: "a-1 c-1"},
		"supplements":            {offered: "a 1; needs v; suggests b" + tie + "; supplements (a and (x or a))", want: "a-1 c-1"},
		"supplements another":    {offered: "a 1; needs v" + tie + "; supplements (a and x)", want: "a-1 b-1"},
		"enhances an installed":  {offered: "a 1; needs v" + tie + "; enhances z", installed: "z", want: "a-1 c-1"},
		"another version":        {offered: "a 1; needs v; suggests c > 1" + tie, want: "a-1 b-1"},
		"condition met":          {offered: "a 1; needs v; suggests (c if z)" + tie, installed: "z", want: "a-1 c-1"},
		"condition unmet":        {offered: "a 1; needs v; suggests (c if z)\nz 1" + tie, want: "a-1 b-1"},
		"owner not chosen":       {offered: "a 1; needs v" + tie + "\nd 1; provides v; recommends c", want: "a-1 b-1"},
		"listed by the host":     {offered: "a 1; needs v" + tie, installed: "z-1-1.noarch\n provides z\n suggests c", want: "a-1 c-1"},
		"looked up for the host": {offered: "a 1; needs v\nz 2; suggests c" + tie, installed: "z-1-1.noarch\n provides z", want: "a-1 c-1"},
		"installed wins":         {offered: "a 1; needs v; recommends c" + tie, installed: "b", want: "a-1"},
		"cannot be installed":    {offered: "a 1; needs v; recommends c" + tie + "; needs x", want: "a-1 b-1"},
		"recommended later":      {offered: "a 1; needs v; needs w\nd 1; provides w; recommends c\ne 1; provides w" + tie, want: "a-1 c-1 d-1"},
		"needed later":           {offered: "a 1; needs v; needs w\nd 1; provides w; needs c\ne 1; provides w" + tie, want: "a-1 c-1 d-1"},
		"obsoleted":              {offered: "a 1; needs v; recommends b" + tie + "; obsoletes b", want: "a-1 c-1"},
		"newer capability":       {offered: "a 1; needs v\nb 1; provides v = 1\nc 1; provides v = 2", want: "a-1 c-1"},
		"alternatives by name":   {offered: "a 1; needs (c or b)" + tie, want: "a-1 b-1"},
		"malformed":              {offered: "a 1; needs v; suggests (c if" + tie + "; enhances (a or", want: "a-1 b-1"},
		"lock before name":       {offered: "a 1; needs v" + tie, prefer: "c-1-1.noarch", want: "a-1 c-1"},
		"suggested before lock":  {offered: "a 1; needs v; suggests c" + tie, prefer: "b-1-1.noarch", want: "a-1 c-1"},
	} {
		pool := NewPool("x86_64", withWeak(test.offered), ocitest.Must(ReadInstalled(strings.NewReader(test.installed))), nil)
		if got := outcome(pool.Solve(goalA, []string{test.prefer})); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestModulesAreForTheInstalledKernels(t *testing.T) {
	t.Parallel()
	available := offered("a 1; needs kernel-modules-extra\nkmod-x 1; needs kernel(symbol) = 0x2\nkmod-x 2; needs kernel(symbol) = 0x4\n" +
		"rich 1; needs (kernel-devel if kernel-core); needs (kernel-rt-devel if kernel-rt-core)")
	for _, spec := range slices.Concat(rpmrepo.Kernel("", "2.el"), rpmrepo.Kernel("", "3.el"), rpmrepo.Kernel("", "5.el"),
		rpmrepo.Kernel("", "4.el"), rpmrepo.Kernel("rt", "3.el"), rpmrepo.Kernel("debug", "5.el")) {
		available = append(available, ocitest.Must(rpmrepo.Describe(spec)))
	}
	short := strings.NewReplacer("-6.12.0", "", ".el.x86_64", "", "kernel-", "")
	// A kernel is written as variant-release. After "refused", want gives the kernels that the error names.
	for name, test := range map[string]struct{ kernels, goals, want string }{
		"one":                    {"-2", "a", "a-1 modules-extra-2"},
		"asked for by name":      {"-2", "kernel-modules-extra kernel-devel", "devel-2 modules-extra-2"},
		"under a condition":      {"-2 -3", "rich", "devel-2 devel-3 rich-1"},
		"several":                {"-2 -3", "a", "a-1 modules-extra-2 modules-extra-3"},
		"an older one is gone":   {"-1 -3", "a", "a-1 modules-extra-3"},
		"the only one is gone":   {"-1", "a", "refused 6.12.0-1"},
		"the newest is unknown":  {"-3 -6", "a", "refused 6.12.0-6 6.12.0-3"},
		"headers are gone":       {"-1", "kernel-devel", "refused 6.12.0-1"},
		"a variant beside":       {"-2 rt-3", "a", "a-1 modules-extra-2 rt-modules-extra-3"},
		"a variant of no source": {"-2 uek-9", "a", "a-1 modules-extra-2"},
		"a variant alone":        {"rt-3", "a", "refused 6.12.0-3+rt"},
		"that remedied":          {"rt-3", "a kernel-core", "a-1 core-5 modules-5 modules-extra-5 rt-modules-extra-3"},
		"a kernel is asked for":  {"-2", "a kernel>=6.12.0-4", "a-1 6.12.0-5 core-5 modules-5 modules-extra-2 modules-extra-5"},
		"its own is asked for":   {"-2", "a kernel", "a-1 6.12.0-2 modules-extra-2"},
		"by symbol":              {"-2", "kmod-x", "kmod-x-1"},
		"no such symbol":         {"-3", "kmod-x", "refused 6.12.0-3"},
		"none is listed":         {"", "a", "a-1 core-5 modules-5 modules-extra-5 guessed 6.12.0-5"},
	} {
		var list strings.Builder
		for kernel := range strings.FieldsSeq(test.kernels) {
			variant, release, _ := strings.Cut(kernel, "-")
			for _, spec := range rpmrepo.Kernel(variant, release+".el")[1:3] {
				list.WriteString(ocitest.Must(rpmrepo.Describe(spec)).NEVRA() + "\n")
			}
		}
		var goals []Goal
		for goal := range strings.FieldsSeq(test.goals) {
			goals = append(goals, Goal{Dependency: ocitest.Must(rpm.ParseDependency(strings.Replace(goal, ">=", " >= ", 1)))})
		}
		solution, err := NewPool("x86_64", available, ocitest.Must(ReadInstalled(strings.NewReader(list.String()))), nil).Solve(goals, nil)
		got := outcome(solution, err)
		if unsolvable, ok := errors.AsType[*Unsolvable](err); ok {
			got = "refused " + strings.Join(unsolvable.Kernels, " ")
		} else if solution.GuessedKernel != "" {
			got += " guessed " + solution.GuessedKernel
		}
		if got = short.Replace(got); got != test.want {
			t.Errorf("%s: got %q, want %q (%v)", name, got, test.want, err)
		}
	}
}

func TestASUSEModuleIsForTheInstalledKernel(t *testing.T) {
	t.Parallel()
	available := offered(`kernel-default 6.4.0-20.1 x86_64; provides multiversion(kernel); provides kernel-uname-r = 6.4.0-20-default
		a 2_k6.4.0_20 x86_64; needs kernel-uname-r = 6.4.0-20-default
		a 2_k6.4.0_18 x86_64; needs kernel-uname-r = 6.4.0-18-default`)
	installed := ocitest.Must(ReadInstalled(strings.NewReader("kernel-default-6.4.0-18.1.x86_64")))
	if got := outcome(NewPool("x86_64", available, installed, nil).Solve(goalA, nil)); got != "a-2_k6.4.0_18-1.x86_64" {
		t.Error(got)
	}
}
