package lock

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/base/yamlout"
	"github.com/bundler/bundler/pkg/store"
)

const (
	apiVersion = "bundler/lock/v1"
	heading    = "# Written by bundler. Commit it beside the profile; refresh it with `bundler lock --update`.\n"

	// MaxSize is room for about 50,000 inputs.
	MaxSize = 16 << 20
)

type document struct {
	APIVersion string `json:"apiVersion"`
	Lock
}

// PathFor returns the path of a profile's lock: edge.lock for edge.yaml.
func PathFor(profile string) string {
	switch ext := filepath.Ext(profile); strings.ToLower(ext) {
	case ".yaml", ".yml", ".json":
		profile = strings.TrimSuffix(profile, ext)
	}
	return profile + ".lock"
}

// Encode returns the lock in canonical form, so equal locks give equal bytes. The error is always nil.
func (l *Lock) Encode() ([]byte, error) { return l.encode(), nil }

func (l *Lock) encode() []byte {
	return append([]byte(heading), yamlout.Style{Quote: quote}.Marshal(document{apiVersion, *l})...)
}

// plain matches the names, URLs and versions that every YAML parser reads as strings without quotes.
var plain = regexp.MustCompile(`^(([a-z]+[./:-]|\d+\.\d+[.-])[\w./:%+~@=&?-]*\w|[a-z]+\d[\w-]*|[a-z]{6,})$`)

func quote(text string) string {
	if plain.MatchString(text) {
		return text
	}
	// YAML cannot hold invalid UTF-8, and reads such a byte back as Latin-1. Writing it that way keeps the lock stable.
	var runes []rune
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd") {
			r = rune(text[i])
		}
		runes = append(runes, r)
	}
	return strconv.Quote(string(runes))
}

// Read opens a lock file. If there is none, the error matches fs.ErrNotExist.
func Read(path string) (*Lock, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, failure.Input.Mark(err)
	}
	defer file.Close()
	l, err := Decode(file)
	if err != nil {
		problems := failure.Problems(err)
		for i := range problems {
			problems[i].File = path
		}
		err = failure.WithProblems(err, problems...)
		return nil, failure.Input.Errorf("%s: %w; restore it from version control, or delete it to pin everything afresh", path, err)
	}
	return l, nil
}

// Decode reads a lock, and rejects unknown fields, since ignoring one would silently drop a pin.
func Decode(r io.Reader) (*Lock, error) {
	data, err := bytesize.ReadAll(r, MaxSize)
	switch {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(data, []byte("<<<<<<< ")), bytes.Contains(data, []byte("\n<<<<<<< ")):
		return nil, errors.New("holds an unresolved merge conflict")
	}

	var report yamldoc.Report
	var fields map[string]any
	if root := yamldoc.Parse("lock", data, &report); root != nil {
		fields = yamldoc.Root(root, &report).Data()
	}
	if err := report.Err(); err != nil {
		return nil, err
	}
	if version, _ := fields["apiVersion"].(string); version != apiVersion {
		return nil, fmt.Errorf("apiVersion is %.40q, but this bundler reads %s", version, apiVersion)
	}
	if data, err = json.Marshal(fields); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	var doc document
	if err := decoder.Decode(&doc); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	if err := doc.check(); err != nil {
		return nil, err
	}
	return &doc.Lock, nil
}

func (l *Lock) check() error {
	if l.RKE2.Version.Release == 0 || len(l.Platforms) == 0 {
		return errors.New("pins no RKE2 release")
	}
	for _, arch := range l.Arches() {
		if base := l.Platforms[arch].Base; base != nil && !base.complete() {
			return fmt.Errorf("the base of %s needs a digest and one of tar (with size), layout and image", arch)
		}
	}
	empty := store.BlobOf(nil)
	for _, input := range l.Inputs() {
		if input.URL == "" || input.Digest == "" || input.Size <= 0 && input.Blob() != empty {
			return fmt.Errorf("the entry %q lacks its url, size or digest", cmp.Or(input.URL, string(input.Digest)))
		}
	}
	for _, blob := range l.Layers() {
		if blob.Digest == "" || blob.Size < 0 {
			return fmt.Errorf("a blob of %d bytes, with the digest %q, lacks its size or digest", blob.Size, blob.Digest)
		}
	}
	// A missing digest decodes as "" without an error, but fails to parse in a round trip through JSON.
	if written, err := json.Marshal(l); err != nil || json.Unmarshal(written, new(Lock)) != nil {
		return errors.New("an entry lacks its digest, as when the file is cut short")
	}
	return nil
}

// Write atomically replaces the file at path, following symbolic links, and preserves its access.
func (l *Lock) Write(path string) error { return userfile.Write(path, l.encode()) }

// Equal reports whether two locks pin the same things. other may be nil.
func (l *Lock) Equal(other *Lock) bool {
	return other != nil && bytes.Equal(l.encode(), other.encode())
}

// sniffSize is room for many comments above the first key.
const sniffSize = 64 << 10

var (
	versionLine = regexp.MustCompile(`apiVersion["']?\s*:\s*["']?bundler/lock/`)
	headingLine = []byte(heading[:len("# Written by bundler. Commit it")])
)

// Is reports whether path is a lock file, even a damaged one, judging by its name or its first lines.
func Is(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	named := strings.EqualFold(filepath.Ext(path), ".lock")
	file, err := os.Open(path)
	if err != nil {
		return named
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, sniffSize))
	// A tar may hold a lock near its start.
	if bytes.HasPrefix(head[min(257, len(head)):], []byte("ustar")) {
		return false
	}
	head = textfile.Decode(head)
	return named || versionLine.Match(head) || bytes.Contains(head, headingLine)
}
