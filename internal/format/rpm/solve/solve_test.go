package solve

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/format/rpm"
)

// offered reads packages, one a line: "name version [arch]; needs x; provides y; conflicts z; obsoletes w".
func offered(text string) []*rpm.Package {
	var packages []*rpm.Package
	for line := range strings.Lines(text) {
		parts := strings.Split(strings.TrimSpace(line), "; ")
		words := append(strings.Fields(parts[0]), "noarch")
		evr := ocitest.Must(rpm.ParseEVR(words[1]))
		spec := rpmrepo.Spec{Name: words[0], Epoch: evr.Epoch, Version: evr.Version, Release: evr.Release, Arch: words[2]}
		lists := map[string]*[]string{"needs": &spec.Requires, "provides": &spec.Provides, "conflicts": &spec.Conflicts, "obsoletes": &spec.Obsoletes}
		for _, part := range parts[1:] {
			verb, dependency, _ := strings.Cut(part, " ")
			*lists[verb] = append(*lists[verb], dependency)
		}
		packages = append(packages, ocitest.Must(rpmrepo.Describe(spec)))
	}
	return packages
}

var goalA = []Goal{{Dependency: rpm.Dependency{Name: "a"}}}

func outcome(solution Solution, err error) string {
	if err != nil {
		return err.Error()
	}
	var names []string
	for _, pkg := range solution.Install {
		names = append(names, strings.TrimSuffix(pkg.NEVRA(), "-1.noarch"))
	}
	return strings.Join(names, " ")
}

func TestChoices(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ offered, installed, prefer, want string }{
		"newest":                 {offered: "a 2\na 1:1\na 10", want: "a-1:1"},
		"locked before newest":   {offered: "a 1\na 2", prefer: "a-1-1.noarch", want: "a-1"},
		"named like the need":    {offered: "a 1; needs z\nb 9; provides z\nz 1", want: "a-1 z-1"},
		"needed anyway":          {offered: "a 1; needs v; needs c\nb 1; provides v\nc 1; provides v\nc 2; provides v", want: "a-1 c-2"},
		"other architecture":     {offered: "a 2 i686\na 3 src\na 1", want: "a-1"},
		"outside a module":       {offered: "a 2-1.module+el8\na 1", want: "a-1"},
		"backtracks":             {offered: "a 1; needs b; needs c\nb 2; needs d = 2\nb 1; needs d = 1\nc 1; needs d < 2\nd 1\nd 2", want: "a-1 b-1 c-1 d-1"},
		"condition unmet":        {offered: "a 1; needs (b if c)\nb 1\nc 1", want: "a-1"},
		"condition installed":    {offered: "a 1; needs (b if c)\nb 1", installed: "c", want: "a-1 b-1"},
		"installed alternative":  {offered: "a 1; needs (b or c)\nb 1", installed: "c", want: "a-1"},
		"kernels side by side":   {offered: "a 1; needs kernel = 1; needs kernel = 2\nkernel 1\nkernel 2", want: "a-1 kernel-1 kernel-2"},
		"already installed":      {offered: "a 2", installed: "a-1-1.noarch", want: ""},
		"provides looked up":     {offered: "a 1; needs v\nb 2; provides v", installed: "b-1-1.noarch", want: "a-1"},
		"provides listed":        {offered: "a 1; needs v > 1", installed: "b-1-1.noarch\n provides v = 2", want: "a-1"},
		"epoch looked up":        {offered: "a 1; needs b >= 3:2\nb 3:4", installed: "b-2-1.noarch", want: "a-1"},
		"32-bit does not count":  {offered: "a 1; needs b\nb 1", installed: "b-1-1.i686", want: "a-1 b-1"},
		"upgrade takes its kin":  {offered: "a 1; needs b >= 2\nb 2\nc 2; needs b = 2-1\nd 2; needs b", installed: "b-1-1.noarch\nc-1-1.noarch\nd-1-1.noarch", want: "a-1 b-2 c-2"},
		"obsoletes an installed": {offered: "a 1; obsoletes b; conflicts b", installed: "b-1-1.noarch", want: "a-1"},
		"chain": {offered: "a 1; needs b\nb 1; needs c >= 3\nc 2",
			want: "a-1-1.noarch needs b-1-1.noarch, which needs c >= 3, which nothing provides; the repositories have only version 2-1"},
		"unknown goal": {offered: "b 1", want: "the profile asks for a, which nothing provides"},
		"conflict": {offered: "a 1; conflicts b", installed: "b",
			want: "these cannot all hold:\n  the profile asks for a\n  the installed b must stay or be upgraded\n  a-1-1.noarch conflicts with b, which the installed b provides"},
		"no downgrade": {offered: "a 1; needs b = 1\nb 1", installed: "b-2-1.noarch",
			want: "these cannot all hold:\n  the profile asks for a\n  a-1-1.noarch needs b = 1\n  b-1-1.noarch is no newer than the installed b-2-1.noarch"},
	} {
		pool := NewPool("x86_64", offered(test.offered), ocitest.Must(ReadInstalled(strings.NewReader(test.installed))), nil)
		if got := outcome(pool.Solve(goalA, []string{test.prefer})); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestHopelessSearchIsGivenUp(t *testing.T) {
	t.Parallel()
	// Thirteen pigeons do not fit twelve holes, and clause learning has no short proof of that.
	goal, others := "a 1", ""
	for pigeon := range 13 {
		goal += fmt.Sprintf("; needs pigeon%d", pigeon)
		for hole := range 12 {
			others += fmt.Sprintf("\nhole%d %d; provides pigeon%d", hole, pigeon, pigeon)
		}
	}
	if _, err := NewPool("x86_64", offered(goal+others), nil, nil).solve(goalA, nil, 1e6); !errors.Is(err, ErrTooHard) {
		t.Errorf("got %v", err)
	}
}

func TestInstalledListIsReadAsUsersSaveIt(t *testing.T) {
	t.Parallel()
	want := ocitest.Must(ReadInstalled(strings.NewReader("bash-5.1.8-9.el9.x86_64\njq\n")))
	if len(want) != 2 || want[0].Name != "bash" || want[0].EVR.String() != "5.1.8-9.el9" {
		t.Fatalf("got %v", want)
	}
	got, err := ReadInstalled(strings.NewReader("\ufeff# edge\r\n\r\n jq # mine\r\ngpg-pubkey-350d275d-6279464b\r\n provides gpg(A B <c>) = 4:1-1\r\nbash-5.1.8-9.el9.x86_64"))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := ReadInstalled(strings.NewReader("jq\nbash.x86_64 5.1.8-9.el9 @baseos\n")); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("got %v", err)
	}
}
