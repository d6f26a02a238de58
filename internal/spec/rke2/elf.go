package rke2

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
)

// ArchOfProgram returns the architecture in an ELF header, or "" if r is not an ELF file. An architecture that RKE2
// does not support is returned by its ELF name, such as EM_S390.
func ArchOfProgram(r io.Reader) (Arch, error) {
	const machineOffset = 18
	var header [machineOffset + 2]byte
	_, err := io.ReadFull(r, header[:])
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "", nil
	case err != nil || string(header[:len(elf.ELFMAG)]) != elf.ELFMAG:
		return "", err
	}
	var order binary.ByteOrder = binary.LittleEndian
	if elf.Data(header[elf.EI_DATA]) == elf.ELFDATA2MSB {
		order = binary.BigEndian
	}
	switch machine := elf.Machine(order.Uint16(header[machineOffset:])); machine {
	case elf.EM_X86_64:
		return AMD64, nil
	case elf.EM_AARCH64:
		return ARM64, nil
	default:
		return Arch(machine.String()), nil
	}
}
