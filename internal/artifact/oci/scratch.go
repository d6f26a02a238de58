package oci

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// Scratch is a hidden folder for files that are not whole yet. One that a killed
// program left behind is removed by the next Scratch or Writer beside it.
type Scratch struct {
	Dir  string
	lock io.Closer
}

// NewScratch makes one in parent.
func NewScratch(parent string) (*Scratch, error) {
	removeLeftovers(parent)
	for {
		dir, err := os.MkdirTemp(parent, tempPrefix)
		if err != nil {
			return nil, err
		}
		// Until it is locked, another program may take the folder for a leftover.
		if lock, err := lockDir(dir, wait); err == nil {
			return &Scratch{Dir: dir, lock: lock}, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
}

// Close removes the folder with all that is still in it.
func (s *Scratch) Close() error { return errors.Join(os.RemoveAll(s.Dir), s.lock.Close()) }
