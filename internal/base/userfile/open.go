package userfile

import (
	"errors"
	"io"
	"os"
)

// OpenSecret opens the file at path, or stdin if path is "-". Its error leaves the path out, since a user may have given
// the secret itself in its place.
func OpenSecret(path string, stdin io.Reader) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(stdin), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	return file, nil
}
