package initrd

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// usedPartition returns a resetter for a data partition whose files each hold their own name.
func usedPartition(t *testing.T, more ...string) resetter {
	nothing := func() error { return nil }
	r := resetter{data: t.TempDir(), sync: nothing, trim: nothing, warn: func(err error) { t.Log(err) }}
	for _, name := range append(more, "etc/upper/machine-id", "writable/var/lib/etcd", "lost+found/#12") {
		if err := writeFile(r.at(name), []byte(name)); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func (r resetter) listing(t *testing.T) (text string) {
	err := filepath.WalkDir(r.data, func(name string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(name) // a directory has none
		text += strings.TrimPrefix(name, r.data) + " " + string(content) + "\n"
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return text
}

const afterReset = " \n/" + bootspec.ResetDone + " " + bootspec.ResetOrder + "\n/lost+found \n"

func TestNothingIsDeletedWithoutAnOrder(t *testing.T) {
	r := usedPartition(t)
	before := r.listing(t)
	// The power failed while the order was written.
	if err := errors.Join(writeFile(r.at(bootspec.ResetDir, ".order.json.tmp"), nil), r.run()); err != nil || r.listing(t) != before {
		t.Errorf("got %v and\n%s", err, r.listing(t))
	}
}

func TestAResetThatIsCutIsFinishedByTheNextBoot(t *testing.T) {
	for steps, cut := 0, true; cut; steps++ {
		r, left, trimmed := usedPartition(t, bootspec.ResetOrder, bootspec.ResetDone), steps, false
		whole := r
		whole.trim = func() error { trimmed = true; return nil }
		cutBefore := func(step func() error) func() error {
			return func() error {
				if left--; left < 0 {
					panic("power cut")
				}
				return step()
			}
		}
		r.sync, r.trim = cutBefore(whole.sync), cutBefore(whole.trim)
		cut = catchPanic(r.run) != nil
		if err := whole.run(); err != nil || whole.listing(t) != afterReset || !trimmed {
			t.Fatalf("after a cut at step %d, got %v, trimmed %t and\n%s", steps, err, trimmed, whole.listing(t))
		}
	}
}

func TestAResetCarriesOnFromAnyMixOfMovedAndUnmovedDirectories(t *testing.T) {
	r := usedPartition(t, bootspec.ResetOrder, "reset/etc/upper/older", "reset/etc+/oldest", "reset/seeding/file")
	if err := r.run(); err != nil || r.listing(t) != afterReset {
		t.Errorf("got %v and\n%s", err, r.listing(t))
	}
}
