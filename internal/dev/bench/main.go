// Command bench measures bundler's commands on loopback, each beside the least that its job could cost.
// Its workloads are real programs, packed as upstream packs them. It fails if a count of bytes or requests
// is wrong, and only reports times. `make bench` runs it.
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
	"strings"
	"syscall"
	"time"
)

type bench struct {
	bin, dir string
	rounds   int
	warmUp   bool
	shelf    shelf
	packer   packer
	keys     map[string][]byte
	// open holds the workloads of the case that is running.
	open []*workload
}

func main() {
	b := &bench{shelf: shelf{err: new(error)}}
	flag.StringVar(&b.bin, "bin", "bin", "the `directory` that holds the programs that make bench builds")
	flag.StringVar(&b.dir, "dir", "dist/_bench", "work and keep packed files in this `directory`, which scripts/bench.sh has set up")
	flag.StringVar(&b.shelf.base, "base", "dist/base/debian-amd64.tar", "a Debian root filesystem, as a tar `file`")
	flag.Float64Var(&b.shelf.scale, "scale", 1, "keep this `share` of each program, and of the numbers of images and sites")
	flag.IntVar(&b.packer.level, "level", 7, "pack RKE2's archives at this zstd `level`; upstream's is 16")
	flag.IntVar(&b.rounds, "rounds", 3, "timed runs of each command")
	flag.BoolVar(&b.warmUp, "warm-up", true, "run each quick command once more, before it is timed")
	installed := flag.Bool("installed", false, "take every program from PATH, so that releases differ only in their files' times")
	only := flag.String("only", "", "run the cases that this `regexp` matches: "+strings.Join(caseNames(), ", ")+"; default: all but "+sitesCase)
	serve := flag.Bool("serve", false, "measure nothing, but serve the standard workload until interrupted")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.setUp(*installed)
	switch {
	case err != nil:
	case *serve:
		err = errors.Join(b.stayUp(ctx), b.closeWorkloads())
	default:
		err = b.run(ctx, *only)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) setUp(installed bool) error {
	switch {
	case b.rounds < 1:
		return errors.New("-rounds must be at least 1")
	case b.shelf.scale <= 0 || b.shelf.scale > 1:
		return errors.New("-scale must be above 0, and at most 1")
	case b.packer.level < 1 || b.packer.level > 19:
		return errors.New("-level must be from 1 to 19")
	}
	for _, name := range []*string{&b.bin, &b.dir, &b.shelf.base} {
		absolute, err := filepath.Abs(*name)
		if err != nil {
			return err
		}
		*name = absolute
	}
	if !installed {
		b.shelf.dir = filepath.Join(b.dir, "programs")
	}
	b.packer.dir = filepath.Join(b.dir, "packed")
	// Debian keeps runc there.
	return errors.Join(os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin"), os.MkdirAll(b.packer.dir, 0o755))
}

func (b *bench) run(ctx context.Context, only string) error {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	fmt.Printf("Medians of %d rounds. Ratios are taken round by round, and shown with their range.\n", b.rounds)
	var failures []error
	ran := false
	for _, c := range cases {
		if !wanted.MatchString(c.name) || only == "" && c.name == sitesCase || ctx.Err() != nil {
			continue
		}
		fmt.Printf("\n== %s: %s\n\n", c.name, c.title)
		began := time.Now()
		if err := errors.Join(c.run(b, ctx), b.closeWorkloads()); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", c.name, err))
		}
		fmt.Printf("\nThe case took %s in all.\n", time.Since(began).Round(time.Second))
		ran = true
	}
	if !ran {
		return fmt.Errorf("-only matches none of the cases, which are %s", strings.Join(caseNames(), ", "))
	}
	return errors.Join(append(failures, ctx.Err())...)
}

func (b *bench) program(name string) string { return filepath.Join(b.bin, name) }

func (b *bench) closeWorkloads() (err error) {
	for _, w := range b.open {
		err = errors.Join(err, w.Close())
	}
	b.open = nil
	return err
}

// stayUp serves the standard workload, for profiling a command by hand.
func (b *bench) stayUp(ctx context.Context) error {
	w, err := b.newWorkload(ctx, b.standard(1))
	if err != nil {
		return err
	}
	fmt.Printf("Serving %d MiB until interrupted. To build it, and to run the floor:\n\n", w.payload/mib)
	fmt.Printf("    cd %s\n    export '%s'\n", w.dir, strings.Join(w.settings(direct), "' '"))
	fmt.Printf("    %s build %s --key %s\n    %s %s floor\n\n", b.program("bundler"), profileFile, lockedKey, b.program("floor"), blobList(direct))
	for _, l := range []link{costly, strained, capped} {
		fmt.Printf("The %s server is %s, and its list for the floor is %s.\n", l, w.url(l), blobList(l))
	}
	<-ctx.Done()
	return nil
}
