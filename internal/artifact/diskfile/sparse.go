package diskfile

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash"

	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/disk/qcow2"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// sparseAnnotation holds Digests.Sparse in a signature.
const sparseAnnotation = "bundler/sparse-digest/v1"

// Digests are what an image's signature covers. Either one identifies every byte of the file.
type Digests struct {
	// Whole is the file's SHA-256, which cosign checks. It takes as long for a hole as for content.
	Whole store.Digest
	// Sparse is the SHA-256 of a list: a line with the file's size, and a line with the number and the SHA-256 of each
	// MiB that is not all zeros. It is empty for a qcow2 or an ISO, which have no holes to skip.
	Sparse store.Digest
}

func (d Digests) annotations() map[string]string {
	if d.Sparse == "" {
		return nil
	}
	return map[string]string{sparseAnnotation: string(d.Sparse)}
}

// Hash reads an image once, for signing.
func Hash(ctx context.Context, path string, progress Progress) (Digests, error) {
	file, size, err := openRegular(path)
	if err != nil {
		return Digests{}, err
	}
	defer file.Close()
	span := Span{File: file, Size: size}
	if span.isDense() {
		whole, err := hashFile(ctx, span, progress, addChunk)
		return Digests{Whole: whole}, err
	}
	list := newChunkList(size)
	whole, err := hashFile(ctx, span, progress, func(h hash.Hash, c chunk) error {
		if !c.zero {
			list.add(c)
		}
		return addChunk(h, c)
	})
	return Digests{Whole: whole, Sparse: list.digest()}, err
}

// HashAgain is Hash for an image that one of keys may have signed. If so, that signature vouches for the file's
// SHA-256, and the holes are skipped. Another key's claim is never taken over, since it cannot be checked.
func HashAgain(ctx context.Context, path string, keys []*sign.PublicKey, progress Progress) (Digests, error) {
	verified, err := Open(ctx, path, keys, progress)
	if err != nil {
		return Hash(ctx, path, progress)
	}
	return verified.digests, verified.Close()
}

func (s Span) isDense() bool {
	magic := make([]byte, len(qcow2.Magic))
	if s.readAt(magic, 0) == nil && string(magic) == qcow2.Magic {
		return true
	}
	_, err := iso.ReadHead(s.File)
	return err == nil
}

// chunkList hashes the list that Digests.Sparse describes.
type chunkList struct{ lines store.Hasher }

func newChunkList(size int64) *chunkList {
	l := &chunkList{}
	_, _ = fmt.Fprintf(&l.lines, "%d\n", size)
	return l
}

// add lists a chunk, and returns its SHA-256.
func (l *chunkList) add(c chunk) [sha256.Size]byte {
	sum := sha256.Sum256(c.data)
	_, _ = fmt.Fprintf(&l.lines, "%d %x\n", c.index, sum)
	return sum
}

func (l *chunkList) digest() store.Digest { return l.lines.Blob().Digest }

// pinSparse is pin by the sparse digest, which it returns. The result has no Digest.
func pinSparse(ctx context.Context, span Span, progress Progress) (*Verified, store.Digest, error) {
	v, list := &Verified{Size: span.Size, span: span, marks: map[int64]mark{}}, newChunkList(span.Size)
	_, err := hashFile(ctx, span, progress, func(_ hash.Hash, c chunk) error {
		if !c.zero {
			v.marks[c.index] = mark{after: list.add(c)}
		}
		return nil
	})
	return v, list.digest(), err
}
