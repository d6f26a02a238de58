package serve

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// refusal is an error response in the format of the distribution API.
type refusal struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"message"`
}

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// unreadable hides the cause from the client, since it names files on the server.
func unreadable(what string) *refusal {
	return refuse(http.StatusInternalServerError, "UNKNOWN", "%s is damaged or cannot be read; the log of `bundler serve` has the cause", what)
}

func (e *refusal) send(w http.ResponseWriter) {
	for _, name := range []string{"Docker-Content-Digest", "Etag", "Accept-Ranges"} {
		w.Header().Del(name)
	}
	sendJSON(w, e.status, "application/json", struct {
		Errors []*refusal `json:"errors"`
	}{[]*refusal{e}})
}

func sendJSON[T any](w http.ResponseWriter, status int, mediaType string, value T) {
	// These values are strings and lists, which always encode.
	data, _ := json.Marshal(value)
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	w.WriteHeader(status)
	_, _ = w.Write(data)
}

// send responds with b, or the range that r asks for. If damage is found after the response has begun, it aborts the
// connection, so that the client sees a short body.
func (s *Site) send(w http.ResponseWriter, r *http.Request, mediaType string, b *blob) *refusal {
	// No client of a registry asks for several ranges, and HTTP lets a server answer with the whole.
	if strings.Contains(r.Header.Get("Range"), ",") {
		r.Header.Del("Range")
	}
	span := r.Header.Get("Range")
	content, err := b.open(r.Context(), s.life, span != "" && span != "bytes=0-")
	if err != nil {
		return s.failed(r, b, err)
	}
	defer content.Close()

	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Docker-Content-Digest", string(b.Digest))
	w.Header().Set("Etag", `"`+string(b.Digest)+`"`)
	answer, watched := &heldResponse{ResponseWriter: w}, &watchedReader{ReadSeeker: content}
	http.ServeContent(answer, r, "", time.Time{}, watched)
	switch {
	case watched.err != nil:
		refused := s.failed(r, b, watched.err)
		if answer.begun {
			panic(http.ErrAbortHandler)
		}
		w.Header().Del("Content-Range")
		return refused
	case answer.status == http.StatusRequestedRangeNotSatisfiable:
		return refuse(answer.status, "RANGE_INVALID", "%.80q is not a range within %d bytes", span, b.Size)
	}
	answer.begin()
	return nil
}

func (s *Site) failed(r *http.Request, b *blob, err error) *refusal {
	if r.Context().Err() == nil {
		b.distrust()
		s.log.Warnf("not serving %s: %v", r.URL.EscapedPath(), err)
	}
	return unreadable(string(b.Digest))
}

// heldResponse delays the status until the first write, so that an early failure can still change it.
type heldResponse struct {
	http.ResponseWriter
	status int
	begun  bool
}

func (a *heldResponse) WriteHeader(status int) { a.status = status }

func (a *heldResponse) Write(p []byte) (int, error) {
	if a.status == http.StatusRequestedRangeNotSatisfiable {
		return len(p), nil
	}
	a.begin()
	return a.ResponseWriter.Write(p)
}

func (a *heldResponse) begin() {
	if !a.begun {
		a.begun = true
		a.ResponseWriter.WriteHeader(a.status)
	}
}

// watchedReader keeps the error that http.ServeContent drops.
type watchedReader struct {
	io.ReadSeeker
	err error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.ReadSeeker.Read(p)
	// A bare EOF is the end. A wrapped one comes from a file that has shrunk.
	if err != nil && (!errors.Is(err, io.EOF) || errors.Unwrap(err) != nil) {
		r.err = err
	}
	return n, err
}
