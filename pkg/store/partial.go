package store

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bundler/bundler/internal/base/stream"
)

const (
	lockPoll         = 25 * time.Millisecond
	checkpointEvery  = 8 << 20
	checkpointSuffix = ".checkpoint"
	// hashBatch is large enough that waking another core for it costs little.
	hashBatch = 2 * stream.Piece
)

var batches = sync.Pool{New: func() any { return new([hashBatch]byte) }}

// filling counts the calls of ReadFrom in progress. Once there is one for each core, handing the hashing to another
// goroutine costs time and gains none.
var filling atomic.Int64

// Partial is a blob that is being written, by one writer at a time. Its bytes survive Close and kill -9, for Resume.
type Partial struct {
	store     *Store
	file      *os.File
	note      string
	want      Digest
	hash      Hasher
	validator string
	scratch   bool
	follower  *Follower // may be nil
}

// checkpoint records the hash of a partial's start. It detects damage in a download that has no digest to verify.
type checkpoint struct {
	Validator string `json:"validator"`
	Prefix    Blob   `json:"prefix"`
}

// Resume locks the partial write of the blob want or, if want is empty, of whatever comes from source. If another
// writer holds it, Resume calls waiting, if not nil, and waits. That writer may finish the blob, so call Stat next.
func (s *Store) Resume(ctx context.Context, want Digest, source string, waiting func()) (*Partial, error) {
	key := BlobOf([]byte("source\n" + source)).Digest
	if want != "" {
		if _, err := ParseDigest(string(want)); err != nil {
			return nil, err
		}
		key = want
	}
	name := partialDir + "/" + key.Hex()
	f, err := tryLock(s.path(name))
	if errors.Is(err, errBusy) && waiting != nil {
		waiting()
	}
	for errors.Is(err, errBusy) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lockPoll):
		}
		f, err = tryLock(s.path(name))
	}
	if err != nil {
		return nil, s.writeError(err)
	}
	p := &Partial{store: s, file: f, note: name + checkpointSuffix, want: want}
	if err := p.load(ctx); err != nil {
		_ = f.Close()
		return nil, err
	}
	p.follow()
	return p, nil
}

// load hashes the bytes on disk. Restoring a saved hash state would be quicker, but would miss later damage to them.
func (p *Partial) load(ctx context.Context) error {
	info, err := p.file.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	saved := checkpoint{Prefix: Blob{Size: info.Size()}}
	if p.want == "" && !p.store.readNote(p.note, &saved) {
		return p.Reset("")
	}
	err = hashFile(ctx, &p.hash, p.file, saved.Prefix.Size)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil || p.want == "" && p.hash.Blob() != saved.Prefix {
		return p.Reset("")
	}
	p.validator = saved.Validator
	return p.store.writeError(p.file.Truncate(p.Size()))
}

// Size returns the number of bytes held.
func (p *Partial) Size() int64 { return p.hash.size }

// Blob identifies the bytes held.
func (p *Partial) Blob() Blob { return p.hash.Blob() }

// Validator returns what Reset was given for the bytes held.
func (p *Partial) Validator() string { return p.validator }

// Reset discards the bytes held. validator identifies the version of the source that the next bytes come from, as an
// HTTP ETag does. With neither a digest nor a validator, a write cannot be resumed safely, so Close discards it.
func (p *Partial) Reset(validator string) error {
	if p.Size() > 0 {
		p.follower.finish(errNotFollowed)
	}
	// Truncate only if needed: on close, ext4 flushes a file that was truncated to zero, even if it was already empty.
	if info, err := p.file.Stat(); err != nil || info.Size() > 0 {
		if err := p.file.Truncate(0); err != nil {
			return p.store.writeError(err)
		}
	}
	p.hash, p.validator = Hasher{}, validator
	return nil
}

// Write appends and hashes b.
func (p *Partial) Write(b []byte) (int, error) {
	n, err := p.writeAt(b, p.Size())
	p.absorb(b[:n])
	return n, err
}

// ReadFrom appends and hashes the rest of r. Each read is written at once, and hashed during later ones, so r must not
// call p's methods. An error of r's is returned as it is.
func (p *Partial) ReadFrom(r io.Reader) (int64, error) {
	next, last := batches.Get().(*[hashBatch]byte), batches.Get().(*[hashBatch]byte)
	defer batches.Put(next)
	defer batches.Put(last)
	var hashing sync.WaitGroup
	defer hashing.Wait()
	filling.Add(1)
	defer filling.Add(-1)
	cores := int64(runtime.GOMAXPROCS(0))
	for start, end := p.Size(), p.Size(); ; {
		written, err := p.writeFrom(r, next[end%hashBatch:], end)
		end += int64(len(written))
		hashing.Wait()
		if filling.Load() >= cores {
			p.absorb(written)
		} else {
			hashing.Go(func() { p.absorb(written) })
			next, last = last, next
		}
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a connection that was cut
			return end - start, nil
		} else if err != nil {
			return end - start, err
		}
	}
}

// writeFrom fills buf from r, and returns the part of it that is also in the file, at offset.
func (p *Partial) writeFrom(r io.Reader, buf []byte, offset int64) (written []byte, err error) {
	filled := 0
	for filled < len(buf) && err == nil {
		at := offset + int64(filled)
		n, readErr := r.Read(buf[filled:][:stream.Piece-at%stream.Piece])
		n, err = p.writeAt(buf[filled:][:n], at)
		filled, err = filled+n, cmp.Or(err, readErr)
	}
	return buf[:filled], err
}

func (p *Partial) writeAt(b []byte, offset int64) (int, error) {
	n, err := p.file.WriteAt(b, offset)
	stream.Wrote(p.file, int64(n), offset+int64(n))
	return n, p.store.writeError(err)
}

// absorb adds bytes that the file holds to the hash.
func (p *Partial) absorb(b []byte) {
	_, _ = p.hash.Write(b)
	p.follower.advance(p.Size())
	if p.Size()/checkpointEvery > (p.Size()-int64(len(b)))/checkpointEvery {
		p.checkpoint()
	}
}

func (p *Partial) checkpoint() {
	if p.want == "" && p.validator != "" && !p.scratch {
		_ = p.store.writeNote(p.note, checkpoint{p.validator, p.Blob()})
	}
}

// Commit turns the bytes held into a blob, which List shows under name. It returns a *MismatchError if they are not the
// blob that Resume was asked for. After success only Close may be called.
func (p *Partial) Commit(name string) (Blob, error) {
	s, blob := p.store, p.Blob()
	if p.want != "" && blob.Digest != p.want {
		return Blob{}, &MismatchError{Want: Blob{Digest: p.want}, Got: blob}
	}
	if _, ok := s.Stat(blob.Digest); ok {
		// The older file stays, as bundles may share its inode.
		p.remove()
		return blob, p.release()
	}
	defer s.use()()
	settled := settle(p.file)
	s.setRecord(blob.Digest, record{Name: name, Stamp: settled, Boot: thisBoot()})
	path := s.blobPath(blob.Digest)
	_ = os.Remove(s.path(p.note))
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.Rename(p.file.Name(), path)); err != nil {
		return Blob{}, s.writeError(err)
	}
	// This follows the rename, so that a killed process never leaves a read-only partial.
	makeReadOnly(p.file)
	if err := p.release(); err != nil { // NFS reports a failed write only now
		_ = os.Remove(path)
		return Blob{}, err
	}
	s.written.Store(blob.Digest, true)
	s.noteUse(blob.Digest, settled)
	p.follower.finish(io.EOF)
	return blob, nil
}

// Close releases the lock, and keeps the bytes held if the write can be resumed.
func (p *Partial) Close() error {
	p.follower.finish(errNotFollowed)
	if p.file == nil {
		return nil
	}
	if p.Size() == 0 || p.want == "" && p.validator == "" {
		p.remove()
	} else {
		p.checkpoint()
	}
	return p.release()
}

func (p *Partial) remove() {
	_ = os.Remove(p.store.path(p.note))
	_ = os.Remove(p.file.Name())
}

func (p *Partial) release() error {
	f := p.file
	p.file = nil
	return p.store.writeError(f.Close())
}
