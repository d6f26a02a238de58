package realdata

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// recorder notes how a test would have ended, and stops its goroutine as testing.T does.
type recorder struct {
	testing.TB
	outcome string
}

func (r *recorder) Skipf(string, ...any)  { r.outcome = "skip"; runtime.Goexit() }
func (r *recorder) Fatalf(string, ...any) { r.outcome = "fail"; runtime.Goexit() }

func TestMissingDataFailsInCIAndSkipsElsewhere(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a.rpm"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ ci, dir, name, want string }{
		{"", "", "a.rpm", "skip"},
		{"", dir, "b.rpm", "skip"},
		{"true", "", "a.rpm", "fail"},
		{"true", dir, "b.rpm", "fail"},
		{"true", dir, "*.key", "fail"},
		{"true", dir, "a.rpm", filepath.Join(dir, "a.rpm")},
		{"true", dir, "*.rpm", filepath.Join(dir, "*.rpm")},
	} {
		t.Setenv("CI", c.ci)
		t.Setenv("BUNDLER_REAL_DATA", c.dir)
		r, done := &recorder{TB: t}, make(chan struct{})
		go func() {
			defer close(done)
			r.outcome = Path(r, c.name)
		}()
		<-done
		if r.outcome != c.want {
			t.Errorf("%+v: got %q", c, r.outcome)
		}
	}
}
