package fetch

import (
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/bundler/bundler/internal/base/failure"
)

// serveFile answers for a file:// URL as a server without range support would. If mirrored is set, the end of the path
// came from a URL that a remote index may have chosen, so it must not lead out of the mirror's directory.
func serveFile(req *http.Request, mirrored bool) (*http.Response, error) {
	name, err := findFile(req.URL, mirrored)
	if err != nil {
		return nil, err
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, failure.Input.Mark(err)
	}
	info, err := f.Stat()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, ContentLength: info.Size(), Body: f, Request: req}, nil
}

func findFile(u *url.URL, mirrored bool) (string, error) {
	escaped := strings.Split(u.EscapedPath(), "/")
	for _, segment := range escaped {
		if mirrored && slices.Contains(strings.Split(unescape(segment), "/"), "..") {
			return "", failure.Input.Errorf("the path %s leads out of the mirror's directory", u.EscapedPath())
		}
	}
	// Download tools differ on whether they save %2B as it is or as a plus sign.
	name := "/"
	for _, segment := range escaped {
		next := path.Join(name, unescape(segment))
		if _, err := os.Lstat(next); err != nil {
			if _, err := os.Lstat(path.Join(name, segment)); err == nil {
				next = path.Join(name, segment)
			}
		}
		name = next
	}
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), err == nil && !info.Mode().IsRegular():
		return "", failure.Network.Errorf("the file %s was %w", name, ErrNotFound)
	case err != nil:
		return "", failure.Input.Mark(err)
	}
	return name, nil
}
