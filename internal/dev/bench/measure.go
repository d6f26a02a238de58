package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// step is a command to measure. It runs in its workload's directory.
type step struct {
	name string
	in   *workload
	via  link
	// fresh names what is deleted before each run, and before holds the steps that then run unmeasured.
	fresh  []string
	before []step
	args   []string
	// slow spares the step a run to warm up.
	slow bool
	// client, if set, makes the command a server. It gets the standard output, and then the server is interrupted.
	client func(ctx context.Context, stdout io.Reader) error
	// check, if set, judges what does not depend on the machine's speed.
	check func(cost) error
}

// cost is what one run took. CPU is the command's alone, and memory is that of its largest process.
type cost struct {
	wall, cpu                    time.Duration
	memory, written, transferred int64
	requests                     int64
}

// settings are the environment in which bundler builds the workload.
func (w *workload) settings(l link) []string {
	return []string{"COSIGN_PASSWORD=bench", "BUNDLER_CACHE_DIR=cache", "BUNDLER_MIRROR=*=" + w.url(l), "BUNDLER_REGISTRY_MIRROR=*=" + w.url(l)}
}

// prepare runs steps that are not measured.
func prepare(ctx context.Context, steps ...step) error {
	for _, s := range steps {
		if _, err := s.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s step) run(ctx context.Context) (cost, error) {
	if err := s.reset(ctx); err != nil {
		return cost{}, err
	}
	// A child of ours would start with our own peak memory as its record. One of time's does not.
	peakFile := s.in.path("peak")
	cmd := exec.CommandContext(ctx, "time", append([]string{"-f", "%M", "-o", peakFile}, s.args...)...)
	cmd.Dir = s.in.dir
	cmd.Env = append(s.in.settings(s.via), "PATH="+os.Getenv("PATH"), "HOME="+s.in.path("home"), "TMPDIR="+s.in.dir)
	requests, transferred, began := s.in.requests.Load(), s.in.transferred.Load(), time.Now()
	if err := s.execute(ctx, cmd); err != nil {
		return cost{}, err
	}
	c := cost{
		wall: time.Since(began), cpu: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(),
		requests: s.in.requests.Load() - requests, transferred: s.in.transferred.Load() - transferred,
		written: cmd.ProcessState.SysUsage().(*syscall.Rusage).Oublock * 512,
	}
	figure, err := os.ReadFile(peakFile)
	if err != nil {
		return c, err
	}
	kibibytes, err := strconv.ParseInt(strings.TrimSpace(string(figure)), 10, 64)
	c.memory = kibibytes << 10
	return c, err
}

func (s step) reset(ctx context.Context) error {
	for _, name := range s.fresh {
		if err := os.RemoveAll(s.in.path(name)); err != nil {
			return err
		}
	}
	if err := prepare(ctx, s.before...); err != nil {
		return err
	}
	if s.name == "" {
		return nil
	}
	// No measured step pays for writing out what the one before left in memory.
	return exec.CommandContext(ctx, "sync", "--file-system", s.in.dir).Run()
}

func (s step) execute(ctx context.Context, cmd *exec.Cmd) error {
	var printed bytes.Buffer
	cmd.Stderr = &printed
	// time passes no signal on, so signals go to a process group that it shares with the command.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	signal := func(sig syscall.Signal) error { return syscall.Kill(-cmd.Process.Pid, sig) }
	cmd.Cancel = func() error { return signal(syscall.SIGKILL) }
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	if s.client != nil {
		err = errors.Join(s.client(ctx, stdout), signal(syscall.SIGINT))
	}
	_, drainErr := io.Copy(io.Discard, stdout)
	if err := errors.Join(err, drainErr, cmd.Wait()); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(s.args, " "), err, &printed)
	}
	return nil
}

// results holds each step's cost in each round, by the step's name.
type results map[string][]cost

// alternate runs the steps in turn, so that a change in the machine's speed meets them all. A quick one is
// timed right after a run of its own. The host of a virtual machine takes back memory that lies idle,
// and a step that did not follow a like one would pay up to twice the CPU to get it again.
func (b *bench) alternate(ctx context.Context, steps []step) (results, error) {
	costs := results{}
	for range b.rounds {
		for _, s := range steps {
			if b.warmUp && !s.slow {
				if err := prepare(ctx, s); err != nil {
					return nil, err
				}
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

// compare measures the steps and prints their figures, even if a check fails.
func (b *bench) compare(ctx context.Context, steps []step, pairs ...pair) (results, error) {
	costs, err := b.alternate(ctx, steps)
	if err != nil {
		return nil, err
	}
	failures := []error{report(os.Stdout, steps, pairs, costs)}
	for _, s := range steps {
		failures = append(failures, s.judge(costs[s.name]))
	}
	return costs, errors.Join(failures...)
}

func (s step) judge(costs []cost) error {
	if s.check == nil {
		return nil
	}
	for _, c := range costs {
		if err := s.check(c); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}
