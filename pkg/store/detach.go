package store

import "os"

// Detach takes the bytes held out of the store, as a file that has no name and that the caller must close. Afterwards
// only Blob and Close may be called.
func (p *Partial) Detach() *os.File {
	p.remove()
	file := p.file
	p.file = nil
	return file
}
