// Package recoverykey turns a user's recovery key into the keys of LUKS2 key slots.
package recoverykey

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/disk/luks"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// NewKey is the remedy for a missing or unsuitable key. Hexadecimal is easy to type on a console with any keyboard.
const NewKey = "make one with `openssl rand -hex 16 >recovery.key`"

const (
	// Whoever has the drive can guess without limit, so a key must be long, and not one character or word repeated.
	minLength, minDistinct = 20, 8
	// maxLength is below the 512 bytes that cryptsetup reads from a terminal.
	maxLength = 256
	maxFile   = 4 << 10
)

// Read derives the slots' keys from the file at path, or from stdin if path is "-". Its errors never quote the key.
func Read(path string, stdin io.Reader) (*bootspec.Recovery, error) {
	source, err := userfile.OpenSecret(path, stdin)
	if err != nil {
		return nil, failure.Input.Errorf("the recovery key's file cannot be opened (%w); name a file that holds the key, or %s", err, NewKey)
	}
	defer source.Close()
	saved, err := bytesize.ReadAll(source, maxFile)
	if err != nil {
		return nil, failure.Input.Errorf("the recovery key in %s cannot be read: %w; %s", path, err, NewKey)
	}
	typed := Typed(textfile.Decode(saved))
	if err := check(typed); err != nil {
		return nil, failure.Input.Errorf("the recovery key in %s %w; %s", path, err, NewKey)
	}
	// `cryptsetup --key-file` takes every byte of a file, with its newline, and a person types only the text.
	var recovery bootspec.Recovery
	for _, passphrase := range slices.CompactFunc([][]byte{typed, saved}, bytes.Equal) {
		derived, err := luks.ForPassphrase(passphrase)
		if err != nil {
			return nil, err
		}
		recovery.Keys = append(recovery.Keys, derived)
	}
	return &recovery, nil
}

// Typed returns the recovery key in a line of text.
func Typed(line []byte) []byte { return bytes.TrimSpace(line) }

func check(key []byte) error {
	distinct := len(slices.Compact(slices.Sorted(slices.Values(key))))
	switch {
	case slices.ContainsFunc(key, func(c byte) bool { return c < ' ' || c > '~' }):
		return errors.New("must be one line of printable ASCII, so that it can be typed on a console")
	case len(key) > maxLength:
		return fmt.Errorf("has more than %d characters", maxLength)
	case len(key) < minLength || distinct < minDistinct || repeats(key):
		return fmt.Errorf("is too easy to guess: it needs %d characters, of which %d differ, and must not repeat itself", minLength, minDistinct)
	}
	return nil
}

// repeats reports whether key is a short text written over and over.
func repeats(key []byte) bool {
	for period := 1; period < minLength && period <= len(key)/2; period++ {
		if bytes.HasPrefix(key, key[period:]) {
			return true
		}
	}
	return false
}
