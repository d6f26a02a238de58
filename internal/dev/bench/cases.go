package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/base/bytesize"
)

// benchCase is a set of commands that are compared with each other.
type benchCase struct {
	name, title string
	run         func(*bench, context.Context) error
}

// cases are in the order in which they run.
var cases = []benchCase{
	{"build", "Building, with a key that has a password", (*bench).building},
	{"images", "Ten times the images, of three small layers each", (*bench).manyImages},
	{"costly", "A server that copies the whole file for each request", (*bench).costlyServer},
	{"capped", fmt.Sprintf("A fifth of the workload, at %s a second on each connection and %s for each answer", bytesize.Size(cappedRate), cappedDelay), (*bench).cappedLink},
	{"carry", "Verifying and carrying the bundle", (*bench).carrying},
	{"push", "Pushing to docker-registry", (*bench).pushing},
	{"serve", "Serving, until one small image of RKE2's has been pulled", (*bench).serving},
	{"sbom", "Listing the packages in the images, with syft", (*bench).listing},
	{"disk", "Building and signing a raw disk, with the downloads in the cache", (*bench).disk},
	{"patch-plain", "A patch release of RKE2, with plain layers", patchOf(february, march)},
	{"patch-gzip", "A patch release of RKE2, with gzip layers", patchOf(february.withGzipLayers(), march.withGzipLayers())},
	{"patch-minor", "A release of RKE2 that was built with the next minor version of Go", patchOf(august, december)},
	{"patch-addon", "A patch release of an add-on's image, packed by Go's gzip", (*bench).patchAddon},
	{"patch-disk", "A patch release of RKE2, as a disk's update", (*bench).patchDisk},
	{sitesCase, "Ten times the sites, with five add-ons", (*bench).manySites},
}

// sitesCase takes minutes, so it runs only if -only asks for it.
const sitesCase = "sites"

func caseNames() (names []string) {
	for _, c := range cases {
		names = append(names, c.name)
	}
	return names
}

// overhead is room for headers, bookkeeping, and the filesystem's own writes.
const overhead = 4 * mib

// What a build leaves.
var (
	built        = []string{"cache", "dist"}
	builtAndLock = []string{"cache", "dist", lockFile}
)

// bundler is a step with no name, which is enough for one that is not measured.
func (b *bench) bundler(w *workload, args ...string) step {
	return step{in: w, args: append([]string{b.program("bundler")}, args...)}
}

func (b *bench) build(w *workload, flags ...string) step {
	return b.bundler(w, slices.Concat([]string{"build", profileFile, "--key", lockedKey}, flags)...)
}

// built returns a workload that has a lock and a bundle.
func (b *bench) built(ctx context.Context, s shape, flags ...string) (*workload, error) {
	w, err := b.newWorkload(ctx, s)
	if err != nil {
		return nil, err
	}
	return w, prepare(ctx, b.build(w, flags...))
}

func (b *bench) floor(w *workload, list string, flags ...string) step {
	return step{in: w, fresh: []string{"floor"}, args: slices.Concat([]string{b.program("floor")}, flags, []string{list, "floor"})}
}

// apply installs a bundle below the directory node.
func (b *bench) apply(w *workload, bundle string) step {
	args := []string{b.program("bundler-node-linux-amd64"), "apply", bundle, "--root", "node", "--role", "server", "--key", publicKey}
	return step{in: w, before: []step{{in: w, args: []string{"mkdir", "-p", "node"}}}, args: args}
}

// shell runs a script, in which the arguments are $1 and on. A pipeline fails if any of its commands does.
func shell(w *workload, script string, args ...string) step {
	return step{in: w, args: append([]string{"bash", "-euo", "pipefail", "-c", script, "bash"}, args...)}
}

func (s step) as(name string) step {
	s.name = name
	return s
}

// without deletes files before each run.
func (s step) without(names ...string) step {
	s.fresh = slices.Concat(s.fresh, names)
	return s
}

// after runs other steps before each run.
func (s step) after(steps ...step) step {
	s.before = slices.Concat(s.before, steps)
	return s
}

func (s step) over(l link) step {
	s.via = l
	return s
}

func (s step) noWarmUp() step {
	s.slow = true
	return s
}

// once fails a step that downloads a tenth more than the payload, or writes a tenth more than the payload and extra.
// That tenth is for what a slow connection had under way when several took over.
func (s step) once(extra int64) step {
	s.check = func(c cost) error {
		payload := s.in.payload
		limit := payload*11/10 + overhead
		if c.transferred > limit || c.written > limit+extra {
			return fmt.Errorf("it downloaded %s and wrote %s, for a payload of %s", bytesize.Size(c.transferred), bytesize.Size(c.written), bytesize.Size(payload))
		}
		if c.written < payload/2 {
			return errors.New("this filesystem does not count what is written, as tmpfs does not; choose another with -dir")
		}
		return nil
	}
	return s
}

// idle fails a step that makes a request, or writes more than bookkeeping.
func (s step) idle() step {
	s.check = func(c cost) error {
		if c.requests > 0 || c.written > overhead {
			return fmt.Errorf("it made %d requests and wrote %s, with nothing changed", c.requests, bytesize.Size(c.written))
		}
		return nil
	}
	return s
}

// against pairs each of the named steps with one baseline.
func against(baseline string, names ...string) (pairs []pair) {
	for _, name := range names {
		pairs = append(pairs, pair{name, baseline})
	}
	return pairs
}
