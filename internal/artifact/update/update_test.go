package update_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/updatetest"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const mib = 1 << 20

// versions returns two parts. The second has a block more in the middle of its root, and another command line.
func versions() (old, next updatetest.Part) {
	old = updatetest.Part{Root: updatetest.Bytes(1, 12*mib), Image: updatetest.Bytes(2, 3*mib+7)}
	next = updatetest.Part{Root: slices.Insert(slices.Clone(old.Root), 6*mib+1, updatetest.Bytes(3, 4096)...), Image: slices.Clone(old.Image)}
	next.Image[90<<10]++
	return old, next
}

func write(t *testing.T, parts ...updatetest.Part) *update.Update {
	return updatetest.Write(t, t.TempDir(), nil, parts...)
}

func platform(t *testing.T, u *update.Update, arch rke2.Arch) *update.Platform {
	t.Helper()
	p, err := u.Platform(t.Context(), arch)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func gives(t *testing.T, p *update.Platform, want updatetest.Part) {
	t.Helper()
	var root bytes.Buffer
	if err := p.WriteRoot(t.Context(), &root); err != nil || !bytes.Equal(root.Bytes(), want.Root) {
		t.Errorf("another root, of %d bytes: %v", root.Len(), err)
	}
	if image, err := p.ReadImage(t.Context()); err != nil || !bytes.Equal(image, want.Image) {
		t.Errorf("another kernel image, of %d bytes: %v", len(image), err)
	}
}

func fails(t *testing.T, err error, kind failure.Kind, words ...string) {
	t.Helper()
	if !errors.Is(err, kind) || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
		t.Errorf("got %v, want %v with %q", err, kind, words)
	}
}

func TestEachArchitectureGetsItsOwnRootAndImage(t *testing.T) {
	if testing.Short() {
		t.Skip("it splits several large roots")
	}
	t.Parallel()
	amd, arm := versions()
	arm.Config.Arch = rke2.ARM64
	both := write(t, amd, arm)
	gives(t, platform(t, both, rke2.AMD64), amd)
	gives(t, platform(t, both, rke2.ARM64), arm)

	_, err := write(t, arm).Platform(t.Context(), rke2.AMD64)
	fails(t, err, failure.Input, "for arm64, not amd64")
}

func TestADeltaIsJoinedWithWhatTheNodeRuns(t *testing.T) {
	if testing.Short() {
		t.Skip("it splits several large roots")
	}
	t.Parallel()
	old, next := versions()
	base := write(t, old)
	path, small := updatetest.Delta(t, base, write(t, next))
	if size := ocitest.Must(os.Stat(path)).Size(); size > 3*mib {
		t.Errorf("the delta has %d bytes", size)
	}

	p := platform(t, small, rke2.AMD64)
	fails(t, p.WriteRoot(t.Context(), io.Discard), failure.Input, "is a delta")
	fails(t, p.Borrow(t.Context(), section(old.Root)), failure.Input, string(base.Root.Digest), "full export")
	damaged := slices.Clone(old.Root)
	damaged[mib]++
	fails(t, platform(t, small, rke2.AMD64).Borrow(t.Context(), section(damaged), section(old.Image)), failure.Input, string(base.Root.Digest))

	p = platform(t, small, rke2.AMD64)
	if err := p.Borrow(t.Context(), section(old.Root), section(old.Image)); err != nil {
		t.Fatal(err)
	}
	gives(t, p, next)
	old.Root[mib]++
	fails(t, p.WriteRoot(t.Context(), io.Discard), failure.Verification, "no longer holds")
}

func TestADeltaLeavesOutNothingThatOnlyAnotherArchitectureHas(t *testing.T) {
	if testing.Short() {
		t.Skip("it splits several large roots")
	}
	t.Parallel()
	arm, next := versions()
	arm.Config.Arch = rke2.ARM64
	amd := updatetest.Part{Root: updatetest.Bytes(4, 8192), Image: []byte("old")}
	for _, old := range []*update.Update{write(t, amd, arm), write(t, arm)} {
		_, small := updatetest.Delta(t, old, write(t, next, arm))
		gives(t, platform(t, small, rke2.AMD64), next)
	}
}

func TestAWholeUpdateReadsNothingOfTheRunningSystem(t *testing.T) {
	if testing.Short() {
		t.Skip("it splits a large root")
	}
	t.Parallel()
	part, _ := versions()
	if err := platform(t, write(t, part), rke2.AMD64).Borrow(t.Context(), io.NewSectionReader(nil, 0, mib)); err != nil {
		t.Error(err)
	}
}

func TestNoByteOfAFlippedChunkIsWritten(t *testing.T) {
	if testing.Short() {
		t.Skip("it splits a large root")
	}
	t.Parallel()
	part, _ := versions()
	dir := t.TempDir()
	p := platform(t, updatetest.Write(t, dir, nil, part), rke2.AMD64)
	chunks := p.Chunks()
	for _, chunk := range []oci.Descriptor{chunks[2], chunks[len(chunks)-1]} {
		path := oci.BlobPath(dir, chunk.Digest)
		data := ocitest.Must(os.ReadFile(path))
		data[0]++
		if err := errors.Join(os.Remove(path), os.WriteFile(path, data, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	var root bytes.Buffer
	fails(t, p.WriteRoot(t.Context(), &root), failure.Verification, chunks[2].Digest.Hex())
	if int64(root.Len()) > chunks[0].Size+chunks[1].Size || !bytes.HasPrefix(part.Root, root.Bytes()) {
		t.Errorf("%d bytes were written, not all before the damage", root.Len())
	}
	_, err := p.ReadImage(t.Context())
	fails(t, err, failure.Verification)
}

func TestAFailedWriteEndsTheRoot(t *testing.T) {
	if testing.Short() {
		t.Skip("it splits a large root")
	}
	t.Parallel()
	part, _ := versions()
	r, w := io.Pipe()
	full := errors.New("the slot is full")
	r.CloseWithError(full)
	if err := platform(t, write(t, part), rke2.AMD64).WriteRoot(t.Context(), w); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
}
