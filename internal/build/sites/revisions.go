package sites

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/pkg/store"
)

const (
	revisionsFormat  = "bundler/revisions/v1"
	maxRevisionsSize = 16 << 20
	maxRevision      = 1 << 30
	unknownDigest    = "unknown"
	revisionsHeader  = "# Written by bundler. Commit it with the lock: a node refuses a site file with a lower revision than it has.\n" +
		"# Each line has a site, its revision, and a digest of its content.\n"
)

// Revisions has the latest revision of every site that a profile has had, by name.
type Revisions map[string]revision

type revision struct {
	number int
	// digest is that of the site's content with the revision 0.
	digest store.Digest
}

// RevisionsPath returns the file that lies beside a lock.
func RevisionsPath(lockPath string) string {
	return strings.TrimSuffix(lockPath, ".lock") + ".revisions"
}

// ReadRevisions returns no revisions if the file does not exist.
func ReadRevisions(path string) (Revisions, error) {
	data, err := textfile.ReadFile(path, maxRevisionsSize)
	if errors.Is(err, fs.ErrNotExist) {
		return Revisions{}, nil
	} else if err != nil {
		return nil, failure.Input.Mark(err)
	}
	all, started := Revisions{}, false
	for i, line := range strings.Split(string(data), "\n") {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case slices.ContainsFunc([]string{"<<<<<<<", "=======", ">>>>>>>", "|||||||"}, func(mark string) bool { return strings.HasPrefix(line, mark) }):
			err = errors.New("this is left from a merge conflict; delete the marker lines, keep the lines of both sides, and lock again")
		case line == revisionsFormat:
			started = true
		case !started:
			err = fmt.Errorf("this bundler reads revisions that start with %s; use a newer bundler, or if the file is your own, rename it", revisionsFormat)
		default:
			err = all.addLine(line)
		}
		if err != nil {
			return nil, failure.Input.Mark(failure.At(path, i+1, 0, err))
		}
	}
	return all, nil
}

// addLine keeps the higher revision of a site that a merge has left twice. If the two differ only in their content, it
// keeps no digest, so that the site gets a revision above both.
func (r Revisions) addLine(line string) error {
	malformed := errors.New("a line must have a site, its revision and a digest; restore the file from version control")
	fields := strings.Fields(line)
	if len(fields) != 3 {
		return malformed
	}
	number, err := strconv.Atoi(fields[1])
	if err != nil || number < 1 || number > maxRevision {
		return malformed
	}
	name, read := fields[0], revision{number, store.Digest(fields[2])}
	switch other := r[name]; {
	case read.number > other.number:
		r[name] = read
	case read.number == other.number && read.digest != other.digest:
		r[name] = revision{number, unknownDigest}
	}
	return nil
}

// Encode returns the file's content.
func (r Revisions) Encode() []byte {
	text := bytes.NewBufferString(revisionsHeader + revisionsFormat + "\n")
	for _, name := range slices.Sorted(maps.Keys(r)) {
		fmt.Fprintf(text, "%s %d %s\n", name, r[name].number, r[name].digest)
	}
	return text.Bytes()
}

// Resume makes a site go on from a file that an earlier build wrote: with its revision if the content is the same, and
// with the next otherwise.
func (r Revisions) Resume(content site.Site, earlier *site.File) error {
	unrevised, err := site.New(content)
	content.Revision = earlier.Revision
	same, sameErr := site.New(content)
	r[content.Name] = revision{earlier.Revision, unknownDigest}
	if same.Digest == earlier.Digest {
		r[content.Name] = revision{earlier.Revision, unrevised.Digest}
	}
	return cmp.Or(err, sameErr)
}

// Revised is a site's content with its revision.
type Revised struct {
	site.Site
	// Changed means that the site is new, or differs from its recorded revision.
	Changed bool
}

// Revise gives each of contents its revision, and returns the revisions to record. A site that has left keeps its
// line, so that its numbers go on if it returns.
func (r Revisions) Revise(contents []site.Site) ([]Revised, Revisions, error) {
	revised, next := make([]Revised, len(contents)), maps.Clone(r)
	var errs notes
	for i, content := range contents {
		file, err := site.New(content)
		if err == nil {
			err = checkReadable(file)
		}
		errs.add(who{name: content.Name}, err)
		recorded := r[content.Name]
		if recorded.digest != file.Digest {
			next[content.Name] = revision{recorded.number + 1, file.Digest}
		}
		content.Revision = next[content.Name].number
		revised[i] = Revised{content, recorded.digest != file.Digest}
	}
	return revised, next, errs.err()
}

// checkReadable finds, before anything is signed, a file that is too large or that a node would not read.
func checkReadable(file *site.File) error {
	data, err := file.Encode()
	if err == nil {
		_, err = site.Decode(data)
	}
	return err
}
