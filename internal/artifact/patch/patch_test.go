package patch_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/bindiff"
	"github.com/bundler/bundler/pkg/store"
)

var (
	zipper = ocitest.Must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1)))
	old    = zipper.EncodeAll([]byte("the old content"), nil)
	// diff makes "old news" of the unpacked old content.
	diff = func() []byte {
		var out bytes.Buffer
		w := ocitest.Must(bindiff.NewWriter(&out))
		w.Copy(patch.Address(0, 4), 4)
		w.Literal([]byte("news"))
		ocitest.Must(0, w.Flush())
		return out.Bytes()
	}()
	target = store.BlobOf([]byte("old news")).Digest

	held     = fmt.Sprintf(`{"held":{"digest":%q,"size":%d}}`, store.BlobOf(old).Digest, len(old))
	span     = fmt.Sprintf(`{"length":%d,"packing":"zstd","size":15}`, len(old))
	diffStep = fmt.Sprintf(`{"length":%d,"size":8,"reads":[1]}`, len(diff))
	// index is a patch's index in version 1 of the format.
	index = fmt.Sprintf(`{"encoders":{"deflate-6":%q},"sources":[%s,{"spans":[%s]}],"recipes":{%q:{"size":8,"steps":[%s]}}}`,
		ocitest.Must(patch.Deflate(6).Fingerprint()), held, span, target, diffStep)
)

func assemble(index string, data []byte) []byte {
	packed := zipper.EncodeAll([]byte(index), nil)
	return append(append(binary.LittleEndian.AppendUint32([]byte("bundler-patch 1\n"), uint32(len(packed))), packed...), data...)
}

// follow returns what the patch makes for target, and the size that it announced.
func follow(t *testing.T, file []byte) (made []byte, size int64, err error) {
	p, err := patch.Open(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))))
	if err != nil {
		return nil, 0, err
	}
	needs, err := p.Needs([]store.Digest{target})
	if err != nil {
		return nil, 0, err
	}
	have := map[patch.Held]io.ReaderAt{}
	for _, h := range needs.Held {
		if h.Blob != store.BlobOf(old) {
			return nil, 0, failure.Input.Errorf("the node lacks %s", h.Digest)
		}
		have[h] = bytes.NewReader(old)
	}
	space := ocitest.Must(scratch.New(t.TempDir()))
	defer space.Close()
	applier, err := needs.Prepare(t.Context(), have, space)
	if err != nil {
		return nil, 0, err
	}
	size, _ = p.Makes(target)
	r := applier.Open(t.Context(), target)
	defer r.Close()
	made, err = io.ReadAll(r)
	return made, size, err
}

func TestAPatchOfVersion1IsFollowed(t *testing.T) {
	t.Parallel()
	if made, _, err := follow(t, assemble(index, diff)); err != nil || string(made) != "old news" {
		t.Errorf("got %q and %v", made, err)
	}
}

func TestAPatchOutOfBoundsIsRefused(t *testing.T) {
	t.Parallel()
	nested := func(depth int) string {
		return strings.Repeat(`{"encoder":"deflate-6","steps":[`, depth) + diffStep + strings.Repeat("]}", depth)
	}
	for _, c := range []struct{ from, to, want string }{
		{`"size":8,"steps"`, `"size":7,"steps"`, "more than its size"},
		{`"size":8,"steps"`, `"size":9,"steps"`, "1 bytes too few"},
		{`"size":8,"steps"`, `"size":-1,"steps"`, "into -1"},
		{`"size":8,"reads"`, `"size":100000000,"reads"`, "bytes into 8"},
		{`"size":8,"reads"`, `"offset":1,"size":8,"reads"`, "a diff is out of bounds"},
		{`"reads":[1]`, `"reads":[2]`, "no source 2"},
		{`"reads":[1]`, `"reads":[]`, "past the end"},
		{`{"spans"`, `{"from":1,"spans"`, "an earlier source"},
		{span, `{"offset":1,` + span[1:], "a span is out of bounds"},
		{span, `{"packing":"hole","size":100000000}`, "it unpacks 100000000 bytes"},
		{span + "]}", `{"packing":"hole","size":100000000}]},` + strings.Replace(held, `"size":`, `"size":1000000`, 1), "it unpacks 100000000 bytes"},
		{span + "]}", span + "]}" + strings.Repeat(`,{"spans":[{"packing":"hole","size":1000000}]}`, 68), "it unpacks 68000"},
		{`"size":15`, `"size":16`, "unpacking the old content"},
		{`"zstd"`, `"gzip"`, "unpacking the old content"},
		{`"zstd"`, `"lzma"`, "is unknown"},
		{diffStep, nested(5), "beneath 4 others"},
		{diffStep, `{"encoder":"deflate-1"}`, "has no fingerprint"},
		{diffStep, strings.Repeat("{},", 1<<20) + diffStep, "1048576 values"},
		{diffStep, strings.Repeat(" ", 16<<20) + diffStep, "exceeds"},
		{string(target), string(store.BlobOf(nil).Digest), "no recipe"},
	} {
		_, _, err := follow(t, assemble(strings.Replace(index, c.from, c.to, 1), diff))
		expect.Error(t, err, failure.Verification, "the patch is damaged", c.want)
	}
}

func TestAPatchFromAnotherProgramIsRefusedWithARemedy(t *testing.T) {
	t.Parallel()
	_, _, err := follow(t, bytes.Replace(assemble(index, diff), []byte(" 1\n"), []byte(" 2\n"), 1))
	expect.Error(t, err, failure.Input, "version 2", "without --patch")

	packing := strings.Replace(index, diffStep, `{"encoder":"deflate-6","steps":[`+diffStep+"]}", 1)
	for _, other := range []string{
		strings.Replace(packing, string(ocitest.Must(patch.Deflate(6).Fingerprint())), string(target), 1),
		strings.ReplaceAll(packing, "deflate-6", "brotli"),
	} {
		_, _, err := follow(t, assemble(other, diff))
		expect.Error(t, err, failure.Input, "does not give the same bytes", "without --patch")
	}
}

func TestFingerprintsTellEncodersApart(t *testing.T) {
	t.Parallel()
	seen := map[store.Digest]patch.Encoder{}
	for _, e := range []patch.Encoder{patch.Archive, patch.Deflate(1), patch.Deflate(2), patch.Deflate(5), patch.Deflate(6), patch.Deflate(9)} {
		fingerprint := ocitest.Must(e.Fingerprint())
		if other, taken := seen[fingerprint]; taken {
			t.Errorf("%s and %s have one fingerprint", e, other)
		}
		seen[fingerprint] = e
	}
}

// FuzzPatch takes the index unpacked, which a fuzzer would hardly reach through zstd.
func FuzzPatch(f *testing.F) {
	f.Add(index, diff)
	f.Add(strings.Replace(index, diffStep, `{"encoder":"deflate-6","steps":[`+diffStep+"]}", 1), diff)
	f.Fuzz(func(t *testing.T, index string, data []byte) {
		for _, file := range [][]byte{assemble(index, data), data} {
			made, size, err := follow(t, file)
			refused := errors.Is(err, failure.Verification) || errors.Is(err, failure.Input)
			if int64(len(made)) > max(size, 0) || !refused && (err != nil || int64(len(made)) != size) {
				t.Errorf("the patch announced %d bytes, and gave %d and %v", size, len(made), err)
			}
		}
	})
}

func TestContentThatIsNamedTwiceIsNeededOnce(t *testing.T) {
	t.Parallel()
	file := assemble(strings.NewReplacer(span+"]}", span+"]},"+held, `"reads":[1]`, `"reads":[1,2]`).Replace(index), diff)
	p := ocitest.Must(patch.Open(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file)))))
	if needs := ocitest.Must(p.Needs([]store.Digest{target})); len(needs.Held) != 1 {
		t.Errorf("the node would look for, and hash, %v", needs.Held)
	}
}
