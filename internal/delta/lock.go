package delta

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/lock"
	"github.com/bundler/bundler/pkg/store"
)

// sniffSize is room for a lock's heading, and for comments above it.
const sniffSize = 4 << 10

// IsLock reports whether path is a regular file that is named or begins as a lock. It may yet be a damaged one.
func IsLock(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, sniffSize))
	// A tar may hold a lock near its start, or have a lock's name.
	if len(head) > 262 && string(head[257:262]) == "ustar" {
		return false
	}
	// Without its zeros, UTF-16 reads as ASCII.
	return strings.EqualFold(filepath.Ext(path), ".lock") || bytes.Contains(bytes.ReplaceAll(head, []byte{0}, nil), []byte("bundler/lock/"))
}

// OfLock is OfPins for a lock's text.
func OfLock(data []byte) (Base, error) {
	locked, err := lock.Decode(bytes.NewReader(data))
	if err != nil {
		return Base{}, failure.Input.Mark(err)
	}
	return OfPins(locked)
}

// OfPins names only what every bundle built with the lock holds as a layer.
func OfPins(locked *lock.Lock) (Base, error) {
	encoded, err := locked.Encode()
	if err != nil {
		return Base{}, err
	}
	own := store.BlobOf(encoded)
	base := Base{Lock: own.Digest, Blobs: map[store.Digest]int64{own.Digest: own.Size}}
	for _, platform := range locked.Platforms {
		for _, archive := range platform.ImageArchives {
			base.Blobs[archive.Digest] = archive.Size
		}
	}
	return base, nil
}
