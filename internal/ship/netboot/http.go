package netboot

import (
	"crypto/subtle"
	"errors"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"
)

const (
	// isoType makes firmware attach the download as a CD.
	isoType = "application/vnd.efi-iso"
	// pieceSize is the unit in which an image is verified again as it is read. Each download holds one piece, since
	// smaller reads by a whole rack would have the same piece hashed many times.
	pieceSize = 1 << 20
)

// ServeHTTP serves the URLs that are on offer, and nothing else.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := s.admit(r)
	if c == nil {
		http.NotFound(w, r)
		return
	}
	// Firmware resumes a download with one range. Several would each be read in a goroutine that download cannot follow.
	if strings.Contains(r.Header.Get("Range"), ",") {
		r.Header.Del("Range")
	}
	w.Header().Set("Content-Type", isoType)
	w.Header().Set("ETag", strconv.Quote(path.Base(path.Dir(r.URL.Path))))
	d := &download{ResponseWriter: w, server: s, client: c}
	http.ServeContent(d, r, "", time.Time{}, io.NewSectionReader(d, 0, c.image.Size))
	if d.writeErr != nil {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.mention(c, "the download has stopped: %v", d.writeErr)
	}
}

// admit returns the machine whose offer r follows, or nil.
func (s *Server) admit(r *http.Request) *client {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, c := range s.clients {
		if s.Now().Before(c.expires) && subtle.ConstantTimeCompare([]byte(c.path), []byte(r.URL.Path)) == 1 {
			c.askedSize = true
			if r.Method == http.MethodGet {
				s.mention(c, "downloads from %s", r.RemoteAddr)
			}
			return c
		}
	}
	return nil
}

// download is both ends of one response. It counts bytes as sent only once they have been read and then written.
type download struct {
	http.ResponseWriter
	server *Server
	client *client

	// piece holds the image's bytes from pieceAt on.
	piece   []byte
	pieceAt int64
	// The bytes from start to end have been read, and are written next.
	start, end int64
	writeErr   error
}

// ReadAt ends the server if the image is no longer what was verified.
func (d *download) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := offset + int64(n)
		if at < d.pieceAt || at >= d.pieceAt+int64(len(d.piece)) {
			if err := d.load(at - at%pieceSize); err != nil {
				d.server.end(err)
				return 0, err
			}
		}
		n += copy(p[n:], d.piece[at-d.pieceAt:])
	}
	d.start, d.end = offset, offset+int64(n)
	return n, nil
}

func (d *download) load(at int64) error {
	if d.piece == nil {
		d.piece = make([]byte, pieceSize)
	}
	n, err := d.client.image.ReadAt(d.piece[:pieceSize], at)
	d.piece, d.pieceAt = d.piece[:n], at
	if n > 0 && errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (d *download) Write(p []byte) (n int, err error) {
	n, d.writeErr = d.ResponseWriter.Write(p)
	if d.writeErr == nil && d.end > d.start {
		d.server.advance(d.client, d.start, d.end)
	}
	d.start = d.end
	return n, d.writeErr
}
