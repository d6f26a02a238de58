package serve

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/ship/catalog"
	"github.com/bundler/bundler/pkg/store"
)

// scratch gives random access to the blobs in RKE2's archives. It keeps the layers that the scan for a manifest offers
// it. A request for any other starts a pass that unpacks the rest of that archive. All go into one file, which is
// unlinked, so nothing is left behind after a crash.
type scratch struct {
	life   context.Context
	log    Log
	file   *os.File
	passes sync.WaitGroup
	// writing lets one pass run at a time, since bundles that share a blob would write to the same place.
	writing sync.Mutex
	// streams is a semaphore for the blobs that are read straight from their archives, when the file is unusable.
	streams chan struct{}

	mutex sync.Mutex
	// unusable is set once the file cannot be made, or cannot grow.
	unusable bool
	size     int64
	places   map[store.Digest]*place
	running  map[*catalog.Archive]*pass
}

// place is a blob's position in the file. filled is closed once the blob has been written.
type place struct {
	offset int64
	filled chan struct{}
}

// pass unpacks one archive. err is set once done is closed.
type pass struct {
	done chan struct{}
	err  error
}

func newScratch(life context.Context, dir string, log Log) *scratch {
	s := &scratch{life: life, log: log, streams: make(chan struct{}, maxStreams), places: map[store.Digest]*place{}, running: map[*catalog.Archive]*pass{}}
	var err error
	if s.file, err = os.CreateTemp(dir, "bundler-serve-"); err == nil {
		err = os.Remove(s.file.Name())
	}
	if err != nil {
		s.giveUp(err)
	}
	return s
}

func (s *scratch) giveUp(cause error) {
	if !s.unusable {
		s.unusable = true
		s.log.Warnf("RKE2's images will be slow, since each request must unpack its own: %v; set --scratch-dir to a directory with room for them", cause)
	}
}

// close waits for running passes, so the caller must cancel life first.
func (s *scratch) close() error {
	s.mutex.Lock()
	s.unusable = true
	s.mutex.Unlock()
	s.passes.Wait()
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

func (s *scratch) origin(a *catalog.Archive, d oci.Descriptor) origin {
	if config, ok := a.Config(d.Digest); ok {
		return inMemory(config)
	}
	return func(ctx context.Context) (oci.Section, error) {
		for {
			at, unpacking := s.request(a, d)
			switch {
			case isClosed(at.filled):
				return borrowed{io.NewSectionReader(s.file, at.offset, d.Size)}, nil
			case unpacking == nil:
				return streamSection(ctx, a, d, s.streams), nil
			}
			select {
			case <-ctx.Done():
				return nil, ctx.Err()
			case <-at.filled:
			case <-unpacking.done:
				if unpacking.err != nil && !isClosed(at.filled) {
					return nil, unpacking.err
				}
			}
		}
	}
}

// request returns d's place, and the pass that will fill it, if it is empty and can be filled.
func (s *scratch) request(a *catalog.Archive, d oci.Descriptor) (*place, *pass) {
	at := s.reserve(d)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.unusable || isClosed(at.filled) {
		return at, nil
	}
	if s.running[a] == nil {
		started := &pass{done: make(chan struct{})}
		s.running[a] = started
		s.passes.Go(func() { s.unpack(a, started) })
	}
	return at, s.running[a]
}

func (s *scratch) reserve(d oci.Descriptor) *place {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.places[d.Digest] == nil {
		s.places[d.Digest] = &place{offset: s.size, filled: make(chan struct{})}
		s.size += d.Size
	}
	return s.places[d.Digest]
}

func (s *scratch) lacks(digest store.Digest) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.places[digest] == nil || !isClosed(s.places[digest].filled)
}

func (s *scratch) unpack(a *catalog.Archive, p *pass) {
	s.writing.Lock()
	defer s.writing.Unlock()
	buffer := make([]byte, 256<<10)
	err := a.Unpack(s.life, s.lacks, func(d oci.Descriptor, r io.Reader) error {
		at := s.reserve(d)
		if isClosed(at.filled) { // a search has kept it since this pass began
			return nil
		}
		_, err := io.CopyBuffer(io.NewOffsetWriter(s.file, at.offset), r, buffer)
		if err == nil {
			close(at.filled)
		}
		return err
	})

	s.mutex.Lock()
	defer s.mutex.Unlock()
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Op == "write" {
		s.giveUp(err)
	} else {
		p.err = err
	}
	delete(s.running, a)
	close(p.done)
}

func isClosed(signal chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
