package export

import (
	"bufio"
	"cmp"
	"io"
)

const relayBuffer = 1 << 20

// relay writes in large pieces, which a USB stick needs, and on a goroutine of
// its own, so that the next piece is read and hashed meanwhile.
type relay struct {
	*bufio.Writer
	pipe *io.PipeWriter
	done chan error
}

func newRelay(w io.Writer) *relay {
	in, out := io.Pipe()
	r := &relay{Writer: bufio.NewWriterSize(out, relayBuffer), pipe: out, done: make(chan error, 1)}
	go func() {
		_, err := io.CopyBuffer(struct{ io.Writer }{w}, in, make([]byte, relayBuffer))
		_ = in.CloseWithError(err)
		r.done <- err
	}()
	return r
}

// Close returns once all is written.
func (r *relay) Close() error {
	err := r.Flush()
	_ = r.pipe.Close()
	return cmp.Or(<-r.done, err)
}
