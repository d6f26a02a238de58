package fetch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bundler/bundler/pkg/store"
)

const (
	mib = 1 << 20
	ms  = time.Millisecond
)

// model describes a server and the link to it. Under testing/synctest its delays pass on a simulated clock.
type model struct {
	each, total int64         // bytes a second on each connection and in all; 0 for no cap
	chunk       int64         // the bytes that it sends at a time; default 32 KiB
	burst       int64         // how much of each response escapes the cap on its connection
	cappedFor   time.Duration // how long that cap lasts; 0 for ever
	delay       time.Duration // before each answer
	roundTrip   time.Duration // if set, each response starts slowly, as on a new TCP connection

	// work is what it does for a request, for one request at a time. If stalls is set, it sends nothing meanwhile.
	work   func(size, from int64) time.Duration
	stalls bool
	worn   int // how many requests need no work

	queueAbove  int           // it keeps further connections waiting
	refuseAbove int           // it answers further connections with 429
	quota       int           // it answers 429 after this many requests in a period
	period      time.Duration // of the quota
	retryAfter  string

	disk int64 // the bytes a second that the client can store; 0 for no limit
}

// modelServer is an in-memory transport that acts as a model says. The path of a file is /SEED/SIZE.
type modelServer struct {
	model
	began time.Time
	slots chan struct{}

	mu                   sync.Mutex
	linkFree, workerFree time.Time
	open, requests       int
	inPeriod             map[time.Duration]int
	sent                 int64
}

var content = sync.OnceValue(func() []byte { return noise(4, 7*mib+1) })

// modelFile reads a file that repeats content, at an offset that depends on the seed.
func modelFile(p []byte, seed, at int64) int {
	return copy(p, content()[(at+seed*1001)%int64(len(content())):])
}

var modelDigests sync.Map

func modelItem(seed int, size int64) Item {
	it := Item{URL: fmt.Sprintf("http://127.0.0.1/%d/%d", seed, size), Size: size}
	digest, ok := modelDigests.Load(it.URL)
	if !ok {
		var h store.Hasher
		for at, buf := int64(0), make([]byte, mib); at < size; {
			n, _ := h.Write(buf[:modelFile(buf[:min(mib, size-at)], int64(seed), at)])
			at += int64(n)
		}
		digest, _ = modelDigests.LoadOrStore(it.URL, h.Blob().Digest)
	}
	it.Digest = digest.(store.Digest)
	return it
}

func (m model) start() *modelServer {
	s := &modelServer{model: m, began: time.Now(), inPeriod: map[time.Duration]int{}}
	s.slots = make(chan struct{}, cmp.Or(m.queueAbove, 1000))
	return s
}

// fetcher returns a Fetcher whose own transport, with its idle timeout, leads to s.
func (s *modelServer) fetcher(t testing.TB, dir string, o Options) *Fetcher {
	blobs := must(store.Open(dir))
	t.Cleanup(func() { check(t, blobs.Close()) })
	o.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	if s.disk > 0 {
		o.Progress = &slowDisk{rate: s.disk}
	}
	f := must(New(blobs, o))
	f.transport.base.RegisterProtocol("http", s)
	return f
}

func (s *modelServer) RoundTrip(req *http.Request) (*http.Response, error) {
	b := &modelBody{modelServer: s, ctx: req.Context()}
	var size int64
	_, _ = fmt.Sscanf(req.URL.Path, "/%d/%d", &b.seed, &size)
	last := size - 1
	_, _ = fmt.Sscanf(req.Header.Get("Range"), "bytes=%d-%d", &b.from, &last)
	b.at, b.ready, b.end = b.from, b.from, last+1

	resp := &http.Response{StatusCode: http.StatusOK, ContentLength: b.end - b.from, Body: b, Header: http.Header{"Accept-Ranges": {"bytes"}}}
	if req.Header.Get("Range") != "" {
		resp.StatusCode = http.StatusPartialContent
		resp.Header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", b.from, last, size))
	}
	if !s.admit() {
		header := http.Header{"Retry-After": {s.retryAfter}}
		return &http.Response{StatusCode: http.StatusTooManyRequests, Header: header, Body: http.NoBody}, sleepUntil(b.ctx, time.Now().Add(s.delay))
	}
	select {
	case s.slots <- struct{}{}:
		b.seated = true
	case <-b.ctx.Done():
	}
	if err := sleepUntil(b.ctx, s.prepare(size, b.from).Add(s.delay)); err != nil {
		_ = b.Close()
		return nil, err
	}
	return resp, nil
}

func (s *modelServer) admit() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	period := time.Since(s.began).Truncate(cmp.Or(s.period, time.Hour))
	s.requests++
	s.inPeriod[period]++
	if s.refuseAbove > 0 && s.open >= s.refuseAbove || s.quota > 0 && s.inPeriod[period] > s.quota {
		return false
	}
	s.open++
	return true
}

// prepare queues a request's work, which goes on even if the client leaves, and returns when it will be done.
func (s *modelServer) prepare(size, from int64) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.work == nil || s.requests <= s.worn:
		return time.Now()
	case s.stalls:
		return reserve(&s.linkFree, s.work(size, from))
	}
	return reserve(&s.workerFree, s.work(size, from))
}

func reserve(free *time.Time, d time.Duration) time.Time {
	*free = time.Now().Add(max(time.Until(*free), 0) + d)
	return *free
}

func timeAt(bytesPerSecond, bytes int64) time.Duration {
	if bytesPerSecond == 0 {
		return 0
	}
	return time.Duration(bytes * int64(time.Second) / bytesPerSecond)
}

func sleepUntil(ctx context.Context, t time.Time) error {
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(t)):
	}
	return ctx.Err()
}

type modelBody struct {
	*modelServer
	ctx                        context.Context
	seed, from, at, ready, end int64
	seated, closed             bool
}

func (b *modelBody) Read(p []byte) (int, error) {
	if b.at == b.end {
		return 0, io.EOF
	}
	if b.at == b.ready {
		if err := sleepUntil(b.ctx, b.sendChunk()); err != nil {
			return 0, err
		}
	}
	n := modelFile(p[:min(int64(len(p)), b.ready-b.at)], b.seed, b.at)
	b.at += int64(n)
	return n, nil
}

func (b *modelBody) sendChunk() time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := min(cmp.Or(b.chunk, 32<<10), b.end-b.at)
	b.ready, b.sent = b.ready+n, b.sent+n
	wait := time.Until(reserve(&b.linkFree, timeAt(b.total, n)))
	if b.at-b.from >= b.burst && (b.cappedFor == 0 || time.Since(b.began) < b.cappedFor) {
		wait = max(wait, timeAt(b.each, n))
	}
	return time.Now().Add(max(wait, b.roundTrip*time.Duration(n)/time.Duration(b.ready-b.from)))
}

func (b *modelBody) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed {
		b.closed = true
		b.open--
		if b.seated {
			<-b.slots
		}
	}
	return nil
}

// slowDisk holds up each download for as long as a shared disk would need to store its bytes.
type slowDisk struct {
	silence
	rate int64
	mu   sync.Mutex
	free time.Time
}

type diskFile struct {
	*slowDisk
	stored int64
}

func (d *slowDisk) Start(string, int64, int64) Transfer { return &diskFile{slowDisk: d} }

func (f *diskFile) Update(have, _ int64) {
	f.mu.Lock()
	done := reserve(&f.free, timeAt(f.rate, have-f.stored))
	f.mu.Unlock()
	f.stored = have
	time.Sleep(time.Until(done))
}

// outcome is what some downloads took, on the clock of the caller's bubble if it has one.
type outcome struct {
	took     time.Duration
	requests int
	excess   float64 // the part of the payload that was sent twice
}

// download fetches files whose sizes in MiB are listed in sizes. With asBlobs they come as a registry's do.
func (m model) download(t testing.TB, sizes string, jobs int, asBlobs bool) outcome {
	s := m.start()
	f := s.fetcher(t, t.TempDir(), Options{Jobs: jobs})
	var items []Item
	var payload int64
	for seed, size := range strings.Fields(sizes) {
		it := modelItem(seed, int64(must(strconv.Atoi(size)))*mib+12345)
		if asBlobs {
			it.Transport = f.Transport()
		}
		items, payload = append(items, it), payload+it.Size
	}
	began := time.Now()
	_, err := f.All(t.Context(), items)
	check(t, err)
	wantFreeLanes(t, f)
	return outcome{time.Since(began), s.requests, float64(s.sent-payload) / float64(payload)}
}
