package stream

import "io"

// Pipe returns a reader of what write writes, which ends with write's error. Close makes further writes fail, and waits
// for write to return.
func Pipe(write func(io.Writer) error) io.ReadCloser {
	r, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.CloseWithError(write(w))
	}()
	return pipe{r, done}
}

type pipe struct {
	*io.PipeReader
	done chan struct{}
}

func (p pipe) Close() error {
	err := p.PipeReader.Close()
	<-p.done
	return err
}
