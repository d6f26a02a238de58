// Package flashtest makes small disk images for tests. They have every partition, and do not boot.
package flashtest

import (
	"encoding/binary"
	"io"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Options shape an image. Zero gives the smallest, with a root of 2 MiB.
type Options struct {
	SectorSize int
	// Root is the size of the filesystem in slot A.
	Root int64
	// Boot is the size of a file on the ESP, which moves the files after it.
	Boot int
	// Edit, unless it is nil, changes the bundle's config. Keys are the IDs of the keys that the root trusts.
	Edit func(*bundle.Config)
	Keys []string
}

// Write makes an image of "edge", a cluster of the server s1 and the agent a1.example.com.
func Write(t testing.TB, path string, o Options) (*gpt.Table, bootspec.Root) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	file, err := os.Create(path)
	check(err)
	defer file.Close()
	o.Root = max(o.Root, 2<<20)
	builder, err := gpt.New(file, gpt.Options{SectorSize: o.SectorSize, RootSize: 2*o.Root + 4<<20, Size: 4*o.Root + 600<<20})
	check(err)
	root, err := verity.Seal(builder.Slot(), func(w io.WriterAt) (int64, error) {
		data := make([]byte, o.Root)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		copy(data, "hsqs")
		binary.LittleEndian.PutUint64(data[40:], uint64(o.Root-100))
		_, err := w.WriteAt(data, 0)
		return o.Root, err
	})
	check(err)
	config := bundle.Config{
		Name: "edge", Arch: rke2.AMD64, RKE2: bundle.RKE2{Role: rke2.Agent, Version: ocitest.Must(rke2.ParseVersion("v1.34.3+rke2r1"))},
		Cluster: inventory.Inventory{Nodes: []inventory.Node{{Name: "s1", Role: rke2.Server, Bootstrap: true}, {Name: "a1.example.com", Role: rke2.Agent}}},
	}
	if o.Edit != nil {
		o.Edit(&config)
	}
	contents, err := diskfile.NewContents(oci.Describe("", nil).Digest, &bundle.Platform{Config: config})
	check(err)
	contents.Keys = o.Keys
	files, err := contents.ESPFiles()
	check(err)
	files["/EFI/Linux/edge.efi"] = make([]byte, o.Boot+1)
	table, err := builder.Finish(root, verity.Size(root.Blocks), files)
	check(err)
	return table, root
}
