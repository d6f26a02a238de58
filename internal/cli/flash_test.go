package cli

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/flash"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/qcow2"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

func TestADiskIsSignedVerifiedAndFlashed(t *testing.T) {
	if testing.Short() {
		t.Skip("hashes a disk several times")
	}
	const token = "K10-secret"
	t.Chdir(t.TempDir())
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	table, _ := flashtest.Write(t, "edge.raw", flashtest.Options{})
	raw, packed := ocitest.Must(os.Open("edge.raw")), ocitest.Must(os.Create("edge.qcow2"))
	if err := errors.Join(qcow2.Write(t.Context(), packed, raw), raw.Close(), packed.Close(),
		writePlainKeys("a"), writePlainKeys("b"), os.WriteFile("old.raw", []byte("precious"), 0o644)); err != nil {
		t.Fatal(err)
	}
	run := func(code int, line string, wants ...string) string {
		t.Helper()
		var said bytes.Buffer
		got := Main(t.Context(), strings.Fields(line), strings.NewReader("\ufeff"+token+"\r\n"), &said, &said)
		for _, want := range wants {
			if got != code || !strings.Contains(said.String(), want) || strings.Contains(said.String(), token) {
				t.Fatalf("%s: exit %d, want %d and %q:\n%s", line, got, code, want, &said)
			}
		}
		return said.String()
	}

	run(3, "flash edge.qcow2 new.raw --key a.pub", "has no signature")
	run(0, "sign edge.qcow2 --key a.key", "in edge.qcow2.sigstore.json")
	run(3, "verify edge.qcow2 --key b.pub", "only by other keys")
	run(3, "flash edge.qcow2 old.raw --key b.pub --yes", "only by other keys")
	run(0, "sign edge.qcow2 --key a.key --key b.key", "already signed", "signed sha256:")
	run(0, "verify edge.qcow2 --key b.pub", "verified")
	run(2, "verify edge.qcow2.sigstore.json --key a.pub", "is a signature")
	run(2, "sign old.raw --key a.key", "not a disk image")

	run(2, "flash edge.qcow2 new.raw", "missing --key")
	run(2, "flash edge.qcow2 old.raw --key a.pub", "pass --yes")
	run(2, "flash edge.qcow2 ./edge.qcow2 --key a.pub --yes", "the same file")
	run(2, "flash edge.qcow2 a.pub --key a.pub --yes", "the same file")
	run(2, "flash edge.qcow2 new.qcow2 --key a.pub", "would hold a raw disk")
	run(2, "flash edge.qcow2 new.raw --key a.pub --node=", "--node is empty")
	run(2, "flash edge.qcow2 old.raw --key a.pub --yes --node s2", `has no node "s2"`)
	run(2, "flash edge.qcow2 new.raw --key a.pub --node s1 --join", "knows of none")
	run(2, "flash edge.qcow2 new.raw --key a.pub --node s1 --role agent", "leave out --role")
	if userfile.Exists("new.raw") || string(ocitest.Must(os.ReadFile("old.raw"))) != "precious" {
		t.Fatal("a refused flash wrote something")
	}

	run(0, "flash edge.qcow2 new.raw --key a.pub", "this machine must join", "cannot become s1")
	// The copy differs from the image only in that slot B holds the root too.
	raw = ocitest.Must(os.OpenFile("edge.raw", os.O_RDWR, 0))
	ocitest.Must(io.Copy(io.NewOffsetWriter(raw, table.Partitions[bootspec.RootB].Offset), table.Partitions[bootspec.RootA].Reader(raw)))
	if err := raw.Close(); err != nil {
		t.Fatal(err)
	}
	if got, want := ocitest.Must(diskfile.Digest(t.Context(), "new.raw", nil)), ocitest.Must(diskfile.Digest(t.Context(), "edge.raw", nil)); got != want {
		t.Errorf("the copy is %s, and the image %s", got, want)
	}
	run(0, "flash edge.qcow2 old.raw --key a.pub --yes --node a1", "warning: a1.example.com must join")
	if said := run(0, "flash edge.qcow2 s1.raw --key a.pub --node s1", "s1 (server)"); strings.Contains(said, "warning") {
		t.Errorf("the first server needs no token:\n%s", said)
	}

	pair := ocitest.Must(defaultKeyPair())
	if err := errors.Join(os.MkdirAll(filepath.Dir(pair.public), 0o700), os.WriteFile(pair.public, ocitest.Must(os.ReadFile("a.pub")), 0o644)); err != nil {
		t.Fatal(err)
	}
	run(0, "sign edge.raw --key a.key", "signed")
	run(0, "flash edge.raw a1.raw --node A1 --token-file -", "your default key", "a1.example.com (agent), with a token", "read back")
	copied := ocitest.Must(os.Open("a1.raw"))
	defer copied.Close()
	data := ocitest.Must(ocitest.Must(fat.Open(ocitest.Must(flash.ReadImage(copied, table.Size)).ESP(), bootspec.PersonalFile)).Bytes(bootspec.PersonalSize))
	if got, mode := ocitest.Must(bootspec.DecodePersonal(data)), ocitest.Must(copied.Stat()).Mode(); got.Node != "a1.example.com" || got.Token != token || mode != 0o600 {
		t.Errorf("the copy is %+v, with mode %v", got, mode)
	}
}

// The fixture is a build from the stand-in base. It is never made again.
func TestVersion1OfADiskStillFlashes(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../../testdata/v1/disk/image")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	packed := ocitest.Must(gzip.NewReader(bytes.NewReader(ocitest.Must(os.ReadFile("edge.qcow2.gz")))))
	if err := os.WriteFile("edge.qcow2", ocitest.Must(io.ReadAll(packed)), 0o644); err != nil {
		t.Fatal(err)
	}
	var said bytes.Buffer
	args := strings.Fields("flash edge.qcow2 w1.raw --key edge.pub --node w1 --token-file -")
	if code := Main(t.Context(), append(args, "--join"), strings.NewReader("secret"), &said, &said); code != 2 || !strings.Contains(said.String(), "would ignore them") {
		t.Fatalf("with --join, exit %d:\n%s", code, &said)
	}
	if code := Main(t.Context(), args, strings.NewReader("secret"), &said, &said); code != 0 || !strings.Contains(said.String(), "w1 (agent), with a token") {
		t.Fatalf("exit %d:\n%s", code, &said)
	}
	copied := ocitest.Must(os.Open("w1.raw"))
	defer copied.Close()
	table := ocitest.Must(gpt.Read(copied, ocitest.Must(copied.Stat()).Size()))
	root := ocitest.Must(bootspec.ParseRoot("bundler.blocks=4 bundler.hash=7a5f2ee7a60a9b0ef0633384b49821822b3dc7f73654185055f2bb35dc090041"))
	if err := verity.Check(t.Context(), table.Partitions[bootspec.RootA].Reader(copied), root); err != nil {
		t.Error(err)
	}
}
