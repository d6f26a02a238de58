package build

import (
	"errors"
	"io/fs"
	"maps"
	"os"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/build/sites"
	"github.com/bundler/bundler/internal/spec/lock"
)

// resolved is a profile with everything pinned, and its sites with their revisions.
type resolved struct {
	lock *lock.Lock
	// changed says that lock is not the one that was saved.
	changed bool
	sites   resolve.Sites
	revised []sites.Revised
	// revisions is nil if the file of revisions is to stay as it is.
	revisions sites.Revisions
}

func (p project) revisionsPath() string { return sites.RevisionsPath(p.lockPath) }

// revise gives the sites their revisions. A locked build records none, and does not fail for that.
func (p project) revise(r *resolved, locked bool) (err error) {
	if r.revised, r.revisions, err = p.revisions.Revise(r.sites.Contents); err != nil {
		return err
	}
	changed := changedSites(r.revised)
	if locked && len(changed) > 0 {
		p.Stepf("%s lacks the new revision of %s; run `%s` and commit it, so that nodes can tell later site files from these",
			p.revisionsPath(), sites.Describe(changed, sites.MaxNamed), p.sources.LockCommand)
	}
	if locked || maps.Equal(r.revisions, p.revisions) {
		r.revisions = nil
	}
	return nil
}

// resumeRevisions lets a site that has no recorded revision go on from its file in the output directory. Otherwise a
// build after the loss of the revisions would replace that file with one that the site's nodes refuse as older.
func (p project) resumeRevisions(r *resolved, t target) (err error) {
	known := maps.Clone(p.revisions)
	for _, content := range r.sites.Contents {
		if _, recorded := known[content.Name]; recorded {
			continue
		}
		earlier, err := site.Read(t.sitePath(content.Name))
		if err != nil || earlier.Name != content.Name || earlier.Profile != content.Profile || earlier.Revision < 1 {
			continue
		}
		if err := known.Resume(content, earlier); err != nil {
			return err
		}
	}
	if len(known) > len(p.revisions) {
		r.revised, r.revisions, err = known.Revise(r.sites.Contents)
	}
	return err
}

func changedSites(revised []sites.Revised) (names []string) {
	for _, each := range revised {
		if each.Changed {
			names = append(names, each.Name)
		}
	}
	return names
}

// saveSteps write the revisions and the lock. They must be the last steps, since writing the lock is not undone.
func (p project) saveSteps(r resolved) []userfile.Step {
	saveLock := func() (undo func() error, err error) { return nil, p.saveLock(r) }
	if r.revisions == nil {
		return []userfile.Step{saveLock}
	}
	path := p.revisionsPath()
	saveRevisions := func() (undo func() error, err error) {
		earlier, err := os.ReadFile(path)
		undo = func() error { return userfile.Write(path, earlier) }
		if errors.Is(err, fs.ErrNotExist) {
			undo, err = func() error { return os.Remove(path) }, nil
		}
		if err == nil {
			err = userfile.Write(path, r.revisions.Encode())
		}
		if err != nil {
			return nil, failure.Input.Errorf("cannot write %s: %w", path, err)
		}
		return undo, nil
	}
	return []userfile.Step{saveRevisions, saveLock}
}
