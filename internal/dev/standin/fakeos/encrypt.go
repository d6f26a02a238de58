package fakeos

import (
	"bytes"
	"fmt"
	"path"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// Stub is PE with the section by which the EFI stub of a systemd version identifies itself.
func Stub(arch rke2.Arch, version int) []byte {
	const sectionSize = 512
	stub := bytes.Replace(PE(arch), []byte(".text\x00\x00\x00"), []byte(".sdmagic"), 1)
	copy(stub[len(stub)-sectionSize:], fmt.Sprintf("#### LoaderInfo: systemd-stub %d.1 ####", version))
	return stub
}

// EncryptingTar is Tar with what os.encrypt needs: dm-crypt, and a stub that measures the kernel image.
func EncryptingTar(arch rke2.Arch) []byte {
	members := Members(arch)
	for i, m := range members {
		switch {
		case strings.HasSuffix(m.Name, ".efi.stub"):
			members[i] = File(m.Name, m.Mode, string(Stub(arch, 257)))
		case path.Base(m.Name) == "modules.builtin":
			members[i] = File(m.Name, m.Mode, m.Body+"kernel/drivers/md/dm-crypt.ko\nkernel/crypto/xts.ko\n")
		}
	}
	return Pack(members...)
}
