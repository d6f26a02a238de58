package oci

import (
	"cmp"
	"context"
	"io"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/pkg/store"
)

// Totals counts distinct content, manifests included.
type Totals struct {
	Blobs int
	Bytes int64
	// Omitted is the size of the blobs that a Partial source leaves out. Blobs and Bytes exclude them.
	Omitted int64
}

// Progress is told how many bytes are done, one call at a time. It may be nil.
type Progress func(done, total int64)

// VerifyContent hashes everything that src has under root and beside it. VerifySignature checks who made root.
func VerifyContent(ctx context.Context, src Source, root Descriptor, progress Progress) (Totals, error) {
	graph, _, err := WalkSigned(ctx, src, root)
	if err != nil {
		return Totals{}, err
	}
	meter := &meter{report: progress}
	hashed := map[store.Blob]bool{}
	for _, m := range graph.Manifests {
		hashed[m.Blob()] = true
		meter.done += m.Size
	}
	meter.total = meter.done
	var blobs []Descriptor
	var omitted int64
	for _, d := range graph.Blobs {
		if Omits(src, d.Digest) {
			omitted += d.Size
		} else if !hashed[d.Blob()] {
			blobs = append(blobs, d)
			meter.total += d.Size
		}
	}
	err = EachBlob(ctx, src, blobs, func(_ Descriptor, r io.Reader) error { return copyBlob(meter, r) })
	if err != nil {
		return Totals{}, err
	}
	return Totals{Blobs: len(hashed) + len(blobs), Bytes: meter.total, Omitted: omitted}, nil
}

// NewMeter returns a writer that discards its input and reports the running total. It is safe for concurrent use.
func NewMeter(total int64, report Progress) io.Writer { return &meter{total: total, report: report} }

type meter struct {
	mu          sync.Mutex
	done, total int64
	report      Progress
}

func (m *meter) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done += int64(len(p))
	if m.report != nil {
		m.report(m.done, m.total)
	}
	return len(p), nil
}

// WalkSigned is Walk over root, its signatures and its attestations. It also returns the manifests of those.
func WalkSigned(ctx context.Context, src Source, root Descriptor) (Graph, []Descriptor, error) {
	found, err := FindAttached(ctx, src, root)
	if err != nil {
		return Graph{}, nil, err
	}
	attached := Descriptors(found)
	graph, err := Walk(ctx, src, append([]Descriptor{root}, attached...)...)
	return graph, attached, err
}

// EachBlob streams blobs concurrently. The largest start first, as they set the total time.
func EachBlob(ctx context.Context, src Source, blobs []Descriptor, use func(Descriptor, io.Reader) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(jobs())
	for _, d := range slices.SortedFunc(slices.Values(blobs), largestFirst) {
		group.Go(func() error {
			r, err := OpenRequired(ctx, src, d)
			if err != nil {
				return err
			}
			defer r.Close()
			return use(d, r)
		})
	}
	return group.Wait()
}

// CopyBlob writes verified content to w.
func CopyBlob(ctx context.Context, w io.Writer, src Source, d Descriptor) error {
	r, err := OpenRequired(ctx, src, d)
	if err != nil {
		return err
	}
	defer r.Close()
	return copyBlob(w, r)
}

func largestFirst(a, b Descriptor) int { return cmp.Compare(b.Size, a.Size) }

func jobs() int { return min(max(runtime.GOMAXPROCS(0), 4), 8) }

func copyBlob(w io.Writer, r io.Reader) error {
	buffer := stream.Borrow()
	defer stream.Return(buffer)
	// Hide w's ReadFrom method, which io.CopyBuffer would call instead of using the larger buffer.
	_, err := io.CopyBuffer(struct{ io.Writer }{w}, r, buffer[:])
	return err
}
