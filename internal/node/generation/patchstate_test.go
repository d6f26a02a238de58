package generation

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/format/rootdir"
)

func TestARepackedArchiveIsKnownAfterTheStateHasLostItsLink(t *testing.T) {
	s, start := newSeries(t), newMachine(t)
	first, second, edited, third := s.month(0), s.month(1), s.month(1, "{path: /etc/motd, content: hello}"), s.month(2)
	small, _ := patchOf(t, first, second)
	start.apply(first)
	start.apply(small)
	start.must(os.WriteFile(start.at(stateFile), regexp.MustCompile(`,\s*"standsFor":\s*{[^}]*}`).ReplaceAll([]byte(start.Read(stateFile)), nil), 0o600))
	if lost := start.core(); lost.StandsFor.Digest != "" {
		t.Fatalf("the archive is still %+v", lost)
	}

	if plan := start.clone(t).apply(second); !plan.Unchanged {
		t.Errorf("the same bundle gives %+v", plan)
	}
	m := start.clone(t)
	plain, _ := deltaOf(t, second, edited)
	if plan := m.apply(plain); plan.Restart {
		t.Errorf("a delta gives %+v", plan)
	}
	m.wantRuns(t, edited)
	next, _ := patchOf(t, second, third)
	start.apply(next)
	start.wantRuns(t, third)
	start.do(Rollback)
	start.wantRuns(t, second)
}

func TestAFullDiskIsToldAllTheSpaceThatAPatchNeeds(t *testing.T) {
	s, m := newSeries(t), newMachine(t)
	old, next := s.month(0), s.month(1)
	small, _ := patchOf(t, old, next)
	m.apply(old)
	whole := m.apply(next, func(o *Options) { o.DryRun = true }).Bytes
	var needed []string
	for _, free := range []int64{1, whole + 100<<10} {
		m.Host.Syscalls.Statfs = func(string) (rootdir.Filesystem, error) { return rootdir.Filesystem{Free: free}, nil }
		_, err := m.try(small)
		expect.Error(t, err, failure.Input, "is needed")
		needed = append(needed, regexp.MustCompile(`[^:]* is needed`).FindString(err.Error()))
	}
	if len(slices.Compact(needed)) != 1 {
		t.Errorf("the refusals ask for different amounts: %q", needed)
	}
}

func TestAPatchIsCalledOneAndMayBeExportedAgain(t *testing.T) {
	s := newSeries(t)
	old, next := s.month(0), s.month(1)
	small, path := patchOf(t, old, next)
	newMachine(t).refuses(small, failure.Input, filepath.Base(path)+" is a patch, and needs")
	if objection := export.Objection(path); objection != "" {
		t.Errorf("a new export would not replace the patch, which %s", objection)
	}
}
