package store

import (
	"context"
	"crypto/rand"
	"os"
)

// Scratch returns a Partial that cannot be committed or resumed. Its file is on the store's disk but has no name, so its
// space is freed when it is closed or the process ends, even by kill -9.
func (s *Store) Scratch() (*Partial, error) {
	p, err := s.Resume(context.Background(), "", rand.Text(), nil)
	if err != nil {
		return nil, err
	}
	p.remove()
	p.scratch = true
	return p, nil
}

// Detach takes the bytes held out of the store, as a file that has no name and that the caller must close. Afterwards
// only Blob and Close may be called.
func (p *Partial) Detach() *os.File {
	p.remove()
	file := p.file
	p.file = nil
	return file
}
