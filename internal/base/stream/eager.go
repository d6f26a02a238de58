package stream

import (
	"io"
	"os"
)

const stride = 8 << 20

// Wrote takes note that n bytes were written to file, ending at end. After each
// stride it sets the disk to work on them, so that a later sync finds little left to do.
func Wrote(file *os.File, n, end int64) {
	if from, to := (end-n)/stride*stride, end/stride*stride; from < to {
		startWriting(file, from, to-from)
	}
}

// Eager returns a writer to a new file, which calls Wrote.
func Eager(file *os.File) io.Writer { return &eager{file: file} }

type eager struct {
	file *os.File
	size int64
}

func (e *eager) Write(p []byte) (int, error) {
	n, err := e.file.Write(p)
	e.size += int64(n)
	Wrote(e.file, int64(n), e.size)
	return n, err
}
