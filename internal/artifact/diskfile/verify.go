package diskfile

import (
	"context"
	"crypto/sha256"
	"encoding"
	"errors"
	"hash"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// cachedChunks is enough for a qcow2 reader to alternate between tables and data without reading either twice.
const cachedChunks = 8

// Verified is an open image whose signature is valid. ReadAt fails if the file has changed since it was verified.
type Verified struct {
	Digest store.Digest
	Key    *sign.PublicKey
	Size   int64

	digests Digests
	span    Span
	// marks has no entry for a chunk of zeros.
	marks map[int64]mark

	mu     sync.Mutex
	recent []chunk
}

// mark holds the state of the whole file's hash before a chunk, and its sum after it. That lets ReadAt verify the chunk
// again, without the first pass having to hash each chunk twice. With no state, after is the chunk's own sum.
type mark struct {
	before []byte
	after  [sha256.Size]byte
}

// Open checks that one of the keys signed the image, and that every byte is as signed.
func Open(ctx context.Context, path string, keys []*sign.PublicKey, progress Progress) (_ *Verified, err error) {
	file, size, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, file.Close())
		}
	}()
	claims, err := trustedClaims(path, keys)
	if err != nil {
		return nil, err
	}
	v, err := match(ctx, Span{File: file, Size: size}, claims, progress)
	if err != nil {
		return nil, err
	}
	if v == nil {
		return nil, failure.Verification.Errorf("%s is not the file that was signed: it is damaged, cut short, changed by a boot, or from another build than its signature; copy both again", path)
	}
	return v, nil
}

// OpenSpan is Open for bytes whose digest is known beforehand. The result has no Key.
func OpenSpan(ctx context.Context, span Span, digest store.Digest, progress Progress) (*Verified, error) {
	v, err := pin(ctx, span, progress)
	if err != nil {
		return nil, err
	}
	if v.Digest != digest {
		return nil, failure.Verification.Errorf("%s does not hold what was built: it is damaged or cut short; copy the image again, to another medium", span.File.Name())
	}
	return v, nil
}

func pin(ctx context.Context, span Span, progress Progress) (v *Verified, err error) {
	v = &Verified{Size: span.Size, span: span, marks: map[int64]mark{}}
	v.Digest, err = hashFile(ctx, span, progress, v.add)
	return v, err
}

func (v *Verified) add(h hash.Hash, c chunk) error {
	if c.zero {
		return addChunk(h, c)
	}
	before, err := h.(encoding.BinaryMarshaler).MarshalBinary()
	h.Write(c.data)
	v.marks[c.index] = mark{before: before, after: [sha256.Size]byte(h.Sum(nil))}
	return err
}

// ReadAt implements io.ReaderAt.
func (v *Verified) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for n < len(p) {
		at := offset + int64(n)
		if at >= v.Size {
			return n, io.EOF
		}
		data, err := v.chunk(at / chunkSize)
		if err != nil {
			return n, err
		}
		n += copy(p[n:], data[at%chunkSize:])
	}
	return n, nil
}

func (v *Verified) chunk(index int64) ([]byte, error) {
	offset := index * chunkSize
	size := min(chunkSize, v.Size-offset)
	m, marked := v.marks[index]
	if !marked {
		return zeros[:size], nil
	}
	if i := slices.IndexFunc(v.recent, func(c chunk) bool { return c.index == index }); i >= 0 {
		c := v.recent[i]
		v.recent = append(slices.Delete(v.recent, i, i+1), c)
		return c.data, nil
	}
	var data []byte
	if len(v.recent) < cachedChunks {
		data = make([]byte, size, chunkSize)
	} else {
		data = v.recent[0].data[:size]
		v.recent = slices.Delete(v.recent, 0, 1)
	}
	if err := v.span.readAt(data, offset); err != nil {
		return nil, err
	}
	h := sha256.New()
	if m.before != nil {
		if err := h.(encoding.BinaryUnmarshaler).UnmarshalBinary(m.before); err != nil {
			return nil, err
		}
	}
	h.Write(data)
	if [sha256.Size]byte(h.Sum(nil)) != m.after {
		return nil, failure.Verification.Errorf("%s has changed near byte %d since it was verified: something wrote to it, or its medium is failing; copy it again, to another medium", v.span.File.Name(), v.span.Offset+offset)
	}
	v.recent = append(v.recent, chunk{index: index, data: data})
	return data, nil
}

// Close closes the file.
func (v *Verified) Close() error { return v.span.File.Close() }
