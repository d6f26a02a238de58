// Package derived caches what a build computes from its inputs, so that the next build can skip the work.
package derived

import (
	"bytes"
	"encoding/json"

	"github.com/bundler/bundler/pkg/store"
)

const maxSize = 128 << 20

// Load returns what Save stored under tag. A value that is missing or damaged is not ok, and must be computed again.
func Load[T any](blobs *store.Store, tag string) (T, bool) {
	var value, none T
	digest, ok := blobs.Tag(tag)
	if !ok {
		return none, false
	}
	if data, err := blobs.Read(digest, maxSize); err != nil || json.Unmarshal(data, &value) != nil {
		return none, false
	}
	return value, true
}

// Save stores value as JSON under tag.
func Save(blobs *store.Store, tag string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	blob, err := blobs.Put(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return blobs.SetTag(tag, blob.Digest)
}

// Put stores data unless the store already has it, because every write waits for an fsync.
func Put(blobs *store.Store, data []byte) (store.Blob, error) {
	if blob, ok := blobs.Stat(store.BlobOf(data).Digest); ok {
		return blob, nil
	}
	return blobs.Put(bytes.NewReader(data))
}
