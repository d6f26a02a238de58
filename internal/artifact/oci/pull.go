package oci

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/pkg/store"
)

// partPrefix and a digest name a partial download. These files are kept in the destination until a Writer commits.
const partPrefix = userfile.TempPrefix + "part1-"

// partMode keeps a partial download private until it becomes a blob.
const partMode = 0o600

// Resumable is a Source that can resume a blob's download.
type Resumable interface {
	Source
	// OpenFrom returns a config or a layer from offset on. The caller must verify it.
	OpenFrom(ctx context.Context, d Descriptor, offset int64) (io.ReadCloser, error)
}

// Pulled counts the bytes that came from the source, and those that the directory had already.
type Pulled struct {
	Downloaded, Present int64
}

// Pull adds everything under root and beside it to w. It downloads only what w's destination lacks, and keeps
// partial downloads there until w commits, so that a later Pull can resume them.
func Pull(ctx context.Context, src Resumable, root Descriptor, w *Writer) (signatures []Descriptor, _ Pulled, err error) {
	graph, signatures, err := WalkSigned(ctx, src, root)
	if err != nil {
		return nil, Pulled{}, err
	}
	p := &pull{src: src, Writer: w}
	if err := p.blobs(ctx, graph.Blobs); err != nil {
		return nil, Pulled{}, err
	}
	if err := w.PutAll(graph.Manifests); err != nil {
		return nil, Pulled{}, err
	}
	p.downloaded.Add(TotalSize(graph.Manifests))
	return signatures, Pulled{Downloaded: p.downloaded.Load(), Present: p.present.Load()}, nil
}

type pull struct {
	*Writer
	src                 Resumable
	downloaded, present atomic.Int64
}

func (p *pull) blobs(ctx context.Context, blobs []Descriptor) error {
	if os.Mkdir(p.dir, dirMode) == nil {
		// Abort removes the directory again, unless it holds partial downloads.
		p.made = slices.Insert(p.made, 0, p.dir)
	}
	// Two pulls into one directory take turns, or they would write the same parts.
	lock, err := lockDir(p.dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	lacking, err := p.Keep(ctx, blobs)
	if err != nil {
		return err
	}
	p.present.Add(TotalSize(blobs) - TotalSize(lacking))
	p.dropPartsBut(lacking)

	slices.SortFunc(lacking, largestFirst)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(jobs())
	for _, d := range lacking {
		group.Go(func() error { return p.complete(ctx, d) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, d := range lacking {
		if err := p.adopt(d); err != nil {
			return err
		}
	}
	return nil
}

func (p *pull) part(d Descriptor) string { return filepath.Join(p.dir, partPrefix+d.Digest.Hex()) }

// dropPartsBut removes the partial downloads that a pull of another bundle left.
func (p *pull) dropPartsBut(wanted []Descriptor) {
	keep := map[string]bool{}
	for _, d := range wanted {
		keep[p.part(d)] = true
	}
	entries, _ := os.ReadDir(p.dir)
	for _, entry := range entries {
		path := filepath.Join(p.dir, entry.Name())
		if strings.HasPrefix(entry.Name(), partPrefix) && (!keep[path] || !entry.Type().IsRegular()) {
			_ = os.Remove(path)
		}
	}
}

// adopt adds a finished download to the Writer. It prefers a hard link, which keeps the download if Commit fails.
func (p *pull) adopt(d Descriptor) error {
	path := BlobPath(p.work.Dir, d.Digest)
	if os.Link(p.part(d), path) != nil {
		if err := os.Rename(p.part(d), path); err != nil {
			return err
		}
	}
	return p.newBlobAccess().Apply(path)
}

// complete downloads the rest of d and syncs it. If the bytes from an earlier run prove wrong, it starts again.
func (p *pull) complete(ctx context.Context, d Descriptor) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	// An earlier run may have adopted the file, which made it read-only.
	_ = os.Chmod(p.part(d), partMode)
	file, err := os.OpenFile(p.part(d), os.O_RDWR|os.O_CREATE|os.O_APPEND|syscall.O_NOFOLLOW, partMode)
	if err != nil {
		return err
	}
	defer func() {
		info, statErr := file.Stat()
		err = cmp.Or(err, file.Close())
		if err != nil && statErr == nil && info.Size() == 0 {
			_ = os.Remove(file.Name())
		}
	}()
	var held store.Hasher
	if err := copyBlob(&held, stream.Reader(ctx, io.LimitReader(file, d.Size+1))); err != nil {
		return err
	}
	inherited := held.Blob().Size
	for {
		if err := p.extend(ctx, d, file, &held); err != nil {
			return err
		}
		got := held.Blob()
		if got == d.Blob() {
			p.present.Add(inherited)
			return file.Sync()
		}
		// A response that ends early does not show that the bytes are wrong, so they are kept for the next pull.
		if got.Size >= d.Size {
			if err := file.Truncate(0); err != nil {
				return err
			}
		}
		if got.Size < d.Size || inherited == 0 {
			return fmt.Errorf("%s: %w", d.Name(), &store.MismatchError{Want: d.Blob(), Got: got})
		}
		held, inherited = store.Hasher{}, 0
	}
}

// extend appends the rest of d to file. held has hashed what file contains so far.
func (p *pull) extend(ctx context.Context, d Descriptor, file io.Writer, held *store.Hasher) error {
	have := held.Blob().Size
	if have >= d.Size {
		return nil
	}
	rest, err := p.src.OpenFrom(ctx, d, have)
	if err != nil {
		return missingIsDamage(d, err)
	}
	defer rest.Close()
	err = copyBlob(io.MultiWriter(file, held), io.LimitReader(rest, d.Size-have+1))
	p.downloaded.Add(held.Blob().Size - have)
	if err != nil {
		return fmt.Errorf("%s: %w; what has arrived is kept in %s, and the same command goes on from there", d.Name(), err, p.dir)
	}
	return nil
}
