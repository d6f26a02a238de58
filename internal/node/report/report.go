// Package report collects a node's state and logs into a small archive for remote support, with the secrets removed.
package report

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
)

const (
	// MaxSize bounds all the text in a report, before compression.
	MaxSize = 8 << 20
	// maxFile limits each file. A longer one loses its beginning.
	maxFile = 512 << 10
	maxNote = 400
)

// Options say which node to report on.
type Options struct {
	Host *host.Host
	// Version names the program that makes the report.
	Version string
	Now     time.Time
	// Status and Health return what those commands print with --json. Health is called only on a running node.
	Status, Health func(context.Context) (any, error)
	// Patience is the time limit of each source. Status, which hashes the node's files, gets four times as long.
	Patience time.Duration
}

// File is a member of the archive.
type File struct {
	Name, Text string
}

// Report is what was gathered, with the secrets removed.
type Report struct {
	Made  time.Time
	Files []File
	// Gaps says what could not be collected, and why.
	Gaps []string
}

// source produces some of a report's files. It may return both files and an error.
type source struct {
	name string
	read func(context.Context) ([]File, error)
	// live marks a source that only a running machine has. slow gives it four times the time limit.
	live, slow bool
}

type collector struct {
	Options
	disk    *rootdir.Chroot
	secrets *secrets
	live    bool
}

// Collect reads every source at once. One that fails or hangs leaves a gap, and does not stop the others.
func Collect(ctx context.Context, o Options) (*Report, error) {
	return collect(ctx, o, o.Host.Live())
}

func collect(ctx context.Context, o Options, live bool) (*Report, error) {
	c := &collector{Options: o, disk: rootdir.OpenChroot(o.Host.Root), secrets: &secrets{}, live: live}
	if err := c.learnSecrets(); err != nil {
		return nil, err
	}
	sources := c.sources()
	results := make([]result, len(sources))
	var running sync.WaitGroup
	for i, s := range sources {
		if s.live && !live {
			results[i].err = errNotLive
			continue
		}
		running.Go(func() {
			results[i] = c.readWithTimeout(ctx, s)
			for j, file := range results[i].files {
				results[i].files[j].Text = tail(c.secrets.scrubFile(file), maxFile)
			}
		})
	}
	running.Wait()

	report, room := &Report{Made: o.Now}, MaxSize-maxFile
	for i, r := range results {
		if r.err != nil {
			cause := strings.Join(strings.Fields(c.secrets.scrub(r.err.Error())), " ")
			report.Gaps = append(report.Gaps, fmt.Sprintf("%s: %.*s", sources[i].name, maxNote, cause))
		}
		for _, file := range r.files {
			if len(file.Text) > room {
				report.Gaps = append(report.Gaps, file.Name+": the report has reached its limit of "+bytesize.Size(MaxSize))
				continue
			}
			room -= len(file.Text)
			report.Files = append(report.Files, file)
		}
	}
	return report, ctx.Err()
}

type result struct {
	files []File
	err   error
}

// readWithTimeout abandons a source that overruns, because a read from a failing disk cannot be cancelled.
func (c *collector) readWithTimeout(ctx context.Context, s source) result {
	limit := c.Patience
	if s.slow {
		limit *= 4
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	done := make(chan result, 1)
	go func() {
		files, err := s.read(ctx)
		done <- result{files, err}
	}()
	select {
	case r := <-done:
		return r
	case <-ctx.Done():
		return result{err: fmt.Errorf("no answer within %s", limit)}
	}
}

// tail returns the whole lines that fit in the last limit bytes. Part of a line could hold part of a secret.
func tail(text string, limit int) string {
	const cut = "[earlier lines are left out]\n"
	if len(text) <= limit {
		return text
	}
	_, lines, _ := strings.Cut(text[len(text)-limit+len(cut):], "\n")
	return cut + lines
}
