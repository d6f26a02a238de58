package faults

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"
)

type counter struct {
	http.ResponseWriter
	add func(n int)
}

// Write counts first, so that a client that has the bytes also sees them counted.
func (c *counter) Write(p []byte) (int, error) {
	c.add(len(p))
	n, err := c.ResponseWriter.Write(p)
	if n < len(p) {
		c.add(n - len(p))
	}
	return n, err
}

func (c *counter) Unwrap() http.ResponseWriter { return c.ResponseWriter }

// throttle holds back each write until its last byte is due, so that a short answer gains nothing.
type throttle struct {
	http.ResponseWriter
	rate int64
	due  time.Time
}

func (t *throttle) Unwrap() http.ResponseWriter { return t.ResponseWriter }

func (t *throttle) Write(p []byte) (sent int, err error) {
	for part := range slices.Chunk(p, 32<<10) {
		t.due = t.due.Add(time.Duration(int64(len(part)) * int64(time.Second) / t.rate))
		time.Sleep(time.Until(t.due))
		n, err := t.ResponseWriter.Write(part)
		if sent += n; err != nil {
			return sent, err
		}
	}
	return sent, nil
}

// spoiler applies a fault to the body of a successful answer.
type spoiler struct {
	http.ResponseWriter
	fault Fault
	gone  <-chan struct{}
	code  int
	sent  int64
}

func (s *spoiler) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s *spoiler) WriteHeader(code int) {
	s.code = code
	if code == http.StatusOK {
		size, err := strconv.ParseInt(s.Header().Get("Content-Length"), 10, 64)
		switch {
		case s.fault.Kind == TruncateUnsized:
			s.Header().Del("Content-Length")
			defer s.flush() // or the server would work out a short body's length
		case s.fault.Kind == Truncate && err == nil:
			s.Header().Set("Content-Length", strconv.FormatInt(min(size, s.fault.After), 10))
		}
	}
	s.ResponseWriter.WriteHeader(code)
}

func (s *spoiler) Write(p []byte) (int, error) {
	if s.code == 0 {
		s.WriteHeader(http.StatusOK)
	}
	at := s.fault.After - s.sent
	s.sent += int64(len(p))
	if s.code >= http.StatusMultipleChoices || at >= int64(len(p)) {
		return s.ResponseWriter.Write(p)
	}
	if s.fault.Kind == FlipBit {
		if at >= 0 {
			p = bytes.Clone(p)
			p[at] ^= 1
		}
		return s.ResponseWriter.Write(p)
	}
	n, _ := s.ResponseWriter.Write(p[:max(at, 0)])
	s.flush()
	switch s.fault.Kind {
	case Stall:
		<-s.gone
		fallthrough
	case Cut:
		panic(http.ErrAbortHandler)
	}
	return n, io.ErrShortWrite
}

func (s *spoiler) flush() { _ = http.NewResponseController(s.ResponseWriter).Flush() }
