package host

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/faultfs"
)

type files map[string]string

// fixture is a node in a temporary folder whose commands are recorded, never run.
type fixture struct {
	*Host
	t        *testing.T
	commands []string
	// respond stands in for the programs.
	respond func(Command) (string, error)
}

func newFixture(t *testing.T, live bool, content files) *fixture {
	t.Helper()
	f := &fixture{Host: &Host{Root: t.TempDir(), Syscalls: faultfs.Unsynced(), live: live}, t: t}
	f.Run = func(_ context.Context, command Command) ([]byte, error) {
		f.commands = append(f.commands, strings.ReplaceAll(command.String(), f.Root, "ROOT"))
		if f.respond == nil {
			return nil, nil
		}
		printed, err := f.respond(command)
		return []byte(printed), err
	}
	f.put(content)
	f.programs("dnf", "zypper")
	return f
}

// put writes files; content that starts with "-> " makes a link.
func (f *fixture) put(content files) {
	f.t.Helper()
	for name, text := range content {
		file := filepath.Join(f.Root, name)
		must(f.t, os.MkdirAll(filepath.Dir(file), 0o755))
		if target, link := strings.CutPrefix(text, "-> "); link {
			must(f.t, os.Symlink(target, file))
		} else {
			must(f.t, os.WriteFile(file, []byte(text), 0o644))
		}
	}
}

// programs makes these the only ones on PATH.
func (f *fixture) programs(names ...string) {
	dir := f.t.TempDir()
	for _, name := range names {
		must(f.t, os.WriteFile(filepath.Join(dir, name), nil, 0o755))
	}
	f.t.Setenv("PATH", dir)
}

func (f *fixture) ran(want ...string) {
	f.t.Helper()
	if !slices.Equal(f.commands, want) {
		f.t.Errorf("ran\n%s\nwant\n%s", strings.Join(f.commands, "\n"), strings.Join(want, "\n"))
	}
	f.commands = nil
}

func (f *fixture) holds(name, want string) {
	f.t.Helper()
	if got, err := f.Read(name); err != nil || got != want {
		f.t.Errorf("%s holds\n%s\n(%v), want\n%s", name, got, err, want)
	}
}

var errExit = errors.New("exit status 1")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func says(t *testing.T, err error, want ...string) {
	t.Helper()
	for _, words := range want {
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want an error with %q", err, words)
		}
	}
}
