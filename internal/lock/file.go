package lock

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/google/renameio/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bundler/bundler/internal/bytesize"
	"github.com/bundler/bundler/internal/failure"
)

const (
	apiVersion = "bundler/lock/v1"
	heading    = "# Written by bundler. Commit it beside the profile; refresh it with `bundler lock --update`.\n"

	// MaxSize is room for about 50,000 inputs.
	MaxSize = 16 << 20
)

type header struct {
	APIVersion string `json:"apiVersion"`
}

type document struct {
	Header header `json:",inline"`
	Lock   Lock   `json:",inline"`
}

// PathFor returns the place of a profile's lock: edge.yaml has edge.lock beside it.
func PathFor(profile string) string {
	switch ext := filepath.Ext(profile); strings.ToLower(ext) {
	case ".yaml", ".yml", ".json":
		profile = strings.TrimSuffix(profile, ext)
	}
	return profile + ".lock"
}

// Encode returns the lock's one spelling, so equal locks give equal bytes.
func (l *Lock) Encode() ([]byte, error) {
	body, err := yaml.MarshalWithOptions(document{header{apiVersion}, *l}, yaml.IndentSequence(true))
	return append([]byte(heading), body...), err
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
		return nil, failure.Input.Errorf("%s: %w; restore it from version control, or delete it to pin everything afresh", path, err)
	}
	return l, nil
}

// Decode reads a lock strictly: a pin that it did not understand would be a pin lost.
func Decode(r io.Reader) (*Lock, error) {
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(r, MaxSize+1), unicode.BOMOverride(transform.Nop)))
	switch {
	case err != nil:
		return nil, err
	case len(data) > MaxSize:
		return nil, fmt.Errorf("larger than the limit of %s", bytesize.Size(MaxSize))
	case bytes.Contains(data, []byte("\n<<<<<<< ")):
		return nil, errors.New("holds an unresolved merge conflict")
	}

	var head header
	if err := yaml.Unmarshal(data, &head); err != nil {
		return nil, errors.New(yaml.FormatError(err, false, false))
	}
	if head.APIVersion != apiVersion {
		return nil, fmt.Errorf("apiVersion is %.40q, but this bundler reads %s", head.APIVersion, apiVersion)
	}
	var doc document
	if err := yaml.UnmarshalWithOptions(data, &doc, yaml.Strict()); err != nil {
		return nil, errors.New(yaml.FormatError(err, false, false))
	}
	return &doc.Lock, doc.Lock.check()
}

func (l *Lock) check() error {
	if l.RKE2.Version.Release == 0 || len(l.Platforms) == 0 {
		return errors.New("pins no RKE2 release")
	}
	for _, input := range l.Inputs() {
		if input.URL == "" || input.Digest == "" || input.Size < 0 {
			return fmt.Errorf("the entry %q lacks its url, size or digest", input.URL+string(input.Digest))
		}
	}
	return nil
}

// Write replaces the file at path in one step.
func (l *Lock) Write(path string) error {
	data, err := l.Encode()
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, data, 0o644, renameio.WithTempDir(filepath.Dir(path)))
}

// Equal reports whether two locks pin the same things. other may be nil.
func (l *Lock) Equal(other *Lock) bool {
	if other == nil {
		return false
	}
	mine, err := l.Encode()
	theirs, otherErr := other.Encode()
	return err == nil && otherErr == nil && bytes.Equal(mine, theirs)
}
