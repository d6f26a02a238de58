package installiso

import (
	"bytes"
	"compress/gzip"
	"context"
	"debug/pe"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/build/osimage/kernel"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/disk/qcow2"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const signature = "stand-in signature"

// prepare returns an empty file for the ISO, and an Input for a small disk.
func prepare(t *testing.T) (*os.File, Input) {
	dir, program := t.TempDir(), fakeos.PE(rke2.AMD64)
	table, root := flashtest.Write(t, filepath.Join(dir, "disk"), flashtest.Options{})
	file, raw := ocitest.Must(os.Create(filepath.Join(dir, "iso"))), ocitest.Must(os.Open(filepath.Join(dir, "disk")))
	t.Cleanup(func() { _, _ = file.Close(), raw.Close() })
	return file, Input{
		Raw: raw, Table: table,
		Parts: uki.Parts{Stub: program, Kernel: program, Initrd: kernel.WithFile(nil, "init", nil), Version: "6.1", Root: root},
		Sign:  func(program []byte) ([]byte, error) { return append(program, signature...), nil },
	}
}

func TestTheSignedPlanLeadsToTheDiskOnTheISO(t *testing.T) {
	t.Parallel()
	file, in := prepare(t)
	if err := Write(t.Context(), file, in); err != nil {
		t.Fatal(err)
	}
	head := ocitest.Must(iso.ReadHead(file))
	boot, loader := head.Boot.Reader(file), uki.LoaderPath(rke2.AMD64)
	image := ocitest.Must(ocitest.Must(fat.Open(boot, loader)).Bytes(mib))
	if !bytes.HasSuffix(image, []byte(signature)) {
		t.Error("the kernel image is not signed")
	}
	if _, err := fat.Open(boot, bootspec.PersonalFile); err != nil {
		t.Error(err)
	}

	section := ocitest.Must(pe.NewFile(bytes.NewReader(image))).Section(".initrd")
	initrd := ocitest.Must(io.ReadAll(ocitest.Must(gzip.NewReader(io.NewSectionReader(section, 0, int64(section.VirtualSize))))))
	text := initrd[bytes.IndexByte(initrd, '{') : bytes.LastIndexByte(initrd, '}')+1]
	var plan bootspec.Plan
	if err := json.Unmarshal(text, &plan); err != nil {
		t.Fatal(err)
	}
	if plan.Name != "edge" || plan.GUID != in.Table.GUID || plan.Loader != loader || head.ID != bootspec.MediumID(text) {
		t.Errorf("the ISO %s has the plan %+v", head.ID, plan)
	}

	payload := plan.Payload
	if got, err := diskfile.DigestOf(t.Context(), diskfile.Span{File: file, Offset: payload.Offset, Size: payload.Size}); got != payload.Digest {
		t.Errorf("the payload has the digest %s, not %s: %v", got, payload.Digest, err)
	}
	disk := ocitest.Must(qcow2.Open(io.NewSectionReader(file, payload.Offset, payload.Size)))
	slot := ocitest.Must(gpt.Read(disk, plan.Size)).Partitions[bootspec.RootA]
	if err := verity.Check(t.Context(), slot.Reader(disk), in.Parts.Root); err != nil {
		t.Error(err)
	}
}

func TestACancelledWriteLeavesNoISO(t *testing.T) {
	t.Parallel()
	file, in := prepare(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Write(ctx, file, in); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	if _, err := iso.ReadHead(file); !errors.Is(err, iso.ErrForeign) {
		t.Errorf("the file reads as an ISO: %v", err)
	}
}
