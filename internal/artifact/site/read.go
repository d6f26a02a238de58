package site

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/pkg/store"
)

const (
	// A copy with other indentation, other line endings or in UTF-16 is larger than the file that was written.
	maxCopySize = 16 * MaxSize
	sniffSize   = 4096
)

var (
	// opening matches the start of a site file of any version, even if one byte of it is wrong.
	opening = regexp.MustCompile(`^[^\n]?\s*[^\n]?\s*("mediaType"\s*:\s*"application\\?/vnd\.bundler\.site|[^\n]{0,80}\s*"site"\s*:\s*\{\s*"profile")`)
	// source matches the YAML from which a site file is built.
	source = regexp.MustCompile(`(?m)^["']?apiVersion["']?\s*:\s*["']?bundler/site/`)

	errDamaged = failure.Verification.Errorf("the site file is damaged or has been edited; copy it again, or change the site's YAML and build again")
	errOther   = failure.Input.Errorf("this is not a site file; a build makes DIR/sites/NAME%s from each site's YAML", Extension)
)

// HasExtension reports whether path is named like a site file.
func HasExtension(path string) bool { return strings.EqualFold(filepath.Ext(path), Extension) }

// Is reports whether path is a file for Read, judging by its name or its first lines. That includes a damaged site
// file, and a site's YAML, for which Read has the right advice.
func Is(path string) bool {
	if !userfile.IsFile(path) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return HasExtension(path)
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, sniffSize))
	head = textfile.Decode(head)
	// An archive or a disk may be called anything, and may hold a site near its start.
	if info, err := file.Stat(); err != nil || info.Size() > maxCopySize || bytes.HasPrefix(head[min(257, len(head)):], []byte("ustar")) {
		return false
	}
	return HasExtension(path) || opening.Match(head) || source.Match(head)
}

// InDir lists the site files in a directory, by their extension. It leaves out hidden files, which macOS adds to a copy.
func InDir(dir string) (paths []string, _ error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); HasExtension(path) && !strings.HasPrefix(entry.Name(), ".") && !userfile.IsDir(path) {
			paths = append(paths, path)
		}
	}
	return paths, failure.Input.Mark(err)
}

// Read opens the site file at path.
func Read(path string) (*File, error) {
	data, err := textfile.ReadFile(path, maxCopySize)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, failure.Input.Errorf("no such site file: %s; a build writes them to DIR/sites/NAME%s", path, Extension)
	case userfile.IsDir(path):
		return nil, failure.Input.Errorf("%s is a directory; name one site file, such as DIR/sites/NAME%s", path, Extension)
	case errors.Is(err, bytesize.ErrTooLarge):
		return nil, fmt.Errorf("%s: %w", path, errOther)
	case err != nil:
		return nil, failure.Input.Mark(err)
	}
	f, err := Decode(data)
	switch {
	case err == nil:
		return f, nil
	case errors.Is(err, errOther) && source.Match(data):
		return nil, failure.Input.Errorf("%s is a site's YAML, not a site file; build the profile that lists it, and use DIR/sites/NAME%s", path, Extension)
	// A copy that failed may leave a file empty or full of zeros.
	case errors.Is(err, errOther) && HasExtension(path):
		err = errDamaged
	}
	return nil, fmt.Errorf("%s: %w", path, err)
}

// Decode reads the bytes of a site file. Line endings, indentation and the escapes in strings make no difference.
func Decode(data []byte) (*File, error) {
	e, err := decodeEnvelope(data)
	if err != nil {
		return nil, err
	}
	f := &File{Digest: store.BlobOf(e.Site).Digest, envelope: e}
	// Ignoring a field from a later release could leave the node only partly configured.
	if err := decodeStrictly(e.Site, &f.Site); err != nil {
		return nil, failure.Input.Errorf("the site file is not one that this bundler reads (%w); use the bundler that built it, or a newer one", err)
	}
	if err := f.check(); err != nil {
		return nil, failure.Verification.Errorf("the site file is not one that this bundler would build: %w; use the file that your build wrote, or a newer bundler", err)
	}
	return f, nil
}

func decodeEnvelope(data []byte) (e envelope, _ error) {
	whole, err := canonical(data)
	if err == nil {
		err = decodeStrictly(whole, &e)
	}
	claimed := e.MediaType
	e.MediaType = mediaType
	sum, _ := e.sum()
	// The decoder takes a key in any case and any number of times, so the bytes are compared too.
	encoded, _ := json.Marshal(e)
	switch {
	case err == nil && sum == e.Sum && bytes.Equal(encoded, whole) && len(e.Signatures) <= maxSignatures:
		return e, nil
	case sum != e.Sum && claimed != mediaType && strings.HasPrefix(claimed, mediaTypePrefix):
		return e, failure.Input.Errorf("its format is %.100q, but this bundler reads site files of %s; use the bundler that built it, or a newer one", claimed, mediaType)
	case sum == e.Sum, claimed == mediaType, opening.Match(data):
		return e, errDamaged
	}
	return e, errOther
}

var stringLiteral = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// canonical returns JSON without white space, and with each string spelt as encoding/json does. Tools that indent JSON
// disagree on which characters to escape.
func canonical(data []byte) ([]byte, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil {
		return nil, err
	}
	return stringLiteral.ReplaceAllFunc(compact.Bytes(), func(literal []byte) []byte {
		// Neither call can fail on a string of valid JSON.
		var text string
		_ = json.Unmarshal(literal, &text)
		spelt, _ := json.Marshal(text)
		return spelt
	}), nil
}

func decodeStrictly[T envelope | Site](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}
