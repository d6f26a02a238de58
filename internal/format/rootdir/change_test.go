package rootdir_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/faultfs"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

func TestAnotherProgramMayMakeAFolderAtTheSameTime(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		entry layout.Entry
		want  fs.FileMode
	}{
		"a parent keeps its mode":    {layout.NewFile("/rancher/token", 0o600, store.BlobOf([]byte("new"))), 0o700},
		"an entry gets its own mode": {layout.Entry{Path: "/rancher", Type: layout.Dir, Mode: 0o750}, 0o750},
	} {
		for _, moment := range []string{"mkdir /" + rootdir.TempName, "rename /rancher"} {
			t.Run(name+"/"+moment, func(t *testing.T) {
				dir := t.TempDir()
				theirs := filepath.Join(dir, "rancher", "theirs")
				disk := rootdir.NewChroot(dir, faultfs.Before(dir, func(step string) error {
					if step != moment {
						return nil
					}
					return os.MkdirAll(theirs, 0o700)
				}))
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

func TestWriteFollowsLinksAndSparesAnotherWritersTemporaryFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	disk := rootdir.OpenChroot(dir)
	if err := errors.Join(os.Symlink("/real", dir+"/link"), os.WriteFile(dir+"/"+rootdir.TempName, []byte("theirs"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, cause := range []error{nil, io.ErrShortWrite} {
		err := disk.Write("/link", 0o640, func(w io.Writer) error {
			_, err := fmt.Fprint(w, cause)
			return errors.Join(err, cause)
		})
		if !errors.Is(err, cause) || disk.Text("/real") != "<nil>" || disk.Text(rootdir.TempName) != "theirs" || len(ocitest.Must(disk.List("/"))) != 3 {
			t.Errorf("got %v, and the file holds %q", err, disk.Text("/real"))
		}
	}
	if mode := ocitest.Must(disk.Stat("/link")).Mode(); mode != 0o640 {
		t.Errorf("the mode is %o", mode)
	}
}

func TestNoChangeStartsOnceTheContextIsDone(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	disk := rootdir.OpenChroot(t.TempDir()).WithContext(ctx)
	if err := disk.PutFile("/a", 0o644, []byte("old")); err != nil {
		t.Fatal(err)
	}
	device := ocitest.Must(disk.OpenDevice("/a", os.O_RDWR))
	defer device.Close()
	cancel()
	_, written := device.WriteAt([]byte("new"), 0)
	for _, err := range []error{written, disk.PutFile("/a", 0o644, nil), disk.Rename("/a", "b"), disk.Remove("/a")} {
		if !errors.Is(err, context.Canceled) || disk.Text("/a") != "old" {
			t.Errorf("got %v, and the file holds %q", err, disk.Text("/a"))
		}
	}
}
