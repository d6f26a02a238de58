package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/dev/standin/faults"
)

//go:embed pipeline.sh
var pipeline string

const (
	// overhead is room for headers, bookkeeping, and the filesystem's own writes.
	overhead = 4 * mib
	plainKey = "plain.key"

	cappedRate  = 8 * mib
	cappedDelay = 50 * time.Millisecond
)

var (
	withPassword = []string{"--key", "bench.key"}
	// built is what a build leaves, apart from the lock.
	built = []string{"cache", "dist"}
)

// cases are the comparisons, in the order in which they run.
var cases = []struct {
	name, title string
	run         func(*bench, context.Context) error
}{
	{"build", "Building, with a key that has a password", (*bench).building},
	{"capped", fmt.Sprintf("A fifth of the workload, at %s a second on each connection and %s for each answer", bytesize.Size(cappedRate), cappedDelay), (*bench).capped},
	{"carry", "Verifying and carrying the bundle", (*bench).carrying},
	{"memory", "Ten times the payload, with a key that is not encrypted", (*bench).memory},
	{"images", "Ten times the images, of three small layers each", (*bench).manyImages},
	{"sites", "Ten times the sites, with five add-ons", (*bench).manySites},
}

func (b *bench) build(name string, w *workload, fresh []string, flags ...string) step {
	return step{name: name, in: w, fresh: fresh, args: slices.Concat([]string{b.program("bundler"), "build", profileFile}, flags)}
}

func (b *bench) floor(name string, w *workload, list string, flags ...string) step {
	return step{name: name, in: w, fresh: []string{"floor"}, args: slices.Concat([]string{b.program("floor")}, flags, []string{list, "floor"})}
}

// diskAlone writes as much as the payload, and waits until it is on the disk. Nothing that syncs can be much quicker.
func diskAlone(w *workload) step {
	return step{name: "the disk alone", in: w, fresh: []string{"zeros"}, args: []string{"dd", "if=/dev/zero", "of=zeros", "bs=256k", fmt.Sprint("count=", w.payload>>18), "conv=fsync"}}
}

// once fails a step that downloads or writes a tenth more than the payload. Less than that is the
// unpacked rke2, or what a slow connection had under way when several took over.
func (s step) once() step {
	s.check = func(c cost) error {
		payload := s.in.payload
		if limit := payload*11/10 + overhead; c.sent > limit || c.written > limit {
			return fmt.Errorf("it downloaded %s and wrote %s, for a payload of %s", bytesize.Size(c.sent), bytesize.Size(c.written), bytesize.Size(payload))
		}
		if c.written < payload/2 {
			return errors.New("this filesystem does not count what is written, as tmpfs does not; choose another with -dir")
		}
		return nil
	}
	return s
}

func (s step) idle() step {
	s.check = func(c cost) error {
		if c.requests > 0 || c.written > overhead {
			return fmt.Errorf("it made %d requests and wrote %s, with nothing changed", c.requests, bytesize.Size(c.written))
		}
		return nil
	}
	return s
}

func (b *bench) building(ctx context.Context) error {
	w, err := b.workload(ctx, standard(b.scale))
	if err != nil {
		return err
	}
	script := []string{"sh", "-c", pipeline, "pipeline.sh", fileList, imageList, "pipeline"}
	return b.compare(ctx, []step{
		b.floor("floor", w, blobList),
		b.build("locked build", w, built, append(withPassword, "--locked")...).once(),
		b.build("unchanged rebuild", w, nil, withPassword...).idle(),
		b.floor("floor with fsync", w, blobList, "-sync"),
		diskAlone(w),
		b.build("first build", w, append(built, lockFile), withPassword...).once(),
		{name: "pipeline", in: w, fresh: []string{"pipeline", "home/.local"}, args: script},
		{name: "pipeline again", in: w, args: script},
	},
		pair{"locked build", "floor"}, pair{"locked build", "floor with fsync"}, pair{"the disk alone", "floor"}, pair{"first build", "floor"},
		pair{"unchanged rebuild", "floor"}, pair{"pipeline", "floor"}, pair{"pipeline again", "floor"})
}

func (b *bench) capped(ctx context.Context) error {
	w, err := b.workload(ctx, standard(b.scale/5))
	if err != nil {
		return err
	}
	defer w.slow(faults.Fault{Kind: faults.Throttle, Rate: cappedRate, Delay: cappedDelay})()
	return b.compare(ctx, []step{
		b.floor("floor, one stream a file", w, blobList),
		b.build("locked build", w, built, append(withPassword, "--locked")...).once(),
		b.build("the same, with a plain key", w, built, "--key", plainKey, "--locked").once(),
	}, pair{"floor, one stream a file", "locked build"})
}

func (b *bench) carrying(ctx context.Context) error {
	w, err := b.workload(ctx, standard(b.scale))
	if err != nil {
		return err
	}
	blobs, err := filepath.Glob(filepath.Join(w.dir, "dist/bench/oci/blobs/sha256/*"))
	if err != nil {
		return err
	}
	var list []string
	for _, blob := range blobs {
		list = append(list, filepath.Base(blob)+"  "+blob)
	}
	if err := w.write("bundle.txt", list); err != nil {
		return err
	}
	steps := append([]step{
		{name: "openssl dgst", in: w, args: append([]string{"openssl", "dgst", "-sha256"}, blobs...)},
		b.floor("hashed copy", w, "bundle.txt", "-jobs", "1"),
		b.floor("hashed copy with fsync", w, "bundle.txt", "-jobs", "1", "-sync"),
		diskAlone(w),
	}, b.carry(w, "")...)
	pairs := []pair{{"verify", "openssl dgst"}, {"the disk alone", "hashed copy"}}
	for _, name := range []string{"export", "import", "apply"} {
		pairs = append(pairs, pair{name, "hashed copy"}, pair{name, "hashed copy with fsync"})
	}
	return b.compare(ctx, steps, pairs...)
}

// carry takes a built bundle to a node.
func (b *bench) carry(w *workload, suffix string) []step {
	bundler, key := b.program("bundler"), "--key=bench.pub"
	return []step{
		{name: "verify" + suffix, in: w, args: []string{bundler, "verify", "dist/bench", key}},
		step{name: "export" + suffix, in: w, fresh: []string{"bench.tar"}, args: []string{bundler, "export", "dist/bench", "-o", "bench.tar"}}.once(),
		step{name: "import" + suffix, in: w, fresh: []string{"site"}, args: []string{bundler, "import", "bench.tar", "site", key}}.once(),
		step{name: "apply" + suffix, in: w, fresh: []string{"node"}, args: []string{"sh", "-c", `mkdir node && exec "$0" apply bench.tar --root node --arch amd64 --role server "$1"`, bundler, key}}.once(),
	}
}

func (b *bench) memory(ctx context.Context) error {
	var steps []step
	for _, size := range []struct {
		suffix string
		scale  float64
	}{{", a tenth", b.scale / 10}, {"", b.scale}} {
		w, err := b.workload(ctx, standard(size.scale))
		if err != nil {
			return err
		}
		steps = append(steps,
			b.build("first build"+size.suffix, w, append(built, lockFile), "--key", plainKey),
			b.build("locked build"+size.suffix, w, built, "--key", plainKey, "--locked"),
			// The steps that follow trust this key.
			b.build("rebuild, unlocking a key"+size.suffix, w, nil, withPassword...))
		steps = append(steps, b.carry(w, size.suffix)...)
	}
	steps = append(steps, step{name: "version", in: steps[0].in, args: []string{b.program("bundler"), "version"}})
	return b.compare(ctx, steps, pair{"locked build", "locked build, a tenth"})
}

func (b *bench) manyImages(ctx context.Context) error {
	var steps []step
	few := max(charts+1, int(100*b.scale))
	for _, count := range []int{few, 10 * few} {
		w, err := b.workload(ctx, shape{images: count, layer: 64 << 10})
		if err != nil {
			return err
		}
		suffix := fmt.Sprintf(", %d images", count)
		steps = append(steps, b.build("first build"+suffix, w, append(built, lockFile), withPassword...), b.build("unchanged rebuild"+suffix, w, nil, withPassword...))
		for _, s := range b.carry(w, suffix) {
			// Small files fill whole blocks.
			s.check = nil
			steps = append(steps, s)
		}
	}
	var pairs []pair
	for i, s := range steps[len(steps)/2:] {
		pairs = append(pairs, pair{s.name, steps[i].name})
	}
	return b.compare(ctx, steps, pairs...)
}

func (b *bench) compare(ctx context.Context, steps []step, pairs ...pair) error {
	costs, err := alternate(ctx, b.rounds, steps)
	if err != nil {
		return err
	}
	return report(os.Stdout, steps, pairs, costs)
}
