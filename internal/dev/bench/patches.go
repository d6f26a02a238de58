package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
)

const (
	deltaFile = "delta.tar"
	patchFile = "patch.tar"
)

// change is a pair of workloads that have been built, and the directory in each that is exported.
type change struct {
	old, next *workload
	exported  string
}

func (b *bench) change(ctx context.Context, old, next shape, flags ...string) (c change, err error) {
	c.exported = bundleDir
	if c.old, err = b.built(ctx, old, flags...); err != nil {
		return c, err
	}
	c.next, err = b.built(ctx, next, flags...)
	return c, err
}

// changedTar is the unpacked size of the layers and the tarball that only the new workload has.
func (c change) changedTar() (size int64) {
	for id, t := range c.next.tars {
		if _, kept := c.old.tars[id]; !kept {
			size += t
		}
	}
	return size
}

func (b *bench) alone(r release) shape { return shape{release: r, scale: b.shelf.scale} }

func patchOf(old, next release) func(*bench, context.Context) error {
	return func(b *bench, ctx context.Context) error {
		c, err := b.change(ctx, b.alone(old), b.alone(next))
		if err != nil {
			return err
		}
		// Only core changes. zstd packs it at its default level, which takes less CPU than upstream's.
		unpack := `zstd -dc "$1"`
		if next.pulled {
			unpack += ` | tar -xO --wildcards '*.tar.gz' | gzip -d`
		}
		repack := shell(c.next, unpack+` | zstd -qf --long=25 -o repacked`, c.next.assets[archiveName("core")].file)
		return b.patchHost(ctx, c, repack.as("unpack, and zstd -3"))
	}
}

func (b *bench) patchAddon(ctx context.Context) error {
	old, next := token(), token()
	old.images, next.images = []image{addonImage(b.shelf, february)}, []image{addonImage(b.shelf, march)}
	c, err := b.change(ctx, old, next)
	if err != nil {
		return err
	}
	layer := c.next.layers[len(c.next.layers)-1]
	repack := shell(c.next, `"$1" <"$2" >repacked`, b.program("regzip"), layer.file)
	return b.patchHost(ctx, c, repack.as("unpack, and Go's gzip"))
}

func (b *bench) patchDisk(ctx context.Context) error {
	c, err := b.change(ctx, b.withDisk(b.alone(february), 1), b.withDisk(b.alone(march), 2), "--format", "raw")
	if err != nil {
		return err
	}
	c.exported += "/update"
	return b.patch(ctx, c, nil)
}

// patchHost also applies the patch to a node that has the old bundle. repack is the baseline for that.
func (b *bench) patchHost(ctx context.Context, c change, repack step) error {
	apply := b.apply(c.next, patchFile).as("apply the patch").without("node").after(b.apply(c.next, c.old.path(bundleDir)))
	return b.patch(ctx, c, []step{repack.noWarmUp(), apply.noWarmUp()}, pair{apply.name, repack.name})
}

func (b *bench) patch(ctx context.Context, c change, more []step, pairs ...pair) error {
	export := func(file string, flags ...string) step {
		args := []string{"export", c.exported, "--since", c.old.path(c.exported), "-o", file}
		return b.bundler(c.next, append(args, flags...)...).without(file).noWarmUp()
	}
	making := export(patchFile, "--patch").as("make the patch")
	costs, err := b.compare(ctx, slices.Concat([]step{export(deltaFile).as("make the plain delta"), making}, more), pairs...)
	if err != nil {
		return err
	}
	delta, deltaErr := os.Stat(c.next.path(deltaFile))
	patch, patchErr := os.Stat(c.next.path(patchFile))
	if err := errors.Join(deltaErr, patchErr); err != nil {
		return err
	}
	fmt.Printf("\nThe plain delta has %d bytes and the patch %d, which is %.1f times smaller.\n",
		delta.Size(), patch.Size(), float64(delta.Size())/float64(patch.Size()))
	gigabytes := float64(c.changedTar()) / 1e9
	fmt.Printf("%.3f GB of tar changed. For each GB, making the patch took %.1f CPU seconds and %.0f MiB.\n",
		gigabytes, median(each(costs[making.name], cpu))/gigabytes, median(each(costs[making.name], peak))/gigabytes)
	if patch.Size() >= delta.Size() {
		return errors.New("the patch is no smaller than the plain delta")
	}
	return nil
}
