// Command bench measures bundler's commands on loopback, each beside the least that its job could cost.
// It fails if a byte is downloaded or written twice, and only reports times and memory. `make bench` runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
)

type bench struct {
	bin, dir string
	scale    float64
	rounds   int
	// workloads are kept from one case to the next.
	workloads map[shape]*workload
}

func main() {
	b := &bench{workloads: map[shape]*workload{}}
	flag.StringVar(&b.bin, "bin", "bin", "the `folder` that holds bundler and floor")
	flag.StringVar(&b.dir, "dir", "dist", "work under this `folder`, which needs about 12 GiB at a scale of 1")
	flag.Float64Var(&b.scale, "scale", 1, "multiply the workload's 1,285 MiB by this")
	flag.IntVar(&b.rounds, "rounds", 3, "timed runs of each command")
	only := flag.String("only", "", "run the cases that this `regexp` matches: build, capped, carry, memory, images, sites")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := b.run(ctx, *only)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(ctx context.Context, only string) (err error) {
	if b.rounds < 1 || b.scale <= 0 {
		return errors.New("-rounds and -scale must be above zero")
	}
	chosen, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	var binErr, dirErr error
	b.bin, binErr = filepath.Abs(b.bin)
	b.dir, dirErr = filepath.Abs(b.dir)
	if err := errors.Join(binErr, dirErr, os.MkdirAll(b.dir, 0o755)); err != nil {
		return err
	}
	defer func() {
		for _, w := range b.workloads {
			err = errors.Join(err, w.Close())
		}
	}()
	fmt.Printf("Medians of %d rounds. Ratios are taken round by round, and shown with their range.\n", b.rounds)
	for _, c := range cases {
		if !chosen.MatchString(c.name) {
			continue
		}
		fmt.Printf("\n== %s\n\n", c.title)
		if err := c.run(b, ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) program(name string) string { return filepath.Join(b.bin, name) }

// workload returns one that has keys, a lock and a bundle.
func (b *bench) workload(ctx context.Context, s shape) (*workload, error) {
	if w, ok := b.workloads[s]; ok {
		return w, nil
	}
	dir, err := os.MkdirTemp(b.dir, "bench-")
	if err != nil {
		return nil, err
	}
	w, err := newWorkload(dir, s)
	if err != nil {
		return nil, err
	}
	b.workloads[s] = w
	keygen := step{in: w, args: []string{b.program("bundler"), "keygen", "--output-key-prefix", "bench"}}
	plain := step{in: w, args: []string{"openssl", "genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256", "-out", plainKey}}
	for _, s := range []step{keygen, plain, b.build("", w, nil, withPassword...)} {
		if _, err := s.run(ctx); err != nil {
			return nil, err
		}
	}
	return w, nil
}
