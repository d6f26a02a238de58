package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// step is a command to measure. It runs in its workload's directory.
type step struct {
	name string
	in   *workload
	// fresh names what is deleted before each run.
	fresh []string
	args  []string
	// check, if set, judges what does not depend on the machine's speed.
	check func(cost) error
}

// cost is what one run took. CPU is the client's alone, and memory is that of its largest process.
type cost struct {
	wall, cpu             time.Duration
	memory, written, sent int64
	requests              int64
}

func (s step) run(ctx context.Context) (cost, error) {
	for _, name := range s.fresh {
		if err := os.RemoveAll(filepath.Join(s.in.dir, name)); err != nil {
			return cost{}, err
		}
	}
	// No step pays for writing out what the one before left in memory.
	flush := exec.CommandContext(ctx, "sync")
	if err := flush.Run(); err != nil {
		return cost{}, err
	}

	// A child of ours would start with our own peak memory as its record. One of time's does not.
	peakFile := filepath.Join(s.in.dir, "peak")
	cmd := exec.CommandContext(ctx, "time", append([]string{"-f", "%M", "-o", peakFile}, s.args...)...)
	cmd.Dir = s.in.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(s.in.dir, "home"), "COSIGN_PASSWORD=bench",
		"BUNDLER_CACHE_DIR=cache", "BUNDLER_MIRROR=*=" + s.in.url, "BUNDLER_REGISTRY_MIRROR=*=" + s.in.url,
	}
	requests, sent, began := s.in.requests.Load(), s.in.sent.Load(), time.Now()
	printed, err := cmd.CombinedOutput()
	c := cost{wall: time.Since(began), requests: s.in.requests.Load() - requests, sent: s.in.sent.Load() - sent}
	if err != nil {
		return c, fmt.Errorf("%s: %w\n%s", strings.Join(s.args, " "), err, printed)
	}
	c.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	c.written = cmd.ProcessState.SysUsage().(*syscall.Rusage).Oublock * 512
	peak, err := os.ReadFile(peakFile)
	if err != nil {
		return c, err
	}
	if c.memory, err = strconv.ParseInt(strings.TrimSpace(string(peak)), 10, 64); err != nil {
		return c, err
	}
	c.memory <<= 10
	if s.check != nil {
		if err := s.check(c); err != nil {
			return c, fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return c, nil
}

// results holds each step's cost in each round, by the step's name.
type results map[string][]cost

// alternate runs the steps in turn, so that a change in the machine's speed meets them all. Each is
// timed right after a run of its own. The host of a virtual machine takes back memory that lies idle,
// and a step that did not follow a like one would pay up to twice the CPU to get it again.
func alternate(ctx context.Context, rounds int, steps []step) (results, error) {
	costs := results{}
	for range rounds {
		for _, s := range steps {
			if _, err := s.run(ctx); err != nil {
				return nil, err
			}
			c, err := s.run(ctx)
			if err != nil {
				return nil, err
			}
			costs[s.name] = append(costs[s.name], c)
		}
	}
	return costs, nil
}
