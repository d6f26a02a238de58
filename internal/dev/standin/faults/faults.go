// Package faults makes a test server misbehave on request, and counts what it serves.
package faults

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Kind is a way to misbehave.
type Kind int

const (
	// Status answers with Fault.Code, and Fault.RetryAfter if that is set.
	Status Kind = iota + 1
	// Cut drops the connection after Fault.After bytes of a body. With no
	// limit on Times, that is a link that drops every so many bytes.
	Cut
	// Stall sends Fault.After bytes of a body, then nothing until the client leaves.
	Stall
	// Truncate passes off the first Fault.After bytes as the whole file, with a matching Content-Length.
	Truncate
	// TruncateUnsized is Truncate with no Content-Length.
	TruncateUnsized
	// Replace serves Fault.Body in place of the file.
	Replace
	// FlipBit changes one bit of the byte at offset Fault.After of a body.
	FlipBit
	// IgnoreRange sends the whole file whatever was asked for.
	IgnoreRange
	// Throttle waits Fault.Delay, then sends Fault.Rate bytes a second, as a distant server does on each connection.
	Throttle
)

// Fault is one misbehaviour. Faults that match the same request combine. Only
// Status and Replace apply to requests other than GET.
type Fault struct {
	Kind  Kind
	Path  string // part of the decoded URL path; empty matches every request
	Skip  int    // matching requests to leave alone first
	Times int    // requests to affect; 0 means all

	After      int64
	Code       int
	RetryAfter string
	Body       []byte
	Rate       int64
	Delay      time.Duration
}

// Injector wraps a handler. It is safe for concurrent use.
type Injector struct {
	next http.Handler

	mu     sync.Mutex
	faults []*armed
	counts map[string]count
}

type armed struct {
	Fault
	seen int
}

type count struct {
	requests int
	bytes    int64
}

// New wraps next, with no faults yet.
func New(next http.Handler) *Injector {
	return &Injector{next: next, counts: map[string]count{}}
}

// Add arms faults.
func (in *Injector) Add(faults ...Fault) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, f := range faults {
		in.faults = append(in.faults, &armed{Fault: f})
	}
}

// Reset removes every fault and zeroes the counters.
func (in *Injector) Reset() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.faults = nil
	clear(in.counts)
}

// Requests counts the requests whose path contains path.
func (in *Injector) Requests(path string) int { return in.total(path).requests }

// Bytes counts the body bytes sent for paths that contain path.
func (in *Injector) Bytes(path string) int64 { return in.total(path).bytes }

func (in *Injector) total(part string) (sum count) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for path, c := range in.counts {
		if strings.Contains(path, part) {
			sum = count{sum.requests + c.requests, sum.bytes + c.bytes}
		}
	}
	return sum
}

func (in *Injector) count(path string, requests int, bytes int64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	c := in.counts[path]
	in.counts[path] = count{c.requests + requests, c.bytes + bytes}
}

func (in *Injector) due(r *http.Request) (due []Fault) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, f := range in.faults {
		applies := r.Method == http.MethodGet || f.Kind == Status || f.Kind == Replace
		if !applies || !strings.Contains(r.URL.Path, f.Path) {
			continue
		}
		f.seen++
		if f.seen > f.Skip && (f.Times == 0 || f.seen <= f.Skip+f.Times) {
			due = append(due, f.Fault)
		}
	}
	return due
}

func (in *Injector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	in.count(r.URL.Path, 1, 0)
	r = r.Clone(r.Context())
	w = &counter{w, func(n int) { in.count(r.URL.Path, 0, int64(n)) }}
	next := in.next
	for _, f := range in.due(r) {
		switch f.Kind {
		case Status:
			if f.RetryAfter != "" {
				w.Header().Set("Retry-After", f.RetryAfter)
			}
			w.WriteHeader(f.Code)
			return
		case Replace:
			next = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Length", strconv.Itoa(len(f.Body)))
				if r.Method != http.MethodHead {
					_, _ = w.Write(f.Body)
				}
			})
		case Throttle:
			time.Sleep(f.Delay)
			w = &throttle{ResponseWriter: w, rate: f.Rate, due: time.Now()}
		case IgnoreRange:
			r.Header.Del("Range")
		case Truncate, TruncateUnsized:
			r.Header.Del("Range")
			fallthrough
		default:
			w = &spoiler{ResponseWriter: w, fault: f, gone: r.Context().Done()}
		}
	}
	next.ServeHTTP(w, r)
}
