package cli

import (
	"runtime"
	"slices"

	"github.com/bundler/bundler/internal/bundle"
	"github.com/bundler/bundler/internal/rke2"
)

// archFlag picks one of a bundle's architectures.
type archFlag rke2.Arch

func (a *archFlag) String() string { return string(*a) }
func (a *archFlag) Type() string   { return "arch" }

func (a *archFlag) Set(text string) error {
	arch, err := rke2.ParseArch(text)
	*a = archFlag(arch)
	return err
}

// choose prefers the flag, then this machine's architecture, then the bundle's first.
func (a *archFlag) choose(b *bundle.Bundle) rke2.Arch {
	switch {
	case *a != "":
		return rke2.Arch(*a)
	case slices.Contains(b.Arches(), rke2.Arch(runtime.GOARCH)):
		return rke2.Arch(runtime.GOARCH)
	}
	return b.Arches()[0]
}
