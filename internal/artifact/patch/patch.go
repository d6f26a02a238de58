// Package patch reads and writes patches. A patch holds recipes, each of which makes new content out of content that
// its reader has already. Nothing in a patch is trusted: the caller asks for content by a digest that a signature
// covers, and checks what it gets.
//
// A patch is the line "bundler-patch 1", the length of its index in four little-endian bytes, the index as JSON under
// zstd, and the diffs.
package patch

import (
	"errors"
	"fmt"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// Version is the format's version.
const Version = 1

const (
	magic = "bundler-patch "

	// The index is held in memory. Its commas bound the number of values in it.
	maxIndex  = 16 << 20
	maxCommas = 1 << 20
	// maxDepth is how many encoders may feed each other.
	maxDepth = 4
	// An address in a diff is the number of a source, followed by offsetBits bits of an offset in it.
	offsetBits = 40
	maxSize    = 1 << offsetBits

	// MaxRatio bounds the work that a patch can ask for. Before it is packed, content has at most that many times its
	// size, plus allowance. The same holds for what is unpacked from each piece that the reader has.
	MaxRatio  = 128
	allowance = 64 << 20
)

// Held names content that the reader of a patch must have.
type Held struct {
	store.Blob
	// Archive, if set, is the digest of one of RKE2's image archives, and Blob is among the repack.Blobs of that.
	Archive store.Digest `json:"archive,omitempty"`
}

type index struct {
	// Encoders has the fingerprint of each encoder that a step names.
	Encoders map[Encoder]store.Digest `json:"encoders,omitempty"`
	Sources  []source                 `json:"sources,omitempty"`
	Recipes  map[store.Digest]recipe  `json:"recipes"`
}

// source is either held, or unpacked from spans of the source numbered From, which comes earlier.
type source struct {
	Held  *Held  `json:"held,omitempty"`
	From  int    `json:"from,omitempty"`
	Spans []Span `json:"spans,omitempty"`
}

type recipe struct {
	Size  int64  `json:"size"`
	Steps []step `json:"steps,omitempty"`
}

// step is either a diff, or an encoder and the steps that feed it.
type step struct {
	// Offset counts from the end of the index. Size is that of the diff's output, and Reads lists its sources.
	Offset int64 `json:"offset,omitempty"`
	Length int64 `json:"length,omitempty"`
	Size   int64 `json:"size,omitempty"`
	Reads  []int `json:"reads,omitempty"`

	Encoder Encoder `json:"encoder,omitempty"`
	Steps   []step  `json:"steps,omitempty"`
}

// Damaged marks a fault that was found in a patch.
func Damaged(err error) error { return failure.Verification.Errorf("the patch is damaged: %w", err) }

func inRange(sizes ...int64) bool {
	for _, size := range sizes {
		if size < 0 || size >= maxSize {
			return false
		}
	}
	return true
}

func (s source) size() (size int64) {
	if s.Held != nil {
		return s.Held.Size
	}
	for _, span := range s.Spans {
		size += span.Size
	}
	return size
}

// check refuses an index that points outside itself or the data, or that asks for work out of proportion.
func (x *index) check(dataSize int64) error {
	sizes := make([]int64, len(x.Sources))
	for i, s := range x.Sources {
		if err := checkSource(s, sizes[:i]); err != nil {
			return fmt.Errorf("source %d: %w", i, err)
		}
		sizes[i] = s.size()
	}
	if err := x.checkUnpacking(); err != nil {
		return err
	}
	for digest, r := range x.Recipes {
		work, err := x.checkSteps(r.Steps, dataSize, 0)
		if err == nil && (!inRange(r.Size) || work > MaxRatio*r.Size+allowance) {
			err = fmt.Errorf("it packs %d bytes into %d", work, r.Size)
		}
		if err != nil {
			return fmt.Errorf("the recipe for %s: %w", digest, err)
		}
	}
	return nil
}

// checkUnpacking charges each span to the held content that it comes from. A node verifies the size only of what it
// uses, so the size that a patch claims for one piece must not pay for unpacking another. All share one allowance.
func (x *index) checkUnpacking() error {
	origins := make([]*Held, len(x.Sources))
	work := map[store.Blob]int64{}
	var excess int64
	for i, s := range x.Sources {
		origins[i] = s.Held
		if s.Held != nil {
			continue
		}
		origins[i] = origins[s.From]
		held := origins[i].Blob
		excess -= max(work[held]-MaxRatio*held.Size, 0)
		for _, span := range s.Spans {
			work[held] += max(span.Size, span.Length)
		}
		excess += max(work[held]-MaxRatio*held.Size, 0)
		if excess > allowance {
			return fmt.Errorf("it unpacks %d bytes from %d", work[held], held.Size)
		}
	}
	return nil
}

// checkSource takes the sizes of the sources that come before s.
func checkSource(s source, earlier []int64) error {
	if s.Held == nil && (s.From < 0 || s.From >= len(earlier)) || s.Held != nil && len(s.Spans) > 0 {
		return errors.New("it is neither held nor made from an earlier source")
	}
	if s.Held != nil {
		if _, err := store.ParseDigest(string(s.Held.Digest)); err != nil {
			return err
		}
	}
	for _, span := range s.Spans {
		if !inRange(span.Offset, span.Length, span.Size) || span.Offset+span.Length > earlier[s.From] {
			return errors.New("a span is out of bounds")
		}
	}
	if !inRange(s.size()) {
		return errors.New("its size is out of bounds")
	}
	return nil
}

// checkSteps returns the bytes that the steps read and that their diffs make.
func (x *index) checkSteps(steps []step, dataSize int64, depth int) (work int64, err error) {
	for _, s := range steps {
		if !inRange(s.Offset, s.Length, s.Size) || s.Offset+s.Length > dataSize {
			return 0, errors.New("a diff is out of bounds")
		}
		for _, n := range s.Reads {
			if n < 0 || n >= len(x.Sources) {
				return 0, fmt.Errorf("there is no source %d", n)
			}
		}
		work += s.Size + s.Length
		if s.Encoder == "" && len(s.Steps) == 0 {
			continue
		}
		if x.Encoders[s.Encoder] == "" || depth == maxDepth {
			return 0, fmt.Errorf("the encoder %.40q has no fingerprint, or lies beneath %d others", s.Encoder, maxDepth)
		}
		inner, err := x.checkSteps(s.Steps, dataSize, depth+1)
		if err != nil {
			return 0, err
		}
		work += inner
	}
	return work, nil
}
