package fakeos

import (
	"debug/elf"
	"debug/pe"
	"encoding/binary"

	"github.com/bundler/bundler/internal/spec/rke2"
)

func encode(data []byte, values ...any) []byte {
	for _, value := range values {
		var err error
		data, err = binary.Append(data, binary.LittleEndian, value)
		must(err)
	}
	return data
}

// ELF returns the header of a static program or of a module, with nothing behind it.
func ELF(arch rke2.Arch, kind elf.Type) []byte {
	machine := map[rke2.Arch]elf.Machine{rke2.AMD64: elf.EM_X86_64, rke2.ARM64: elf.EM_AARCH64}[arch]
	header := elf.Header64{Type: uint16(kind), Machine: uint16(machine), Version: 1, Ehsize: 64}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	return encode(nil, header)
}

// PE returns an EFI program with one section of zeros.
func PE(arch rke2.Arch) []byte {
	const dosHeader, headers, text, page = 64, 1024, 512, 4096
	machine := map[rke2.Arch]uint16{rke2.AMD64: pe.IMAGE_FILE_MACHINE_AMD64, rke2.ARM64: pe.IMAGE_FILE_MACHINE_ARM64}[arch]
	optional := pe.OptionalHeader64{
		Magic: 0x20b, AddressOfEntryPoint: page, SectionAlignment: page, FileAlignment: text, SizeOfImage: 2 * page,
		SizeOfHeaders: headers, Subsystem: pe.IMAGE_SUBSYSTEM_EFI_APPLICATION, NumberOfRvaAndSizes: 16,
	}
	data := encode([]byte("MZ"), make([]byte, dosHeader-6), uint32(dosHeader), []byte("PE\x00\x00"),
		pe.FileHeader{Machine: machine, NumberOfSections: 1, SizeOfOptionalHeader: uint16(binary.Size(optional)), Characteristics: pe.IMAGE_FILE_EXECUTABLE_IMAGE},
		optional,
		pe.SectionHeader32{Name: [8]byte{'.', 't', 'e', 'x', 't'}, VirtualSize: text, VirtualAddress: page, SizeOfRawData: text, PointerToRawData: headers},
	)
	return append(data, make([]byte, headers+text-len(data))...)
}
