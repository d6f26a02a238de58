package bytesize

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// ErrTooLarge is wrapped by every error that this package returns for input over its limit.
var ErrTooLarge = errors.New("larger than the limit")

func tooLarge(limit int64) error { return fmt.Errorf("%w of %s", ErrTooLarge, Size(limit)) }

// ReadAll is io.ReadAll for at most limit bytes. It stops reading as soon as there are more.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge(limit)
	}
	return data, err
}

// ReadFile is os.ReadFile for a file of at most limit bytes. It may be a pipe or a device that never ends.
func ReadFile(name string, limit int64) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() <= limit {
		data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
		if n, err := data.ReadFrom(io.LimitReader(file, limit+1)); n <= limit {
			return data.Bytes(), err
		}
	}
	return nil, &fs.PathError{Op: "read", Path: name, Err: tooLarge(limit)}
}

// Buffer collects up to Limit bytes. Once a write would exceed that, it and all later writes fail.
type Buffer struct {
	Limit int64
	data  bytes.Buffer
	err   error
}

func (b *Buffer) Write(p []byte) (int, error) {
	if int64(b.data.Len()+len(p)) > b.Limit {
		b.err = tooLarge(b.Limit)
	}
	if b.err != nil {
		return 0, b.err
	}
	return b.data.Write(p)
}

// Bytes returns the data written so far.
func (b *Buffer) Bytes() []byte { return b.data.Bytes() }

// Err returns the error of a rejected write. Check it first if a subprocess writes here: the process dies of a broken
// pipe, and its exit status hides the cause.
func (b *Buffer) Err() error { return b.err }
