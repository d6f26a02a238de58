// Package imagelist reads the lists of images that vendors publish for air-gapped installs.
package imagelist

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/spec/imageref"
)

const (
	// MaxSize limits a list's file.
	MaxSize = 4 << 20
	// MaxEntries limits the different references in one list.
	MaxEntries = 10000
	// maxProblems keeps the error short for a file that is no list at all.
	maxProblems = 10
)

// Entry is one reference, with the first line that holds it.
type Entry struct {
	Ref  imageref.Reference
	Line int
}

// Parse reads a list as it was saved or downloaded. Its error gives each bad line as name:line.
func Parse(name string, data []byte) ([]Entry, error) {
	text := string(textfile.Decode(data))
	if strings.TrimSpace(text) == "" {
		return nil, failure.Input.Errorf("%s is empty; a list of images has one reference a line", name)
	}
	var entries []Entry
	var problems []error
	seen, number := map[imageref.Reference]bool{}, 0
	for line := range strings.Lines(text) {
		number++
		columns := columnsOf(line)
		if len(columns) == 0 {
			continue
		}
		ref, err := parseLine(columns)
		if err != nil {
			problems = append(problems, failure.At(name, number, 0, failure.Input.Mark(err)))
		} else if !seen[ref] {
			seen[ref], entries = true, append(entries, Entry{ref, number})
		}
		if len(entries) > MaxEntries {
			return nil, failure.Input.Errorf("%s lists more than %d images; keep only those that you need", name, MaxEntries)
		}
		if len(problems) == maxProblems || errors.Is(err, errWebPage) || errors.Is(err, errBinary) {
			break
		}
	}
	return entries, errors.Join(problems...)
}

// columnsOf returns the words of a line up to its comment.
func columnsOf(line string) []string {
	// Lists that were joined into one file keep their byte order marks.
	columns := strings.Fields(strings.TrimPrefix(line, "\ufeff"))
	if comment := slices.IndexFunc(columns, func(column string) bool { return column[0] == '#' }); comment >= 0 {
		return columns[:comment]
	}
	return columns
}

var (
	errWebPage = errors.New("this is a web page, not a list of images; use the address of the raw file, and check that it needs no login")
	errBinary  = errors.New("this is not text; unpack the list, or save it as UTF-8")
)

func parseLine(columns []string) (imageref.Reference, error) {
	switch first := columns[0]; {
	case first[0] == '<':
		return imageref.Reference{}, errWebPage
	case !utf8.ValidString(first) || strings.Contains(first, "\x00"):
		return imageref.Reference{}, errBinary
	case strings.Contains(first, "://") || strings.ContainsAny(first, "?="):
		// The line is not quoted, since a URL or a setting may hold a token.
		return imageref.Reference{}, errors.New("this is a URL or a setting, not an image; write registry/repository:tag")
	}
	ref, err := imageref.Parse(columns[0])
	if err != nil {
		return ref, fmt.Errorf("%w; write one reference a line, and start a comment with #", err)
	}
	return ref, checkNotes(ref, columns[1:])
}

// checkNotes accepts further columns that only say what uses the image, as Rancher's list of sources has them.
func checkNotes(ref imageref.Reference, notes []string) error {
	if len(notes) > 0 && ref.Tag == "" && ref.Digest == "" {
		return errors.New("the first column has no tag, and more follows it; write repository:tag without a space")
	}
	for _, note := range notes {
		if strings.HasPrefix(strings.TrimPrefix(note, "@"), "sha256:") {
			return errors.New("a digest in a column of its own would not be checked; use the list without digests, which the lock pins, or write name@digest")
		}
		for item := range strings.SplitSeq(note, ",") {
			other, err := imageref.Parse(item)
			if err == nil && (other.Tag != "" || other.Digest != "") && (strings.Contains(item, "/") || other.IsOfficial()) {
				return fmt.Errorf("%s is a second image on this line; write one reference a line", other)
			}
		}
	}
	return nil
}
