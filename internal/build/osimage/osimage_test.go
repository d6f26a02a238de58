package osimage_test

import (
	"bytes"
	"debug/elf"
	"debug/pe"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/osimage"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestADiskBootsItsOwnRootAndIsReproducible(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, "rke2: {version: 1.34.3}\nos: {base: ./base.tar, login: none}")
	p.Write("base.tar", string(fakeos.Tar(rke2.AMD64)))
	built := p.MustBuild()
	write := func(kernelArgs ...string) (*os.File, osimage.Written) {
		file, spool := ocitest.Must(os.Create(filepath.Join(t.TempDir(), "disk"))), ocitest.Must(fstree.NewSpool(t.TempDir()))
		t.Cleanup(func() { _ = file.Close() })
		defer spool.Close()
		in := osimage.Input{
			Profile: p.Profile(), Lock: built.Lock, Base: ocitest.Must(p.OpenBase(built.Lock, rke2.AMD64)),
			Digest: built.Root.Digest, Platform: ocitest.Must(built.Platform(t.Context(), rke2.AMD64)),
			NodeProgram: fakeos.ELF(rke2.AMD64, elf.ET_EXEC), Spool: spool, Warnf: t.Errorf,
		}
		in.Profile.OS.KernelArgs = kernelArgs
		return file, ocitest.Must(osimage.Write(t.Context(), file, in))
	}

	file, written := write()
	table := ocitest.Must(gpt.Read(file, ocitest.Must(file.Stat()).Size()))
	if err := verity.Check(t.Context(), table.Partitions[bootspec.RootA].Reader(file), written.Root); err != nil {
		t.Error(err)
	}
	esp := table.Partitions[bootspec.ESP].Reader(file)
	if contents, err := diskfile.ReadContents(esp); err != nil || contents.Digest != built.Root.Digest {
		t.Errorf("the ESP describes %+v, %v", contents, err)
	}
	image := ocitest.Must(ocitest.Must(fat.Open(esp, uki.EntryPath(osimage.FirstSequence, 0))).Bytes(1 << 20))
	commandLine := ocitest.Must(ocitest.Must(pe.NewFile(bytes.NewReader(image))).Section(".cmdline").Data())
	if !strings.Contains(string(commandLine), strings.Join(written.Root.KernelArgs(), " ")) {
		t.Errorf("the command line %q does not name the root", commandLine)
	}
	if !bytes.Equal(image, written.Image) || written.Update.Root != written.Root {
		t.Error("the update differs from the disk")
	}

	if _, again := write(); again.Root != written.Root || again.GUID != written.GUID || !bytes.Equal(again.Image, image) {
		t.Error("the same input gave another disk")
	}
	if _, quiet := write("quiet"); quiet.Root == written.Root {
		t.Error("a new kernel argument left the root unchanged, so a node would skip the update")
	}
}

func TestTheNodeProgramIsTheFirstThatCanBeInit(t *testing.T) {
	t.Parallel()
	dir, program := t.TempDir(), fakeos.ELF(rke2.AMD64, elf.ET_EXEC)
	paths := osimage.ProgramsIn(dir, rke2.AMD64)
	_, err := osimage.NodeProgram(paths, rke2.AMD64)
	expect.Error(t, err, failure.Input, "there is no "+paths[0], "--node-binary")

	for i, content := range [][]byte{[]byte("#!/bin/sh\n"), program} {
		if err := os.WriteFile(paths[i], content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := osimage.NodeProgram(paths, rke2.AMD64); err != nil || !bytes.Equal(got, program) {
		t.Errorf("got %q, %v", got, err)
	}
	_, err = osimage.NodeProgram(paths, rke2.ARM64)
	expect.Error(t, err, failure.Input, "not a Linux program", "another architecture")
}
