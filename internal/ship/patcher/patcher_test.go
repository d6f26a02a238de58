package patcher_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	othergzip "github.com/klauspost/compress/gzip"

	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/dev/edits"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/repack"
	"github.com/bundler/bundler/internal/ship/patcher"
	"github.com/bundler/bundler/pkg/store"
)

type file struct {
	name string
	data []byte
}

func packed(data []byte, open func(io.Writer) (io.WriteCloser, error)) []byte {
	var out bytes.Buffer
	w := ocitest.Must(open(&out))
	ocitest.Must(w.Write(data))
	ocitest.Must(0, w.Close())
	return out.Bytes()
}

func goGzip(level int, data []byte) []byte {
	return packed(data, func(w io.Writer) (io.WriteCloser, error) {
		z, err := gzip.NewWriterLevel(w, level)
		z.Name = "layer.tar"
		return z, err
	})
}

func foreignGzip(data []byte) []byte {
	return packed(data, func(w io.Writer) (io.WriteCloser, error) { return othergzip.NewWriterLevel(w, 5) })
}

func tarOf(files ...file) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, f := range files {
		ocitest.Must(0, w.WriteHeader(&tar.Header{Name: f.name, Size: int64(len(f.data))}))
		ocitest.Must(w.Write(f.data))
	}
	ocitest.Must(0, w.Close())
	return out.Bytes()
}

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// roundTrip returns a patch from old to fresh, once it has shown that the patch gives fresh.
func roundTrip(t *testing.T, old, fresh []byte, encoders []patch.Encoder) []byte {
	t.Helper()
	held, target := patch.Held{Blob: store.BlobOf(old)}, store.BlobOf(fresh).Digest
	maker := ocitest.Must(patcher.New(t.TempDir(), encoders))
	defer maker.Close()
	ocitest.Must(0, maker.Learn(t.Context(), patch.NewSource(held, section(old)), ""))
	var out, got bytes.Buffer
	ocitest.Must(0, patch.Write(&out, map[store.Digest]patch.Recipe{target: ocitest.Must(maker.Make(t.Context(), section(fresh), ""))}))

	needs := ocitest.Must(ocitest.Must(patch.Open(section(out.Bytes()))).Needs([]store.Digest{target}))
	space := ocitest.Must(scratch.New(t.TempDir()))
	defer space.Close()
	applier := ocitest.Must(needs.Prepare(t.Context(), map[patch.Held]io.ReaderAt{held: section(old)}, space))
	if err := applier.Write(t.Context(), &got, target); err != nil || !bytes.Equal(got.Bytes(), fresh) {
		t.Fatalf("the patch gives %d other bytes in place of %d, and the error %v", got.Len(), len(fresh), err)
	}
	if space.Size() != needs.Scratch {
		t.Errorf("the patch announced %d bytes of scratch space, and took %d", needs.Scratch, space.Size())
	}
	return out.Bytes()
}

// versions returns an old and a new version of something that is nested up to depth deep.
func versions(random *rand.Rand, depth int) (old, fresh []byte) {
	kind := random.IntN(6)
	if depth == 0 || kind == 0 {
		old = edits.Program(random, random.IntN(1<<(10+random.IntN(8))))
		if random.IntN(4) == 0 {
			return old, old
		}
		return old, edits.Scramble(random, old)
	}
	if kind > 2 {
		var before, after []file
		for i := range 1 + random.IntN(4) {
			old, fresh = versions(random, depth-1)
			before, after = append(before, file{fmt.Sprint(i), old}), append(after, file{fmt.Sprint(random.IntN(4)), fresh})
		}
		return tarOf(before...), tarOf(after[random.IntN(2):]...)
	}
	pack := func(data []byte) []byte {
		switch random.IntN(8) {
		case 0:
			return foreignGzip(data)
		case 1:
			return edits.Scramble(random, goGzip(1, data))
		case 2:
			return append(goGzip(1, data[:len(data)/2]), goGzip(1, data[len(data)/2:])...)
		case 3, 4:
			return packed(data, repack.NewEncoder)
		}
		return goGzip(1+random.IntN(9), data)
	}
	old, fresh = versions(random, depth-1)
	return pack(old), pack(fresh)
}

func TestRandomEditsOfNestedArchivesComeBackExactly(t *testing.T) {
	t.Parallel()
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			old, fresh := versions(rand.New(rand.NewPCG(seed, 0)), 4)
			roundTrip(t, old, fresh, patch.Encoders())
		})
	}
}

func TestAPatchIsSmallWhereItCanBe(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 0))
	v1, other := edits.Program(random, 1<<20), edits.Program(random, 1<<20)
	v2 := edits.Rebuild(random, v1)
	before, after := tarOf(file{"bin/app", v1}, file{"bin/other", other}), tarOf(file{"bin/app", v2}, file{"bin/other", other})
	var small []file
	for i := range 256 {
		small = append(small, file{fmt.Sprint("lib/", i), other[i<<12:][:1<<12]})
	}
	for name, c := range map[string]struct{ old, fresh []byte }{
		"a plain layer":             {before, after},
		"a renamed file":            {before, tarOf(file{"bin/other", v2}, file{"opt/v2/app", other})},
		"gzip at the default level": {goGzip(6, before), goGzip(6, after)},
		"another level than before": {foreignGzip(before), goGzip(1, after)},
		"a layer within an archive": {packed(tarOf(file{"a", foreignGzip(before)}), repack.NewEncoder), packed(tarOf(file{"b", after}), repack.NewEncoder)},
		"an unchanged foreign gzip": {tarOf(file{"a", foreignGzip(other)}, file{"b", v1}), tarOf(file{"c", v2}, file{"d", foreignGzip(other)})},
		"many small files":          {tarOf(small...), tarOf(append(small[1:], file{"new", v2[:1<<12]})...)},
	} {
		if size := len(roundTrip(t, c.old, c.fresh, patch.Encoders())); size > len(v2)/25 {
			t.Errorf("%s: the patch has %d bytes", name, size)
		}
	}

	once, twice := roundTrip(t, before, after, nil), roundTrip(t, before, tarOf(file{"a", v2}, file{"b", v2}), nil)
	if len(twice) > len(once)*5/4 {
		t.Errorf("a program takes %d bytes once, and %d twice", len(once), len(twice))
	}
	if again := roundTrip(t, before, after, nil); !bytes.Equal(again, once) {
		t.Error("the same content gave another patch")
	}
}

func TestAnEncoderThatTheReaderLacksIsNotUsed(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 0))
	v1 := edits.Program(random, 256<<10)
	fresh := goGzip(6, edits.Rebuild(random, v1))
	if size := len(roundTrip(t, goGzip(6, v1), fresh, []patch.Encoder{patch.Deflate(1)})); size < len(fresh)/2 {
		t.Errorf("a patch of %d bytes makes a stream of %d without its encoder", size, len(fresh))
	}
}

func TestAStreamThatUnpacksBeyondANodesLimitIsLeftPacked(t *testing.T) {
	t.Parallel()
	roundTrip(t, goGzip(1, make([]byte, 80<<20)), goGzip(1, append(make([]byte, 80<<20), 1)), patch.Encoders())
}
