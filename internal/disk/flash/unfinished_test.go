package flash

import (
	"bytes"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// cachingDisk holds writes back until Sync, as a drive's cache may. It calls cut after each one that it then stores.
type cachingDisk struct {
	*os.File
	backwards bool
	held      []patch
	cut       func()
}

func (*cachingDisk) Uncache() error { return nil }

func (d *cachingDisk) WriteAt(p []byte, offset int64) (int, error) {
	d.held = append(d.held, patch{offset, bytes.Clone(p)})
	return len(p), nil
}

func (d *cachingDisk) Sync() error {
	if d.backwards {
		slices.Reverse(d.held)
	}
	for _, w := range d.held {
		ocitest.Must(d.File.WriteAt(w.data, w.offset))
		d.cut()
	}
	d.held = nil
	return nil
}

func hasTable(disk io.ReaderAt) bool {
	_, tableErr := gpt.Read(disk, diskSize)
	_, isoErr := iso.ReadHead(disk)
	return !bytes.Equal(bootSector(disk), zeros[:bootSectorSize]) && (tableErr == nil || isoErr == nil)
}

func TestACutLeavesNoSecretWithoutATableAndNoNodeWithoutItsSecrets(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		personal         bootspec.Personal
		stick, backwards bool
	}{
		"a token":    {personal: bootspec.Personal{Version: 1, Node: "s1", Token: "later-secret"}},
		"a password": {personal: bootspec.Personal{Version: 1, Password: "later-secret"}, backwards: true},
		"a stick":    {personal: bootspec.Personal{Version: 1, Token: "later-secret"}, stick: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			img, _ := newImage(t, flashtest.Options{})
			used, table := installed(t, img)
			old, oldAt := personal(used, table)
			if c.stick {
				img = newInstaller(t, iso.HeadSize)
			}
			check(t, img.Personalise(c.personal))
			disk, esp := &cachingDisk{File: used.File, backwards: c.backwards}, between(Edge, diskSize).Reader(used)
			var states []string
			disk.cut = func() {
				secret := bytes.Contains(read(t, disk, oldAt), []byte(old.Token)) || bytes.Contains(read(t, disk, img.secrets[0]), []byte("later-secret"))
				state := "no table"
				switch file, err := fat.Open(esp, bootspec.PersonalFile); {
				case !hasTable(disk) && secret:
					state = "a secret without a table"
				case !hasTable(disk):
				case IsUnfinished(esp) && err != nil:
					state = "unfinished"
				case err == nil && ocitest.Must(bootspec.DecodePersonal(ocitest.Must(file.Bytes(bootspec.PersonalSize)))) == c.personal:
					state = "finished"
				default:
					state = "a node without its identity"
				}
				states = slices.Compact(append(states, state))
			}
			ocitest.Must(Write(t.Context(), Disk{Medium: disk, Size: diskSize}, img, nil))
			if want := []string{"unfinished", "no table", "unfinished", "finished"}; !slices.Equal(states, want) {
				t.Errorf("the drive went through %q, want %q", states, want)
			}
		})
	}
}

func TestTheNextFlashWipesTheSecretsOfACutOne(t *testing.T) {
	t.Parallel()
	cutImage, _ := newImage(t, flashtest.Options{})
	for name, cut := range map[string]func(*fakeDisk){
		"before its last write": func(d *fakeDisk) { ocitest.Must(d.WriteAt(markedSector(cutImage.ESP()), Edge)) },
		"by the first release, before its table": func(d *fakeDisk) {
			ocitest.Must(d.WriteAt(zeros[:], 0))
			ocitest.Must(d.WriteAt(zeros[:], diskSize-Edge))
		},
	} {
		d, table := installed(t, cutImage)
		_, token := personal(d, table)
		cut(d)
		next := newInstaller(t, iso.HeadSize)
		// This image ends before the token, so only a wipe reaches it.
		next.body = []gpt.Range{between(Edge, token.Offset)}
		ocitest.Must(Write(t.Context(), Disk{Medium: d, Size: diskSize}, next, nil))
		if bytes.Contains(read(t, d, token), []byte("earlier-token")) {
			t.Errorf("cut %s, the token is still there", name)
		}
	}
}
