package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bundler/bundler/pkg/store"
)

const mib = 1 << 20

// Files in a workload's directory.
const (
	profileFile = "bench.yaml"
	lockFile    = "bench.lock"
	bundleDir   = "dist/bench"
	lockedKey   = "bench.key" // has a password, as keygen's do
	publicKey   = "bench.pub"
	plainKey    = "plain.key"
)

// blobList names the file that lists all of the payload for the floor, largest first.
func blobList(l link) string { return "blobs-" + l.String() + ".txt" }

// shape says what a workload holds.
type shape struct {
	release release
	// scale is the share of each of the release's programs that is kept.
	scale  float64
	images []image
	// charts is the number of images that come with a chart. The profile names the others itself.
	charts int
	// more holds further lines of the profile.
	more []string
}

// workload is a profile, a server that has what it needs, and the same content listed for the floor.
type workload struct {
	*server
	dir       string
	downloads []download
	// assets holds the release's packed files by name, and layers those of the images.
	assets map[string]packed
	layers []packed
	// tars holds the unpacked size of each layer and of the tarball, by the digest of its description.
	tars map[store.Digest]int64
	// payload is the size of the downloads.
	payload int64
}

// newWorkload makes one that has keys, but has not been built. It lasts until the case ends.
func (b *bench) newWorkload(ctx context.Context, s shape) (*workload, error) {
	dir, err := os.MkdirTemp(b.dir, "work-")
	if err != nil {
		return nil, err
	}
	w := &workload{server: startServer(filepath.Join(dir, "upstream")), dir: dir, assets: map[string]packed{}, tars: map[store.Digest]int64{}}
	b.open = append(b.open, w)
	if err := w.publish(ctx, b.packer, b.shelf.cut(s.scale), s); err != nil {
		return nil, err
	}
	return w, b.giveKeys(ctx, w)
}

func (w *workload) Close() error {
	w.stop()
	return os.RemoveAll(w.dir)
}

func (w *workload) publish(ctx context.Context, p packer, programs shelf, s shape) error {
	if err := w.publishRelease(ctx, p, programs, s.release); err != nil {
		return err
	}
	var addons, included []string
	for i, img := range s.images {
		if err := w.publishImage(ctx, p, img); err != nil {
			return err
		}
		if i >= s.charts {
			included = append(included, "    - "+img.Ref)
			continue
		}
		addon, err := w.publishChart(i, img.Ref)
		if err != nil {
			return err
		}
		addons = append(addons, addon)
	}
	head := []string{"apiVersion: bundler/v1", "name: bench", "rke2: {version: " + s.release.tag() + "}"}
	profile := slices.Concat(head, section("addons:", addons), section("images:\n  include:", included), s.more)
	return errors.Join(w.write(profileFile, profile), w.writeLists())
}

func section(heading string, lines []string) []string {
	if len(lines) == 0 {
		return nil
	}
	return append([]string{heading}, lines...)
}

func (w *workload) writeLists() error {
	slices.SortFunc(w.downloads, func(a, b download) int { return cmp.Or(cmp.Compare(b.Size, a.Size), cmp.Compare(a.Digest, b.Digest)) })
	w.downloads = slices.CompactFunc(w.downloads, func(a, b download) bool { return a.Digest == b.Digest })
	for _, d := range w.downloads {
		w.payload += d.Size
	}
	for l := range links {
		var lines []string
		for _, d := range w.downloads {
			lines = append(lines, d.Digest.Hex()+"  "+w.url(l)+d.path)
		}
		if err := w.write(blobList(l), lines); err != nil {
			return err
		}
	}
	return nil
}

func (w *workload) path(name string) string { return filepath.Join(w.dir, name) }

func (w *workload) write(name string, lines []string) error {
	return os.WriteFile(w.path(name), []byte(strings.Join(lines, "\n")+"\n"), 0o644)
}

// giveKeys gives every workload of a run the same keys, so that a node takes one's bundle after another's.
func (b *bench) giveKeys(ctx context.Context, w *workload) error {
	if b.keys == nil {
		keygen := step{in: w, args: []string{b.program("bundler"), "keygen", "--output-key-prefix", "bench"}}
		plain := step{in: w, args: []string{"openssl", "genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256", "-out", plainKey}}
		if err := prepare(ctx, keygen, plain); err != nil {
			return err
		}
		b.keys = map[string][]byte{}
		for _, name := range []string{lockedKey, publicKey, plainKey} {
			data, err := os.ReadFile(w.path(name))
			if err != nil {
				return err
			}
			b.keys[name] = data
		}
	}
	for name, data := range b.keys {
		if err := os.WriteFile(w.path(name), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// standard is a server's RKE2 and ten images, of which three come with a chart. It keeps a share of each program.
func (b *bench) standard(share float64) shape {
	programs := b.shelf.cut(b.shelf.scale * share)
	return shape{release: march, scale: programs.scale, images: tenImages(programs), charts: 3}
}
