package registry

import (
	"bytes"
	"io"
	"testing"
	"testing/iotest"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/pkg/store"
)

func (s *sender) sendUnsized(t *testing.T) (store.Blob, error) {
	to := &destination{Repository: s.Repository, presence: map[store.Digest]presence{}}
	blob, _, err := to.putUnsized(t.Context(), s.blob.Descriptor, true, func() (io.ReadCloser, error) {
		s.opens++
		return io.NopCloser(iotest.HalfReader(bytes.NewReader(s.blob.Data))), nil
	})
	return blob, err
}

func TestAStreamOfUnknownSizeIsUploadedToEveryKindOfRegistry(t *testing.T) {
	if testing.Short() {
		t.Skip("uploads over 100 MiB")
	}
	t.Parallel()
	for name, c := range map[string]struct {
		server      *uploads
		size        int
		cutAfter    int64
		cuts, opens int
	}{
		"empty":                   {server: &uploads{}, opens: 1},
		"exactly one chunk":       {server: &uploads{}, size: replayWindow, opens: 1},
		"a link that drops":       {server: &uploads{}, size: 18 * mib, cutAfter: 3 * mib, cuts: -1, opens: 1},
		"whole chunks":            {server: &uploads{buffers: true}, size: 17 * mib, cutAfter: 9 * mib, cuts: 1, opens: 1},
		"signed offsets":          {server: &uploads{signs: true}, size: 17 * mib, cutAfter: 9 * mib, cuts: 1, opens: 2},
		"no chunks":               {server: &uploads{answer: on("PATCH", 405)}, size: 9 * mib, opens: 2},
		"chunks above the window": {server: &uploads{least: 9 * mib}, size: 10 * mib, opens: 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSender(t, c.server, c.size)
			s.link.Up.Cut(c.cutAfter, c.cuts)
			blob, err := s.sendUnsized(t)
			check(t, err)
			if blob != s.blob.Blob() || !c.server.has(s.blob.Descriptor) || s.opens != c.opens {
				t.Errorf("sent %v for %v, with %d opens and the requests %v", blob, s.blob.Blob(), s.opens, c.server.requests)
			}
		})
	}
}

func TestCompressionDependsOnTheContentAloneAndPassesDamageOn(t *testing.T) {
	t.Parallel()
	plain := oci.NewContent("", bytes.Repeat(noise()[:1000], 300))
	for _, as := range []Compression{Zstd, Gzip} {
		pack := func(r io.Reader) ([]byte, error) {
			return io.ReadAll(must(as.compressing(func() (io.ReadCloser, error) { return io.NopCloser(store.Verify(r, plain.Blob())), nil })()))
		}
		packed := must(pack(bytes.NewReader(plain.Data)))
		if again := must(pack(iotest.HalfReader(bytes.NewReader(plain.Data)))); !bytes.Equal(packed, again) {
			t.Errorf("%s depends on the sizes of reads", as)
		}
		if got := must(io.ReadAll(must(archive.Sniff(bytes.NewReader(packed))))); !bytes.Equal(got, plain.Data) {
			t.Errorf("%s unpacks to other bytes", as)
		}
		_, err := pack(bytes.NewReader(plain.Data[1:]))
		wantError(t, err, failure.Verification, "ends after")
	}
}
