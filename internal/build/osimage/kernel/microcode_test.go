package kernel

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// intelUpdate returns an update of 1 KiB for a processor.
func intelUpdate(signature uint32) string {
	update := make([]byte, 1024)
	var sum uint32
	for at, word := range map[int]uint32{0: 1, 12: signature, 20: 1, 28: 1024 - 48, 32: 1024} {
		le.PutUint32(update[at:], word)
		sum += word
	}
	le.PutUint32(update[16:], -sum)
	return string(update)
}

func TestMicrocodeStartsTheInitrdOnceAndUncompressed(t *testing.T) {
	t.Parallel()
	const intel, amd = "/usr/lib/firmware/intel-ucode/", "/lib/firmware/amd-ucode/"
	one, two, three, four := intelUpdate(1), intelUpdate(2), intelUpdate(3), intelUpdate(4)
	k := ocitest.Must(Find(put(t, base(t), map[string]string{
		intel + "06-01-01": one + two, intel + "06-01-02.initramfs": two, intel + "README": "text",
		intel + "06-01-03": intelUpdate(9), "/lib/firmware/updates/intel-ucode/06-01-03": three,
		"/usr/share/microcode_ctl/ucode_with_caveats/intel/intel-ucode/06-01-04": four,

		amd + "microcode_amd.bin": "DMA\x00old", amd + "microcode_amd.bin.asc": "text",
		amd + "microcode_amd_fam19h.bin.xz": compress(t, ".xz", "DMA\x00newer"),
	}), rke2.AMD64, Wants{}))
	initrd := ocitest.Must(k.Initrd([]byte("node")))
	length := MicrocodeLength(bytes.NewReader(initrd))
	files := readArchives(initrd[:length])
	if got := files["kernel/x86/microcode/GenuineIntel.bin"]; got != one+two+three+four || bytes.Index(initrd, []byte(one))%16 != 0 {
		t.Errorf("Intel's file has %d bytes, at %d", len(got), bytes.Index(initrd, []byte(one)))
	}
	if got := files["kernel/x86/microcode/AuthenticAMD.bin"]; got != "DMA\x00oldDMA\x00newer" {
		t.Errorf("AMD's file is %q", got)
	}
	if readInitrd(t, initrd[length:])["init"] != "node" {
		t.Error("the rest of the initrd does not follow")
	}
	for cut := range length {
		if got := MicrocodeLength(bytes.NewReader(initrd[:cut])); got != 0 {
			t.Fatalf("the first %d bytes hold an archive of %d", cut, got)
		}
	}
}

func TestDamagedMicrocodeFailsTheBuild(t *testing.T) {
	t.Parallel()
	good := intelUpdate(1)
	for _, c := range [][2]string{
		{"intel-ucode/06-01-01", good[:1000]}, {"intel-ucode/06-01-01", good + "more"}, {"intel-ucode/06-01-01", good[:1023] + "x"},
		{"intel-ucode/06-01-01", ""}, {"amd-ucode/microcode_amd.bin", "text"}, {"amd-ucode/microcode_amd.bin.zst", "DMA\x00"},
	} {
		_, err := Find(put(t, base(t), map[string]string{"/usr/lib/firmware/" + c[0]: c[1]}), rke2.AMD64, Wants{})
		if !errors.Is(err, failure.Input) || !strings.Contains(err.Error(), c[0]) {
			t.Errorf("%s of %d bytes: %v", c[0], len(c[1]), err)
		}
	}
}

func FuzzIntelMicrocode(f *testing.F) {
	f.Add([]byte(intelUpdate(1) + intelUpdate(2)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if updates := splitIntel(data); updates != nil && !bytes.Equal(slices.Concat(updates...), data) {
			t.Error("the updates do not make up the file")
		}
	})
}
