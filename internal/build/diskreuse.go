package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/build/derived"
	"github.com/bundler/bundler/pkg/store"
)

// diskRecord is what the cache remembers of the last build of disks into one directory. It lets the next build leave
// them, their signatures and the update where they are, without reading or signing them.
type diskRecord struct {
	// Inputs is empty if they could not be described, and the record is then not kept.
	Inputs store.Digest `json:"inputs"`
	// State is the digest of the diskState that the build left.
	State store.Digest `json:"state"`
	// Disks have only their file's name as Path, since the directory may be spelled differently the next time.
	Disks    []Disk         `json:"disks"`
	Update   oci.Descriptor `json:"update"`
	Warnings []string       `json:"warnings,omitempty"`
}

// diskSet is the disks and the update of a build.
type diskSet struct {
	diskRecord
	// kept says that they are in the output directory already.
	kept bool
	// staged has the disks' files as they were signed, unless they are kept.
	staged []os.FileInfo
}

// keepOrWrite keeps the disks in the output directory if they are from the same inputs and untouched, and otherwise
// writes them all.
func (d diskWriter) keepOrWrite(ctx context.Context) (set diskSet, err error) {
	// Whatever keeps the inputs from being described, such as a faulty site, is for the full build to report.
	set.Inputs, _ = d.inputs()
	last, ok := derived.Load[diskRecord](d.sources.Store, d.staging.diskTag())
	if ok && last.Inputs == set.Inputs && d.staging.holds(last) {
		d.Stepf("Keeping the disks and the update, since nothing has changed")
		for _, warning := range last.Warnings {
			d.Warnf("%s", warning)
		}
		return diskSet{diskRecord: last, kept: true}, ctx.Err()
	}
	log := &warningLog{Reporter: d.Reporter}
	d.Reporter, d.sources.Warnf = log, log.Warnf
	set.Disks, set.Update, err = d.writeAll(ctx)
	if err != nil {
		return diskSet{}, err
	}
	set.Warnings = log.warnings
	for _, disk := range set.Disks {
		info, err := os.Stat(filepath.Join(d.staging.scratch.Dir, disk.Path))
		if err != nil {
			return diskSet{}, err
		}
		set.staged = append(set.staged, info)
	}
	return set, nil
}

// in returns the disks with their paths in dir.
func (r diskRecord) in(dir string) (disks []Disk) {
	for _, disk := range r.Disks {
		disk.Path = filepath.Join(dir, disk.Path)
		disks = append(disks, disk)
	}
	return disks
}

func (t target) diskTag() string {
	// If there is no absolute path, all such directories share one record, and its State tells them apart.
	dir, _ := filepath.Abs(t.dir)
	return "disks in " + dir
}

// holds reports whether the output directory is as the recorded build left it.
func (t target) holds(r diskRecord) bool {
	state, err := t.diskState()
	return err == nil && state.digest == r.State
}

// checkKept fails if something has changed the kept disks while the rest was being built.
func (t target) checkKept(set diskSet) error {
	if set.kept && !t.holds(set.diskRecord) {
		return errors.New("something else changed the disks or the update in " + t.dir + " during the build; run it again")
	}
	return nil
}

// recordDisks notes the disks that were just published. It ignores failure, which only costs the next build time.
func (t target) recordDisks(ctx context.Context, cache *store.Store, set diskSet) {
	if set.kept || set.Inputs == "" {
		return
	}
	state, err := t.diskState()
	if err != nil || !t.isPublished(ctx, set) {
		return
	}
	time.Sleep(state.unsettled)
	set.State = state.digest
	_ = derived.Save(cache, t.diskTag(), set.diskRecord)
}

// isPublished reports whether the output directory has this build's files, and not those of one that ran alongside.
func (t target) isPublished(ctx context.Context, set diskSet) bool {
	for _, staged := range set.staged {
		info, err := os.Stat(filepath.Join(t.dir, staged.Name()))
		if err != nil || !os.SameFile(info, staged) || !info.ModTime().Equal(staged.ModTime()) {
			return false
		}
	}
	published, err := artifact.OpenLayout(ctx, artifact.KindUpdate.Dir(t.dir), "")
	return err == nil && published.Root.Digest == set.Update.Digest
}

// warningLog passes warnings on, and keeps their text.
type warningLog struct {
	Reporter
	mu       sync.Mutex
	warnings []string
}

func (l *warningLog) Warnf(format string, args ...any) {
	l.Reporter.Warnf(format, args...)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.warnings = append(l.warnings, fmt.Sprintf(format, args...))
}
