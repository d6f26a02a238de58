package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/pkg/store"
)

func (b *bench) building(ctx context.Context) error {
	w, err := b.built(ctx, b.standard(1))
	if err != nil {
		return err
	}
	fmt.Printf("The payload is %d MiB.\n\n", w.payload/mib)
	oneFile := shell(w, `"$1" build "$2" --key "$3" --locked; "$1" export "$4" -o bench.tar`, b.program("bundler"), profileFile, lockedKey, bundleDir)
	_, err = b.compare(ctx, []step{
		b.floor(w, blobList(direct)).as("floor"),
		b.floor(w, blobList(direct), "-sync").as("floor with fsync"),
		b.build(w, "--locked").as("locked build").without(built...).once(0),
		b.build(w).as("unchanged rebuild").idle(),
		b.build(w).as("first build").without(builtAndLock...).once(0),
		oneFile.as("one file").without(built...).without("bench.tar").once(w.payload),
		b.bundler(w, "build", profileFile, "--key", plainKey, "--locked").as("locked build, plain key").without(built...).once(0),
	}, against("floor", "floor with fsync", "locked build", "unchanged rebuild", "first build", "one file", "locked build, plain key")...)
	return err
}

// token is a release that costs next to nothing, for the cases that measure something else.
func token() shape { return shape{release: march, scale: 0.002} }

func (b *bench) manyImages(ctx context.Context) error {
	const charts = 3
	var steps []step
	var pairs []pair
	few := max(charts+1, int(200*b.shelf.scale))
	name := func(what string, count int) string { return fmt.Sprintf("%s, %d images", what, count) }
	for _, count := range []int{few, 10 * few} {
		s := token()
		s.images, s.charts = smallImages(b.shelf, count), charts
		w, err := b.newWorkload(ctx, s)
		if err != nil {
			return err
		}
		steps = append(steps,
			b.floor(w, blobList(direct)).as(name("floor", count)).noWarmUp(),
			b.build(w).as(name("first build", count)).without(builtAndLock...).noWarmUp(),
			b.build(w).as(name("unchanged rebuild", count)).noWarmUp())
		pairs = append(pairs, against(name("floor", count), name("first build", count), name("unchanged rebuild", count))...)
	}
	for _, what := range []string{"first build", "unchanged rebuild"} {
		pairs = append(pairs, pair{name(what, 10*few), name(what, few)})
	}
	_, err := b.compare(ctx, steps, pairs...)
	return err
}

func (b *bench) costlyServer(ctx context.Context) error {
	w, err := b.built(ctx, b.standard(1))
	if err != nil {
		return err
	}
	steps := b.withAndWithoutRanges(w, costly)
	for _, s := range b.withAndWithoutRanges(w, strained) {
		steps = append(steps, s.as(fmt.Sprintf("%s, at %s/s a connection", s.name, bytesize.Size(strainedRate))).noWarmUp())
	}
	_, err = b.compare(ctx, steps, pair{steps[0].name, steps[1].name}, pair{steps[2].name, steps[3].name})
	return err
}

func (b *bench) cappedLink(ctx context.Context) error {
	w, err := b.built(ctx, b.standard(0.2))
	if err != nil {
		return err
	}
	steps := append(b.withAndWithoutRanges(w, capped), b.floor(w, blobList(capped)).as("floor"))
	for i := range steps {
		// These wait for the link, so a warm-up would change nothing.
		steps[i].slow = true
	}
	_, err = b.compare(ctx, steps, pair{"locked build", "with --jobs 1"}, pair{"locked build", "floor"})
	return err
}

func (b *bench) withAndWithoutRanges(w *workload, l link) []step {
	return []step{
		b.build(w, "--locked").as("locked build").over(l).without(built...).once(0),
		b.build(w, "--locked", "--jobs", "1").as("with --jobs 1").over(l).without(built...).once(0),
	}
}

func (b *bench) carrying(ctx context.Context) error {
	w, err := b.built(ctx, b.standard(1))
	if err != nil {
		return err
	}
	blobs, err := filepath.Glob(w.path(bundleDir + "/oci/blobs/sha256/*"))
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
	_, err = b.compare(ctx, []step{
		{name: "openssl dgst", in: w, args: append([]string{"openssl", "dgst", "-sha256"}, blobs...)},
		b.floor(w, "bundle.txt", "-jobs", "1", "-sync").as("hashed copy"),
		b.bundler(w, "verify", bundleDir, "--key", publicKey).as("verify"),
		b.bundler(w, "export", bundleDir, "-o", "bench.tar").as("export").without("bench.tar").once(0),
		b.bundler(w, "import", "bench.tar", "site", "--key", publicKey).as("import").without("site").once(0),
		// A node unpacks RKE2's tarball into its pool and copies it from there, and each image's archive has the shared layer.
		b.apply(w, "bench.tar").as("apply").without("node").once(2*w.assets[tarballName].Plain.Size + w.repeatedLayers()),
	}, slices.Concat(against("openssl dgst", "verify"), against("hashed copy", "export", "import", "apply"))...)
	return err
}

func (b *bench) listing(ctx context.Context) error {
	w, err := b.built(ctx, b.standard(1))
	if err != nil {
		return err
	}
	list := b.bundler(w, "sbom", bundleDir, "-o", "sbom", "--cache-dir", "sbom-cache")
	_, err = b.compare(ctx, []step{list.as("sbom").without("sbom-cache").noWarmUp(), list.as("sbom, from the cache")})
	return err
}

// repeatedLayers is the size of the images' layers that an earlier image has too.
func (w *workload) repeatedLayers() (size int64) {
	seen := map[store.Digest]bool{}
	for _, layer := range w.layers {
		if seen[layer.Digest] {
			size += layer.Size
		}
		seen[layer.Digest] = true
	}
	return size
}

const diskFile = bundleDir + "/bench-amd64.raw"

func (b *bench) withDisk(s shape, version int) shape {
	s.more = []string{fmt.Sprintf("os: {base: %q, login: none, version: %d}", b.shelf.base, version)}
	return s
}

func (b *bench) disk(ctx context.Context) error {
	w, err := b.newWorkload(ctx, b.withDisk(b.standard(1), 1))
	if err != nil {
		return err
	}
	// A bundle alone fills the cache with the downloads, and with nothing that a disk's build may have kept.
	download := b.build(w, "--output", "downloads").without("downloads")
	_, err = b.compare(ctx, []step{
		b.build(w, "--format", "raw").as("full build").without(built...).after(download).noWarmUp(),
		b.build(w, "--format", "raw").as("unchanged rebuild").noWarmUp().idle(),
		b.bundler(w, "sign", diskFile, "--key", lockedKey).as("sign").without(diskFile + ".sigstore.json").noWarmUp(),
		{name: "openssl dgst, holes and all", in: w, slow: true, args: []string{"openssl", "dgst", "-sha256", diskFile}},
	}, pair{"unchanged rebuild", "full build"}, pair{"sign", "full build"}, pair{"sign", "openssl dgst, holes and all"})
	return err
}
