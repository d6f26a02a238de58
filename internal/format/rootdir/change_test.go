package rootdir_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

func TestAnotherProgramMayMakeAFolderAtTheSameTime(t *testing.T) {
	for name, c := range map[string]struct {
		entry layout.Entry
		want  fs.FileMode
	}{
		"a parent keeps its mode":    {layout.NewFile("/rancher/token", 0o600, store.BlobOf([]byte("new"))), 0o700},
		"an entry gets its own mode": {layout.Entry{Path: "/rancher", Type: layout.Dir, Mode: 0o750}, 0o750},
	} {
		for _, moment := range []string{"write /rancher", "move /" + rootdir.TempName} {
			t.Run(name+"/"+moment, func(t *testing.T) {
				dir := t.TempDir()
				theirs := filepath.Join(dir, "rancher", "theirs")
				disk := rootdir.OpenChroot(dir)
				disk.Before = func(step string) error {
					if step != moment {
						return nil
					}
					return os.MkdirAll(theirs, 0o700)
				}
				if err := disk.Put(c.entry, strings.NewReader("new")); err != nil {
					t.Fatal(err)
				}
				if mode := ocitest.Must(disk.Stat("/rancher")).Mode().Perm(); mode != c.want {
					t.Errorf("the folder has mode %o, want %o", mode, c.want)
				}
				for file, want := range map[string]bool{c.entry.Path: true, "/rancher/theirs": true, "/" + rootdir.TempName: false} {
					if exists := ocitest.Must(disk.Lstat(file)) != nil; exists != want {
						t.Errorf("%s exists: %t, want %t", file, exists, want)
					}
				}
			})
		}
	}
}
