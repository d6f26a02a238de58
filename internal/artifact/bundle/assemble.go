package bundle

import (
	"bytes"
	"context"
	"io"

	"github.com/bundler/bundler/pkg/store"
)

var zeros [tarEnd]byte

// assemble streams a file that is made of several layers, with one of them open at a time.
func (p *Platform) assemble(ctx context.Context, entry Entry, use func(Entry, io.Reader) error) error {
	var readers []io.Reader
	var current io.ReadCloser
	release := func() {
		if current != nil {
			_ = current.Close()
		}
	}
	defer release()
	add := func(blob store.Blob) {
		if blob == empty {
			return
		}
		readers = append(readers, &lazyReader{open: func() (_ io.Reader, err error) {
			release()
			current, err = p.OpenLayer(ctx, blob.Digest)
			return current, err
		}})
	}

	if len(entry.Parts) > 0 {
		for _, part := range entry.Parts {
			add(part)
		}
		return use(entry, store.Verify(io.MultiReader(readers...), entry.Content()))
	}
	for _, member := range entry.Tar {
		header, err := member.header()
		if err != nil {
			return err
		}
		readers = append(readers, bytes.NewReader(header))
		add(member.blob())
		readers = append(readers, bytes.NewReader(zeros[:member.padding()]))
	}
	return use(entry, io.MultiReader(append(readers, bytes.NewReader(zeros[:]))...))
}

type lazyReader struct {
	open func() (io.Reader, error)
	r    io.Reader
}

func (l *lazyReader) Read(p []byte) (int, error) {
	if l.r == nil {
		r, err := l.open()
		if err != nil {
			return 0, err
		}
		l.r = r
	}
	return l.r.Read(p)
}
