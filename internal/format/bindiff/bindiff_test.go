package bindiff_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/bundler/bundler/internal/dev/edits"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/bindiff"
)

// differ makes and applies diffs with one Writer and one Reader, as a patch does.
type differ struct {
	out    bytes.Buffer
	writer *bindiff.Writer
	reader *bindiff.Reader
}

func newDiffer() *differ {
	d := &differ{reader: ocitest.Must(bindiff.NewReader())}
	d.writer = ocitest.Must(bindiff.NewWriter(&d.out))
	return d
}

// roundTrip returns the diff, once it has shown that it gives fresh.
func (d *differ) roundTrip(t testing.TB, old, fresh []byte) []byte {
	t.Helper()
	d.out.Reset()
	d.writer.Diff(fresh, old, 0)
	if err := d.writer.Flush(); err != nil {
		t.Fatal(err)
	}
	var got bytes.Buffer
	if err := d.reader.Apply(&got, bytes.NewReader(d.out.Bytes()), bytes.NewReader(old), int64(len(fresh))); err != nil || !bytes.Equal(got.Bytes(), fresh) {
		t.Fatalf("a diff from %d bytes to %d gives %d other bytes, and the error %v", len(old), len(fresh), got.Len(), err)
	}
	return bytes.Clone(d.out.Bytes())
}

func TestRandomEditsComeBackExactly(t *testing.T) {
	t.Parallel()
	d := newDiffer()
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		old := edits.Program(random, random.IntN(1<<random.IntN(18)))
		d.roundTrip(t, old, edits.Scramble(random, old))
	}
}

func TestARebuiltProgramCostsLittle(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 0))
	old := edits.Program(random, 2<<20)
	fresh := edits.Rebuild(random, old)
	exact := ocitest.Must(zstd.NewWriter(nil, zstd.WithEncoderDictRaw(1, old), zstd.WithEncoderLevel(zstd.SpeedBestCompression))).EncodeAll(fresh, nil)
	if size := len(newDiffer().roundTrip(t, old, fresh)); size > len(fresh)/25 || size > len(exact)/2 {
		t.Errorf("the diff has %d bytes for a program of %d, where exact matches take %d", size, len(fresh), len(exact))
	}
}

func TestADiffSpansBlocks(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(2, 0))
	old := edits.Program(random, 1<<20)
	fresh := append(edits.Rebuild(random, old), bytes.Repeat([]byte("new text. "), 900<<10)...)
	newDiffer().roundTrip(t, old, append(fresh, edits.Rebuild(random, old)...))
}

var encoder = ocitest.Must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1)))

// block packs four streams as a Writer does.
func block(streams ...[]byte) (packed []byte) {
	for _, stream := range streams {
		frame := encoder.EncodeAll(stream, nil)
		packed = append(binary.AppendUvarint(packed, uint64(len(frame))), frame...)
	}
	return packed
}

func step(matched uint64, start int64, literal uint64) []byte {
	return binary.AppendUvarint(binary.AppendVarint(binary.AppendUvarint(nil, matched), start), literal)
}

func TestAMalformedDiffIsRefused(t *testing.T) {
	t.Parallel()
	old, text := make([]byte, 100), []byte("0123456789")
	for name, diff := range map[string][]byte{
		"nothing":                      nil,
		"too little output":            block(step(5, 0, 0), nil, nil, nil),
		"too much output":              block(step(11, 0, 0), nil, nil, nil),
		"a match before the start":     block(step(10, -1, 0), nil, nil, nil),
		"a match past the end":         block(step(10, 95, 0), nil, nil, nil),
		"a match that wraps around":    block(step(1<<64-1, 0, 10), nil, nil, text),
		"a literal that is not there":  block(step(0, 0, 10), nil, nil, text[:9]),
		"a gap without a correction":   block(step(10, 0, 0), []byte{2}, nil, nil),
		"a step that makes nothing":    block(append(step(0, 0, 0), step(10, 0, 0)...), nil, nil, nil),
		"literals that no step uses":   block(step(10, 0, 0), nil, nil, text),
		"gaps that no step uses":       block(step(10, 0, 0), []byte{20, 1}, nil, nil),
		"corrections without gaps":     block(step(10, 0, 0), nil, text, nil),
		"a block without steps":        append(block(nil, nil, nil, nil), block(step(10, 0, 0), nil, nil, nil)...),
		"a stream that unpacks to 9 M": block(step(0, 0, 10), nil, nil, make([]byte, 9<<20)),
		"a frame of a terabyte":        binary.AppendUvarint(nil, 1<<34),
	} {
		if err := ocitest.Must(bindiff.NewReader()).Apply(io.Discard, bytes.NewReader(diff), bytes.NewReader(old), 10); !errors.Is(err, bindiff.ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// FuzzApply takes the unpacked streams, which a fuzzer would hardly reach through zstd.
func FuzzApply(f *testing.F) {
	f.Add(append(step(8, 3, 2), step(5, -9, 1)...), []byte{1, 4}, []byte{7, 200, 1}, []byte("abc"), uint16(16))
	old, reader := bytes.Repeat([]byte("old bytes "), 100), ocitest.Must(bindiff.NewReader())
	f.Fuzz(func(t *testing.T, steps, gaps, corrections, literals []byte, size uint16) {
		var got bytes.Buffer
		err := reader.Apply(&got, bytes.NewReader(block(steps, gaps, corrections, literals)), bytes.NewReader(old), int64(size))
		if got.Len() > int(size) || err == nil && got.Len() != int(size) || err != nil && !errors.Is(err, bindiff.ErrMalformed) {
			t.Errorf("asked for %d bytes, and got %d and %v", size, got.Len(), err)
		}
	})
}
