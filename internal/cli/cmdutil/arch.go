package cmdutil

import (
	"runtime"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// ArchFlag picks one of a bundle's architectures.
type ArchFlag rke2.Arch

func (a *ArchFlag) String() string { return string(*a) }

// Type implements pflag.Value.
func (a *ArchFlag) Type() string { return "arch" }

// Set implements pflag.Value.
func (a *ArchFlag) Set(text string) error {
	arch, err := rke2.ParseArch(text)
	*a = ArchFlag(arch)
	return err
}

// Choose returns the flag's value, or else this machine's architecture if the bundle has it, or else the bundle's first.
func (a *ArchFlag) Choose(b *bundle.Bundle) rke2.Arch {
	switch {
	case *a != "":
		return rke2.Arch(*a)
	case slices.Contains(b.Arches(), rke2.Arch(runtime.GOARCH)):
		return rke2.Arch(runtime.GOARCH)
	}
	return b.Arches()[0]
}
