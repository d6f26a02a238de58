package cli

import (
	"context"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/ship/diff"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// lockReport is the result of lock. Scripts rely on its JSON keys.
type lockReport struct {
	Lock string `json:"lock"`
	// Changed says that the file was written, and Created that there was none before.
	Changed    bool         `json:"changed"`
	Created    bool         `json:"created"`
	RKE2       rke2.Version `json:"rke2"`
	Channel    rke2.Channel `json:"channel,omitempty"`
	Arches     []rke2.Arch  `json:"arches"`
	Files      int          `json:"files"`
	Bytes      int64        `json:"bytes"`
	Addons     int          `json:"addons"`
	Images     int          `json:"images"`
	Verified   int          `json:"verified"`
	Downloaded int64        `json:"downloaded"`
	// Revisions is the file that records the revisions of Sites.
	Revisions string             `json:"revisions,omitempty"`
	Sites     []build.LockedSite `json:"sites,omitempty"`
	// Changes is nil if there was no lock to compare with.
	Changes *diff.Report `json:"changes"`
}

func reportLock(ctx context.Context, con *cmdutil.Console, result build.Locked) lockReport {
	locked := result.Lock
	report := lockReport{
		Lock: result.LockPath, Changed: result.Changed, Created: result.Previous == nil,
		RKE2: locked.RKE2.Version, Channel: locked.RKE2.Channel, Arches: locked.Arches(),
		Addons: len(result.Profile.Addons), Images: len(locked.Images), Verified: len(locked.Verified), Downloaded: result.Downloaded,
		Revisions: result.RevisionsPath, Sites: result.Sites,
	}
	for _, input := range locked.Inputs() {
		report.Files, report.Bytes = report.Files+1, report.Bytes+input.Size
	}
	if result.Previous == nil {
		return report
	}
	var err error
	// The lock is already saved, so failing to describe it does not fail the command.
	if report.Changes, err = compareLocks(ctx, result); err != nil {
		con.Warnf("the changes cannot be listed: %v", err)
	}
	return report
}

func compareLocks(ctx context.Context, result build.Locked) (*diff.Report, error) {
	old, err := diff.OfLock(result.LockPath, result.Previous)
	if err != nil {
		return nil, err
	}
	next, err := diff.OfLock(result.LockPath, result.Lock)
	if err != nil {
		return nil, err
	}
	return diff.Compare(ctx, old, next)
}

func (r lockReport) print(con *cmdutil.Console, result build.Locked) error {
	rows := [][]string{
		{"lock", describeLock(result)},
		{"RKE2", describeRelease(result.Lock, result.Previous)},
		{"pins", amount(r.Files, r.Bytes) + " for " + words.List(r.Arches)},
		{"add-ons", words.Count(r.Addons, "add-on") + ", " + words.Count(r.Images, "image")},
		{"downloaded", bytesize.Size(r.Downloaded)},
	}
	rows = slices.Concat(rows, verifiedRows(result.Lock), lockedSiteRows(result))
	if r.Changes == nil {
		return con.Table(rows)
	}
	summary := words.Count(r.Changes.Count(), "change")
	if !r.Changed {
		summary = "nothing changed"
	} else if r.Changes.Count() == 0 {
		summary = "only details that are not listed here; compare the file with its last version"
	}
	if err := con.Table(append(rows, []string{"changes", summary})); err != nil {
		return err
	}
	_, err := io.WriteString(con.Stdout, r.Changes.List())
	return err
}

// verifiedRows says how many images have passed images.verify, and what their other platforms add to the bundle.
func verifiedRows(locked *lock.Lock) [][]string {
	if len(locked.Verified) == 0 {
		return nil
	}
	counted, size := map[store.Digest]bool{}, int64(0)
	for _, image := range locked.Verified {
		for _, blob := range image.OtherPlatforms {
			if !counted[blob.Digest] {
				counted[blob.Digest], size = true, size+blob.Size
			}
		}
	}
	text := words.Count(len(locked.Verified), "image")
	if size > 0 {
		text += "; their other platforms add " + bytesize.Size(size) + ", which allPlatforms: false leaves out"
	}
	return [][]string{{"verified", text}}
}
