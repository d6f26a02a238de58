package export_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

func must[T any](value T, err error) T { return ocitest.Must(value, err) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{seed}).Read(data))
	return data
}

// sample is a signed artifact in a folder.
type sample struct {
	*oci.Layout
	dir     string
	root    oci.Descriptor
	key     *sign.PublicKey
	payload store.Blob
}

func newSample(t testing.TB, payload []byte, signers ...*sign.Signer) sample {
	if len(signers) == 0 {
		signers = append(signers, ocitest.NewSigner(t))
	}
	dir := filepath.Join(t.TempDir(), "oci")
	layout, root := ocitest.Write(t, dir, payload, signers...)
	return sample{layout, dir, root, signers[0].PublicKey(), store.BlobOf(payload)}
}

func (s sample) plan(t testing.TB, since *export.Since) *export.Plan {
	return must(export.NewPlan(t.Context(), s, s.root, since))
}

func (s sample) tar(t testing.TB, since *export.Since) []byte {
	var data bytes.Buffer
	check(t, s.plan(t, since).Stream(t.Context(), &data, nil))
	return data.Bytes()
}

// withoutPayload makes a delta against a base that is named by the payload's digest.
func (s sample) withoutPayload() *export.Since {
	return &export.Since{Base: export.Base{Digest: s.payload.Digest}, Holds: func(store.Digest) bool { return true }}
}

func verify(t testing.TB, path string, key *sign.PublicKey) error {
	e, err := export.Open(t.Context(), path)
	if err != nil {
		return err
	}
	defer e.Close()
	root, err := e.Find(t.Context(), ocitest.ArtifactType, "")
	if err != nil {
		return err
	}
	return ocitest.Verify(t, e, root, key)
}

// receive imports from a reader that cannot seek.
func receive(ctx context.Context, data []byte, dir string, key *sign.PublicKey) (export.Imported, error) {
	e, err := export.Receive("the pipe", struct{ io.Reader }{bytes.NewReader(data)})
	if err != nil {
		return export.Imported{}, err
	}
	root, err := e.Find(ctx, ocitest.ArtifactType, "")
	if err != nil {
		return export.Imported{}, err
	}
	if _, err := oci.VerifySignature(ctx, e, root, []*sign.PublicKey{key}); err != nil {
		return export.Imported{}, err
	}
	return export.Import(ctx, e, root, dir, nil)
}

// files returns the digest of each file under dir.
func files(dir string) (lines []string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, _ error) error {
		if name != "." && !entry.IsDir() {
			lines = append(lines, name+" "+store.BlobOf(must(os.ReadFile(filepath.Join(dir, name)))).Digest.Short())
		}
		return nil
	})
	return lines
}

func names(dir string) (all []string) {
	for _, entry := range must(os.ReadDir(dir)) {
		all = append(all, entry.Name())
	}
	return all
}

func TestAnExportIsTheLayoutAsATarOfThePlannedSize(t *testing.T) {
	t.Parallel()
	a, b := ocitest.NewSigner(t), ocitest.NewSigner(t)
	s := newSample(t, noise(1, 3<<20), a, b)
	data := s.tar(t, nil)
	if size := s.plan(t, nil).Size; int64(len(data)) != size {
		t.Errorf("%d bytes were written, and %d planned", len(data), size)
	}
	if !bytes.Equal(data, newSample(t, noise(1, 3<<20), b, a).tar(t, nil)) {
		t.Error("the same content and signatures give other bytes")
	}
	var members []string
	for r := tar.NewReader(bytes.NewReader(data)); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		members = append(members, header.Name+" "+store.BlobOf(must(io.ReadAll(r))).Digest.Short())
	}
	if got := slices.Sorted(slices.Values(members[1:])); !slices.Equal(got, files(s.dir)) {
		t.Errorf("the tar has %q\nand the layout %q", got, files(s.dir))
	}
	dir := filepath.Join(t.TempDir(), "site")
	must(receive(t.Context(), data, dir, s.key))
	if !slices.Equal(files(dir), files(s.dir)) {
		t.Errorf("the import has %q\nand the layout %q", files(dir), files(s.dir))
	}
}

// meaningless is true of the padding of a header's checksum: tar takes a zero, a space and a NUL alike, and stops at a NUL.
func meaningless(data []byte, offset int, changed byte) bool {
	at := offset % 512
	return bytes.HasPrefix(data[offset-at+257:], []byte("ustar")) && (at == 155 || at >= 148 && at < 155 && (changed == 0 || changed == ' '))
}

func TestAChangeToAnyByteIsCaught(t *testing.T) {
	if testing.Short() {
		t.Skip("it verifies an export once for each byte")
	}
	t.Parallel()
	s := newSample(t, noise(2, 700))
	for name, since := range map[string]*export.Since{"whole": nil, "delta": s.withoutPayload()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sound := s.tar(t, since)
			path := filepath.Join(t.TempDir(), "edge.tar")
			check(t, os.WriteFile(path, sound, 0o644))
			check(t, verify(t, path, s.key))
			file := must(os.OpenFile(path, os.O_WRONLY, 0))
			defer file.Close()
			random := rand.New(rand.NewPCG(1, 2))
			for offset, was := range sound {
				changed := was ^ 1<<random.IntN(8)
				must(file.WriteAt([]byte{changed}, int64(offset)))
				if _, refused := failure.KindOf(verify(t, path, s.key)); !refused && !meaningless(sound, offset, changed) {
					t.Fatalf("byte %d of %d changed from %#x to %#x: %v", offset, len(sound), was, changed, verify(t, path, s.key))
				}
				must(file.WriteAt([]byte{was}, int64(offset)))
			}
		})
	}
}

func TestADamagedOrCutPipeLeavesTheFolderAsItWas(t *testing.T) {
	if testing.Short() {
		t.Skip("it imports many damaged exports")
	}
	t.Parallel()
	signer := ocitest.NewSigner(t)
	s, site := newSample(t, noise(3, 2000), signer), newSample(t, noise(3, 2000), signer)
	sound, before := s.tar(t, nil), files(filepath.Dir(site.dir))
	for offset := 0; offset < len(sound); offset += 128 {
		changed := slices.Clone(sound)
		changed[offset] ^= 1
		for what, data := range map[string][]byte{"changed": changed, "cut": sound[:offset]} {
			_, err := receive(t.Context(), data, site.dir, s.key)
			if _, refused := failure.KindOf(err); !refused {
				t.Fatalf("%s at byte %d of %d: %v", what, offset, len(sound), err)
			}
		}
	}
	if after := files(filepath.Dir(site.dir)); !slices.Equal(before, after) {
		t.Errorf("the folder had %q\nand has %q", before, after)
	}
}

func TestAFileThatIsCutOrHasATailIsRefused(t *testing.T) {
	t.Parallel()
	s := newSample(t, noise(4, 2000))
	sound, path := s.tar(t, nil), filepath.Join(t.TempDir(), "edge.tar")
	for size := 512; size < len(sound); size += 256 {
		check(t, os.WriteFile(path, sound[:size], 0o644))
		expect.Error(t, verify(t, path, s.key), failure.Verification, "cut short")
	}
	check(t, os.WriteFile(path, append(slices.Clone(sound), sound...), 0o644))
	expect.Error(t, verify(t, path, s.key), failure.Verification, "not all zeros")
	check(t, os.WriteFile(path, append(slices.Clone(sound), make([]byte, 9000)...), 0o644))
	check(t, verify(t, path, s.key))
}

func TestAnyTarOfALayoutOpens(t *testing.T) {
	t.Parallel()
	s := newSample(t, noise(5, 2000))
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	check(t, errors.Join(w.AddFS(os.DirFS(s.dir)), w.Close()))
	path := filepath.Join(t.TempDir(), "mine.tar")
	check(t, os.WriteFile(path, data.Bytes(), 0o644))
	check(t, verify(t, path, s.key))
}

func TestPartsMakeTheTarAndEachIsCheckedAlone(t *testing.T) {
	t.Parallel()
	s := newSample(t, noise(6, 100_000))
	plan, dir := s.plan(t, nil), t.TempDir()
	path := filepath.Join(dir, "edge.tar")
	for _, size := range []int64{10_001, plan.Size / 2, plan.Size, plan.Size + 1} {
		parts := must(plan.Save(t.Context(), path, size, userfile.Guard{}, nil))
		if want := append([]string{"edge.tar"}, parts...); !slices.Equal(names(dir), want) {
			t.Fatalf("the folder holds %q, want %q", names(dir), want)
		}
		var joined []byte
		for _, part := range parts {
			if blob := must(export.CheckPart(t.Context(), filepath.Join(dir, part), nil)); blob.Size > size || blob.Size == 0 {
				t.Errorf("%s has %d bytes, in parts of %d", part, blob.Size, size)
			}
			joined = append(joined, must(os.ReadFile(filepath.Join(dir, part)))...)
		}
		if !bytes.Equal(joined, s.tar(t, nil)) {
			t.Errorf("parts of %d do not make the tar", size)
		}
		check(t, verify(t, path, s.key))
	}
	must(plan.Save(t.Context(), path, 0, userfile.Guard{}, nil))
	if len(names(dir)) != 1 {
		t.Errorf("an export in one piece left %q", names(dir))
	}
}

func TestEveryBadPartIsNamedAndNoOther(t *testing.T) {
	if testing.Short() {
		t.Skip("it damages an export in many ways")
	}
	t.Parallel()
	s, dir := newSample(t, noise(7, 40_000)), t.TempDir()
	path := filepath.Join(dir, "edge.tar")
	parts := must(s.plan(t, nil).Save(t.Context(), path, 6000, userfile.Guard{}, nil))
	faults := map[string]func(string){
		"is damaged":  func(part string) { ocitest.FlipByte(t, part) },
		"is missing":  func(part string) { check(t, os.Remove(part)) },
		"has 7 bytes": func(part string) { check(t, os.Truncate(part, 7)) },
	}
	for says, spoil := range faults {
		for i := range parts {
			first, second := filepath.Join(dir, parts[i]), filepath.Join(dir, parts[(i+3)%len(parts)])
			sound := must(os.ReadFile(first))
			spoil(first)
			ocitest.FlipByte(t, second)
			err := verify(t, path, s.key)
			expect.Error(t, err, failure.Verification, first+" "+says, second+" is damaged", fmt.Sprintf("2 of %d parts", len(parts)))
			_, err = export.CheckPart(t.Context(), second, nil)
			expect.Error(t, err, failure.Verification, second)
			check(t, os.WriteFile(first, sound, 0o644))
			ocitest.FlipByte(t, second)
		}
	}
	check(t, verify(t, path, s.key))
}

func TestAPartThatCannotBeReadLeadsToACheckOfAll(t *testing.T) {
	t.Parallel()
	s, path := newSample(t, noise(7, 40_000)), filepath.Join(t.TempDir(), "edge.tar")
	parts := must(s.plan(t, nil).Save(t.Context(), path, 6000, userfile.Guard{}, nil))
	e := must(export.Open(t.Context(), path))
	// Every read then fails, as on a stick that has been pulled out.
	check(t, e.Close())
	_, err := oci.ReadAll(t.Context(), e, oci.Descriptor{Digest: s.payload.Digest, Size: s.payload.Size}, s.payload.Size)
	expect.Error(t, err, failure.Verification, parts[0]+" cannot be read", fmt.Sprintf("%d of %[1]d parts", len(parts)))
}

func TestTheListOfPartsBearsWithEditorsButNotWithDamage(t *testing.T) {
	t.Parallel()
	s := newSample(t, noise(8, 2000))
	path := filepath.Join(t.TempDir(), "edge tar")
	parts := must(s.plan(t, nil).Save(t.Context(), path, 9000, userfile.Guard{}, nil))
	sound := must(os.ReadFile(path))
	check(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(string(sound), "\n", "\r\n")+"\r\n"), 0o644))
	check(t, verify(t, path, s.key))
	for offset := range sound {
		changed := slices.Clone(sound)
		changed[offset] ^= 1
		check(t, os.WriteFile(path, changed, 0o644))
		if _, refused := failure.KindOf(verify(t, path, s.key)); !refused || !export.Is(path) {
			t.Fatalf("a change to byte %d passed, or hid what the file is:\n%s", offset, changed)
		}
	}
	check(t, os.Remove(path))
	expect.Error(t, verify(t, path, s.key), failure.Input, "copy it too")
	expect.Error(t, verify(t, filepath.Join(filepath.Dir(path), parts[0]), s.key), failure.Input, "name the whole, "+path)
}

func TestPartsAreFoundThroughALinkAndAfterRenaming(t *testing.T) {
	t.Parallel()
	s, dir, link := newSample(t, noise(12, 20_000)), t.TempDir(), filepath.Join(t.TempDir(), "latest.tar")
	must(s.plan(t, nil).Save(t.Context(), filepath.Join(dir, "edge.tar"), 0, userfile.Guard{}, nil))
	check(t, os.Symlink(filepath.Join(dir, "edge.tar"), link))
	must(s.plan(t, nil).Save(t.Context(), link, 9000, userfile.Guard{}, nil))
	check(t, verify(t, link, s.key))
	for _, name := range names(dir) {
		check(t, os.Rename(filepath.Join(dir, name), filepath.Join(dir, strings.Replace(name, "edge", "june", 1))))
	}
	check(t, verify(t, filepath.Join(dir, "june.tar"), s.key))
}

func TestAnExportReplacesNoOtherKindOfFile(t *testing.T) {
	t.Parallel()
	s := newSample(t, nil)
	before := files(s.dir)
	for _, size := range []int64{0, 9000} {
		_, err := s.plan(t, nil).Save(t.Context(), filepath.Join(s.dir, oci.IndexFile), size, userfile.Guard{}, nil)
		expect.Error(t, err, failure.Input, "is not an export")
	}
	if !slices.Equal(files(s.dir), before) {
		t.Errorf("the folder holds %q", files(s.dir))
	}
	// mktemp leaves such a file.
	empty := filepath.Join(t.TempDir(), "empty")
	check(t, os.WriteFile(empty, nil, 0o600))
	must(s.plan(t, nil).Save(t.Context(), empty, 0, userfile.Guard{}, nil))
	check(t, verify(t, empty, s.key))
}

func TestAFailedExportLeavesThePreviousOneWhole(t *testing.T) {
	if testing.Short() {
		t.Skip("it exports several megabytes")
	}
	t.Parallel()
	old, next := newSample(t, noise(9, 30_000)), newSample(t, noise(10, 3<<20))
	damaged := newSample(t, noise(11, 3<<20))
	check(t, os.Chmod(oci.BlobPath(damaged.dir, damaged.payload.Digest), 0o644))
	ocitest.FlipByte(t, oci.BlobPath(damaged.dir, damaged.payload.Digest))
	for _, size := range []int64{0, 1 << 20} {
		dir := t.TempDir()
		path := filepath.Join(dir, "edge.tar")
		must(old.plan(t, nil).Save(t.Context(), path, size/100, userfile.Guard{}, nil))
		before, listed := files(dir), names(dir)

		_, err := damaged.plan(t, nil).Save(t.Context(), path, size, userfile.Guard{}, nil)
		expect.Error(t, err, failure.Verification, damaged.payload.Digest.Hex())
		ctx, cancel := context.WithCancel(t.Context())
		if _, err := next.plan(t, nil).Save(ctx, path, size, userfile.Guard{}, func(int64, int64) { cancel() }); !errors.Is(err, context.Canceled) {
			t.Errorf("an interrupted export ended with %v", err)
		}
		cancel()
		_, err = next.plan(t, nil).Save(t.Context(), path, 10, userfile.Guard{}, nil)
		expect.Error(t, err, failure.Input, "larger size")
		if !slices.Equal(files(dir), before) || !slices.Equal(names(dir), listed) {
			t.Errorf("the folder had %q\nand has %q", listed, names(dir))
		}
	}
}

func TestExportsAtOnceLeaveOneWholeAndSpareOthersFiles(t *testing.T) {
	t.Parallel()
	signer, dir := ocitest.NewSigner(t), t.TempDir()
	must(newSample(t, nil, signer).plan(t, nil).Save(t.Context(), filepath.Join(dir, "edge.tar.old"), 9000, userfile.Guard{}, nil))
	check(t, os.WriteFile(filepath.Join(dir, "edge.tar.001"), nil, 0o644))
	others := len(names(dir))
	var group sync.WaitGroup
	var count [4]int
	for i := range count {
		plan := newSample(t, noise(byte(i), 50_000), signer).plan(t, nil)
		group.Go(func() {
			count[i] = len(must(plan.Save(t.Context(), filepath.Join(dir, "edge.tar"), 20_000, userfile.Guard{}, nil)))
		})
	}
	group.Wait()
	check(t, verify(t, filepath.Join(dir, "edge.tar"), signer.PublicKey()))
	check(t, verify(t, filepath.Join(dir, "edge.tar.old"), signer.PublicKey()))
	if len(names(dir)) != others+1+count[0] {
		t.Errorf("the folder holds %q", names(dir))
	}
}

func TestADeltaIsJoinedWithItsBaseOrRefused(t *testing.T) {
	t.Parallel()
	payload, signer := noise(12, 200_000), ocitest.NewSigner(t)
	s, site, other := newSample(t, payload, signer), newSample(t, payload, signer), newSample(t, noise(13, 10))
	since := s.withoutPayload()
	data := s.tar(t, since)
	if plan := s.plan(t, since); plan.Whole-plan.Size < int64(len(payload)) || plan.Size != int64(len(data)) {
		t.Errorf("a delta of %d bytes is planned as %d of %d", len(data), plan.Size, plan.Whole)
	}
	fresh, before := filepath.Join(t.TempDir(), "new", "site"), files(other.dir)
	for _, dir := range []string{fresh, other.dir} {
		_, err := receive(t.Context(), data, dir, s.key)
		expect.Error(t, err, failure.Input, "needs "+string(since.Digest))
	}
	if _, err := os.Stat(filepath.Dir(fresh)); err == nil || !slices.Equal(before, files(other.dir)) {
		t.Error("a refused import left its mark")
	}

	path := filepath.Join(t.TempDir(), "delta.tar")
	check(t, os.WriteFile(path, data, 0o644))
	e := must(export.Open(t.Context(), path))
	defer e.Close()
	if totals := must(oci.VerifyContent(t.Context(), e, s.root, nil)); totals.Omitted != s.payload.Size {
		t.Errorf("%d bytes are said to be left out", totals.Omitted)
	}
	_, err := export.NewPlan(t.Context(), e, s.root, nil)
	expect.Error(t, err, failure.Input, "needs "+string(since.Digest))
	check(t, e.Join(t.Context(), site, site.root))
	must(export.Import(t.Context(), e, s.root, fresh, nil))

	if imported := must(receive(t.Context(), data, site.dir, s.key)); imported.Kept < s.payload.Size || imported.Written > 10_000 {
		t.Errorf("%+v", imported)
	}
	for _, dir := range []string{fresh, site.dir} {
		if !slices.Equal(files(dir), files(s.dir)) {
			t.Errorf("the join has %q\nand the full bundle %q", files(dir), files(s.dir))
		}
	}
}

func TestACancelledExportStopsWaitingForTheDirectory(t *testing.T) {
	t.Parallel()
	dir, plan := t.TempDir(), newSample(t, nil).plan(t, nil)
	held := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	check(t, held.Lock())
	defer held.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := plan.Save(ctx, filepath.Join(dir, "edge.tar"), 0, userfile.Guard{}, nil)
	if !errors.Is(err, context.DeadlineExceeded) || len(names(dir)) > 0 {
		t.Errorf("got %v, and the directory holds %q", err, names(dir))
	}
}
