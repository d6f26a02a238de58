// Package netboottest makes installer ISOs that do not boot, and the packets by which firmware asks for one.
package netboottest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/sign"
)

// The MAC addresses of the server s1 and the agent a1, and one that no node has. The agent a2 has none.
const (
	ServerMAC = "52:54:00:00:00:01"
	AgentMAC  = "52:54:00:00:00:0a"
	OtherMAC  = "52:54:00:00:00:99"
)

// Options shape an ISO. Each may be nil.
type Options struct {
	Config   func(*bundle.Config)
	Contents func(*diskfile.Contents)
	// Files replace those of the boot image.
	Files map[string][]byte
}

// WriteISO makes a signed installer of "edge", of about 40 MiB.
func WriteISO(t testing.TB, path string, signer *sign.Signer, o Options) {
	t.Helper()
	config := bundle.Config{
		Name: "edge", Arch: rke2.AMD64, RKE2: bundle.RKE2{Role: rke2.Agent, Version: ocitest.Must(rke2.ParseVersion("v1.34.3+rke2r1"))},
		Cluster: inventory.Inventory{Nodes: []inventory.Node{
			{Name: "s1", Role: rke2.Server, Bootstrap: true, MAC: ServerMAC}, {Name: "a1", Role: rke2.Agent, MAC: AgentMAC}, {Name: "a2", Role: rke2.Agent},
		}},
	}
	if o.Config != nil {
		o.Config(&config)
	}
	contents := ocitest.Must(diskfile.NewContents(oci.Describe("", nil).Digest, &bundle.Platform{Config: config}))
	contents.Keys, contents.Netboot = []string{signer.PublicKey().ID()}, &diskfile.Netboot{RAMDisk: true, Admin: true}
	if o.Contents != nil {
		o.Contents(&contents)
	}
	files := ocitest.Must(contents.ESPFiles())
	files[bootspec.PersonalFile] = ocitest.Must(bootspec.Personal{}.Encode())
	for name, content := range o.Files {
		files[name] = content
	}
	file := ocitest.Must(os.Create(path))
	defer file.Close()
	boot := gpt.Range{Offset: iso.HeadSize, Size: 34 << 20}
	if err := fat.Write(boot.Section(file), fat.Volume{Size: boot.Size, SectorSize: iso.SectorSize, Offset: boot.Offset, Label: "BUNDLER-ISO", Files: files}); err != nil {
		t.Fatal(err)
	}
	payload := make([]byte, 3<<20+5)
	ocitest.Must(rand.NewChaCha8([32]byte{}).Read(payload))
	ocitest.Must(file.WriteAt(payload, boot.End()))
	ocitest.Must(iso.Write(file, iso.Volume{
		Label: diskfile.InstallerLabel, Boot: iso.File{Name: "EFI.IMG", Range: boot},
		Others: []iso.File{{Name: "DISK.QCOW2", Range: gpt.Range{Offset: boot.End(), Size: int64(len(payload))}}},
	}))
	ocitest.Must(diskfile.Sign(t.Context(), path, ocitest.Must(diskfile.Hash(t.Context(), path, nil)), []*sign.Signer{signer}))
}

// Discover returns what amd64 firmware sends to boot by HTTP, with the edits applied.
func Discover(mac string, edits ...dhcpv4.Modifier) *dhcpv4.DHCPv4 {
	firmware := []dhcpv4.Modifier{dhcpv4.WithBroadcast(true), As("HTTPClient", iana.EFI_X86_64_HTTP)}
	return ocitest.Must(dhcpv4.NewDiscovery(ocitest.Must(net.ParseMAC(mac)), append(firmware, edits...)...))
}

// As makes a packet one from firmware of another kind, such as "PXEClient", or of another architecture.
func As(class string, arch iana.Arch) dhcpv4.Modifier {
	return func(p *dhcpv4.DHCPv4) {
		p.UpdateOption(dhcpv4.OptClassIdentifier(fmt.Sprintf("%s:Arch:%05d:UNDI:003001", class, uint16(arch))))
		p.UpdateOption(dhcpv4.OptClientArch(arch))
	}
}
