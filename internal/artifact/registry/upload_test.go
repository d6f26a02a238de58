package registry

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

const mib = 1 << 20

// uploads is the upload side of a registry, as the distribution specification has it, with the habits of others on request.
type uploads struct {
	// buffers keeps only whole chunks; signs refuses a URL made at another offset.
	buffers, signs bool
	least          int64
	// answer may give a status in place of the nth request of a method, or -1 to act and hang up.
	answer func(r *http.Request, nth int) int

	mu       sync.Mutex
	sessions []*store.Hasher
	requests map[string]int
	stored   []store.Digest
}

func (s *uploads) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests[r.Method]++
	code := 0
	if s.answer != nil {
		code = s.answer(r, s.requests[r.Method])
	}
	if code > 0 {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(code)
		return
	}
	status := s.act(w.Header(), r)
	if code < 0 {
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(status)
}

func (s *uploads) act(answer http.Header, r *http.Request) int {
	id, _ := strconv.Atoi(path.Base(r.URL.Path))
	switch r.Method {
	case http.MethodHead:
		if slices.Contains(s.stored, store.Digest(path.Base(r.URL.Path))) {
			return http.StatusOK
		}
		return http.StatusNotFound
	case http.MethodPost:
		id, s.sessions = len(s.sessions), append(s.sessions, &store.Hasher{})
		answer.Set("OCI-Chunk-Min-Length", fmt.Sprint(s.least))
	}
	held := s.sessions[id]
	switch {
	case held == nil, s.signs && r.Method != http.MethodPost && r.FormValue("state") != fmt.Sprint(held.Blob().Size):
		return http.StatusNotFound
	case r.Method == http.MethodPatch && r.Header.Get("Content-Range") != fmt.Sprintf("%d-%d", held.Blob().Size, held.Blob().Size+r.ContentLength-1):
		return http.StatusRequestedRangeNotSatisfiable
	case !s.buffers:
		_, _ = io.Copy(held, r.Body)
	default:
		if chunk, err := io.ReadAll(r.Body); err == nil {
			_, _ = held.Write(chunk)
		}
	}
	if r.Method == http.MethodPut {
		if s.sessions[id] = nil; string(held.Blob().Digest) != r.FormValue("digest") {
			return http.StatusBadRequest
		}
		s.stored = append(s.stored, held.Blob().Digest)
		return http.StatusCreated
	}
	answer.Set("Location", fmt.Sprintf("/v2/edge/blobs/uploads/%d?state=%d", id, held.Blob().Size))
	answer.Set("Range", fmt.Sprintf("0-%d", max(held.Blob().Size-1, 0)))
	return http.StatusAccepted
}

func (s *uploads) count(method string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[method]
}

func (s *uploads) has(d oci.Descriptor) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.stored, d.Digest)
}

// sender uploads a blob over a link, and counts how often it opens the source.
type sender struct {
	*Repository
	link  *faults.Link
	blob  oci.Content
	opens int
}

var noise = sync.OnceValue(func() []byte {
	data := make([]byte, 64*mib)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	return data
})

func newSender(t *testing.T, server *uploads, size int) *sender {
	server.requests = map[string]int{}
	link := faults.StartLink(t, serve(t, server))
	client := New(must(fetch.New(nil, fetch.Options{Backoff: 2 * time.Millisecond})), Options{PlainHTTP: []string{link.Address}})
	return &sender{Repository: client.Direct(must(imageref.Parse(link.Address + "/edge"))), link: link, blob: oci.NewContent("", noise()[:size])}
}

func (s *sender) send(ctx context.Context) error {
	return s.putBlob(ctx, s.blob.Descriptor, func() (io.ReadCloser, error) {
		s.opens++
		return oci.Verified(ctx, io.NopCloser(iotest.HalfReader(bytes.NewReader(s.blob.Data))), s.blob.Blob(), "source"), nil
	})
}

// on answers with code to those requests of a method that are listed, or to all.
func on(method string, code int, listed ...int) func(*http.Request, int) int {
	return func(r *http.Request, nth int) int {
		if r.Method == method && (listed == nil || slices.Contains(listed, nth)) {
			return code
		}
		return 0
	}
}

func TestAnUploadSendsLittleTwice(t *testing.T) {
	if testing.Short() {
		t.Skip("uploads over 200 MiB")
	}
	t.Parallel()
	overAMiB := func(r *http.Request, _ int) int {
		if r.ContentLength > mib {
			return http.StatusRequestEntityTooLarge
		}
		return 0
	}
	for name, c := range map[string]struct {
		server   *uploads
		size     int
		cutAfter int64
		cuts     int
		// The most that may be spent: bytes beyond the blob and the headers, sessions, opens of the source.
		extra          int64
		begun, reopens int
	}{
		"one cut":                     {server: &uploads{}, size: 12 * mib, cutAfter: 9 * mib, cuts: 1, begun: 1},
		"a link that keeps dropping":  {server: &uploads{}, size: 20 * mib, cutAfter: mib, cuts: -1, begun: 1},
		"a small blob on such a link": {server: &uploads{}, size: mib, cutAfter: 100 << 10, cuts: -1, extra: 100 << 10, begun: 2},
		"whole chunks, one cut":       {server: &uploads{buffers: true}, size: 12 * mib, cutAfter: 9 * mib, cuts: 1, extra: mib, begun: 1},
		"whole chunks, many cuts":     {server: &uploads{buffers: true}, size: 12 * mib, cutAfter: mib, cuts: -1, extra: 12 * mib, begun: 1},
		"more lost than is replayed":  {server: &uploads{buffers: true}, size: 44 * mib, cutAfter: 19 * mib, cuts: -1, extra: 24 * mib, begun: 1, reopens: 1},
		"signed offsets, one cut":     {server: &uploads{signs: true}, size: 4 * mib, cutAfter: 3 * mib, cuts: 1, extra: 3 * mib, begun: 2},
		"signed offsets, many cuts":   {server: &uploads{signs: true}, size: 6 * mib, cutAfter: mib, cuts: -1, extra: 2 * mib, begun: 3},
		"no status":                   {server: &uploads{buffers: true, answer: on("GET", 405)}, size: 12 * mib, cutAfter: 9 * mib, cuts: 1, extra: mib, begun: 1},
		"no status, a part kept":      {server: &uploads{answer: on("GET", 405)}, size: 2 * mib, cutAfter: mib, cuts: 1, extra: 2 * mib, begun: 2},
		"a chunk's answer is lost":    {server: &uploads{answer: on("PATCH", -1, 1)}, size: 9 * mib, begun: 1},
		"the last answer is lost":     {server: &uploads{answer: on("PUT", -1, 1)}, size: 2 * mib, begun: 1},
		"a busy registry":             {server: &uploads{answer: on("PATCH", 503, 2)}, size: 9 * mib, extra: mib, begun: 1},
		"no chunks":                   {server: &uploads{answer: on("PATCH", 405)}, size: 9 * mib, extra: 8 * mib, begun: 2},
		"one chunk only":              {server: &uploads{answer: on("PATCH", 416, 2)}, size: 9 * mib, extra: 9 * mib, begun: 2, reopens: 1},
		"chunks break it":             {server: &uploads{answer: on("PATCH", 500)}, size: 2 * mib, extra: 3 * mib, begun: 2},
		"forgets once":                {server: &uploads{answer: on("PUT", 404, 1)}, size: 2 * mib, extra: 2 * mib, begun: 2},
		"forgets always":              {server: &uploads{answer: on("PATCH", 404)}, size: 2 * mib, extra: 4 * mib, begun: 3},
		"a limit on requests":         {server: &uploads{answer: overAMiB}, size: 4 * mib, extra: 6 * mib, begun: 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSender(t, c.server, c.size)
			s.link.Up.Cut(c.cutAfter, c.cuts)
			check(t, s.send(t.Context()))
			if !c.server.has(s.blob.Descriptor) {
				t.Error("the registry lacks the blob")
			}
			if extra := s.link.Up.Bytes() - s.blob.Size; extra > c.extra+64<<10 {
				t.Errorf("%d bytes beyond the blob, want %d at most", extra, c.extra)
			}
			if begun := c.server.count("POST"); begun > c.begun || s.opens > 1+c.reopens {
				t.Errorf("%d uploads and %d opens, want %d and %d at most", begun, s.opens, c.begun, 1+c.reopens)
			}
		})
	}
}

func TestAGoodLinkTakesFewRequestsAndFlatMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("uploads 64 MiB")
	}
	for size, patches := range map[int]int{0: 0, 1: 0, mib: 0, mib + 1: 1, 64 * mib: 4} {
		server := &uploads{}
		s := newSender(t, server, size)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		check(t, s.send(t.Context()))
		runtime.ReadMemStats(&after)
		if got := server.count("PATCH"); got != patches || server.count("PUT") != 1 || server.count("GET") != 0 || !server.has(s.blob.Descriptor) {
			t.Errorf("%d bytes: %v, want %d chunks and one PUT", size, server.requests, patches)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > replayWindow+4*mib {
			t.Errorf("%d bytes took %d of memory", size, used)
		}
	}
}

func TestOnlyTheLastChunkIsUnderTheRegistrysMinimum(t *testing.T) {
	if testing.Short() {
		t.Skip("uploads 23 MiB over a link that drops")
	}
	t.Parallel()
	const size, least = 23 * mib, 10 * mib
	server := &uploads{least: least, buffers: true, answer: func(r *http.Request, _ int) int {
		if r.Method == http.MethodPatch && r.ContentLength < least && !strings.HasSuffix(r.Header.Get("Content-Range"), fmt.Sprint(size-1)) {
			t.Errorf("a chunk of %d bytes", r.ContentLength)
		}
		return 0
	}}
	s := newSender(t, server, size)
	s.link.Up.Cut(mib, 2)
	check(t, s.send(t.Context()))
	if server.count("POST") != 1 || !server.has(s.blob.Descriptor) {
		t.Errorf("requests: %v", server.requests)
	}
}

func TestADamagedSourceCompletesNoUpload(t *testing.T) {
	if testing.Short() {
		t.Skip("uploads 10 MiB over a link that drops")
	}
	t.Parallel()
	for _, size := range []int{mib, 9 * mib} {
		server := &uploads{}
		s := newSender(t, server, size)
		s.blob.Data = slices.Concat([]byte{^s.blob.Data[0]}, s.blob.Data[1:])
		s.link.Up.Cut(mib/2, 1)
		wantError(t, s.send(t.Context()), failure.Verification, "mismatch")
		if s.opens != 1 || size > smallBlob && server.count("PUT") != 0 || server.has(s.blob.Descriptor) {
			t.Errorf("%d bytes: %d opens, requests %v", size, s.opens, server.requests)
		}
		wantError(t, s.putContent(t.Context(), oci.Content{Descriptor: s.blob.Descriptor, Data: s.blob.Data[:9]}), failure.Verification, "ends after 9")
	}
}

func TestAnUploadThatCannotAdvanceEnds(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for every retry to fail")
	}
	t.Parallel()
	s := newSender(t, &uploads{signs: true}, 2*mib)
	s.link.Up.Cut(minChunk/2, -1)
	err := s.send(t.Context())
	wantError(t, err, failure.Network, "gave up")
	if strings.Contains(err.Error(), "state=") {
		t.Errorf("the upload's query is in %q", err)
	}
	s = newSender(t, &uploads{answer: on("POST", 403)}, 2*mib)
	if wantError(t, s.send(t.Context()), failure.Network, "403"); s.opens != 0 {
		t.Error("the source was opened for a registry that refuses")
	}
}

func TestHeldBytes(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]int64{"0-99": 100, "bytes=0-99": 100, "0-0": 0, "0--1": 0, "": -1, "5-9": -1, "0-x": -1, "99": -1} {
		if got, ok := heldBytes(text); ok != (want >= 0) || ok && got != want {
			t.Errorf("%q: %d, %v", text, got, ok)
		}
	}
}
