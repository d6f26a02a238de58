package rke2

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Arch is a processor architecture, by its OCI name.
type Arch string

// The architectures for which RKE2 is released.
const (
	AMD64 Arch = "amd64"
	ARM64 Arch = "arm64"
)

// ParseArch reads an architecture by its OCI name or the one that uname prints.
func ParseArch(text string) (Arch, error) {
	switch strings.TrimPrefix(strings.ToLower(text), "linux/") {
	case "amd64", "x86_64", "x86-64":
		return AMD64, nil
	case "arm64", "aarch64":
		return ARM64, nil
	}
	return "", fmt.Errorf("RKE2 is not released for %q; choose amd64 or arm64", text)
}

// RPM returns the architecture's name in packages.
func (a Arch) RPM() string {
	if a == ARM64 {
		return "aarch64"
	}
	return "x86_64"
}

// Role is what a node does in its cluster.
type Role string

// A server runs the control plane; an agent runs only workloads.
const (
	Server Role = "server"
	Agent  Role = "agent"
)

// Unit returns the systemd unit that runs RKE2 in this role.
func (r Role) Unit() string { return "rke2-" + string(r) + ".service" }

// Install is the way in which RKE2's binary and units reach a node.
type Install string

// The install methods, which exclude each other on a node.
const (
	Tarball Install = "tarball"
	RPM     Install = "rpm"
)

// CNI is a network provider that RKE2 packages.
type CNI string

// The values of RKE2's cni key, other than multus.
const (
	Canal   CNI = "canal"
	Calico  CNI = "calico"
	Cilium  CNI = "cilium"
	Flannel CNI = "flannel"
	NoCNI   CNI = "none"
)

// OS is a family of distributions for which Rancher builds packages.
type OS string

// The families that Rancher's repositories serve.
const (
	EL8      OS = "el8"
	EL9      OS = "el9"
	EL10     OS = "el10"
	SLEMicro OS = "slemicro"
	MicroOS  OS = "microos"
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
