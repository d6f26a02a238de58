package bundle

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

const (
	tarBlock = 512
	tarEnd   = 2 * tarBlock
	// A longer name would take more than one block of header.
	maxMemberName = 100
)

// TarMember is a layer, and its name in a tar that a reader assembles.
type TarMember struct {
	Name   string       `json:"name"`
	Size   int64        `json:"size"`
	Digest store.Digest `json:"digest"`
}

// NewTar returns the entry of a root-owned file that is a tar of members, in this order.
func NewTar(path string, mode layout.Mode, members []TarMember) Entry {
	return Entry{Entry: layout.NewFile(path, mode, store.Blob{Size: tarSize(members)}), Tar: members}
}

// Recipe identifies the tar of members without reading them.
func Recipe(members []TarMember) store.Digest {
	var hasher store.Hasher
	for _, member := range members {
		fmt.Fprintf(&hasher, "%s %d %q\n", member.Digest, member.Size, member.Name)
	}
	return hasher.Blob().Digest
}

func (m TarMember) blob() store.Blob { return store.Blob{Digest: m.Digest, Size: m.Size} }

func (m TarMember) padding() int64 { return -m.Size & (tarBlock - 1) }

// header is in GNU's format, the only one that fits a size over 8 GiB in one block.
func (m TarMember) header() ([]byte, error) {
	var block bytes.Buffer
	err := tar.NewWriter(&block).WriteHeader(&tar.Header{
		Format: tar.FormatGNU, Typeflag: tar.TypeReg, Name: m.Name, Size: m.Size, Mode: 0o644, ModTime: time.Unix(0, 0),
	})
	return block.Bytes(), err
}

func tarSize(members []TarMember) int64 {
	size := int64(tarEnd)
	for _, member := range members {
		size += tarBlock + member.Size + member.padding()
	}
	return size
}

func checkMembers(members []TarMember) error {
	seen := map[string]bool{}
	for _, member := range members {
		if !fs.ValidPath(member.Name) || member.Name == "." || len(member.Name) > maxMemberName || seen[member.Name] {
			return fmt.Errorf("the member %.200q needs a name of its own: a clean relative path of at most %d bytes", member.Name, maxMemberName)
		}
		if member.Size < 0 || strings.ContainsRune(member.Name, 0) {
			return fmt.Errorf("the member %.200q has a size or a name that no tar can hold", member.Name)
		}
		seen[member.Name] = true
	}
	return nil
}
