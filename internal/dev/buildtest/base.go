package buildtest

import (
	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/build/osimage/osbase"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

// OpenBase opens the base that locked pins, until the test ends.
func (p *Project) OpenBase(locked *lock.Lock, arch rke2.Arch) (*osbase.Base, error) {
	blobs, spool := ocitest.Must(store.Open(p.Cache)), ocitest.Must(fstree.NewSpool(p.t.TempDir()))
	defer blobs.Close()
	p.t.Cleanup(func() { _ = spool.Close() })
	project := p.project()
	fetcher := ocitest.Must(fetch.New(blobs, project.Fetch))
	sources := resolve.Sources{Fetcher: fetcher, Store: blobs, Registries: registry.New(fetcher, project.Registry)}
	base, err := resolve.OpenBase(p.t.Context(), p.Profile(), locked, arch, sources, spool)
	if err == nil {
		p.t.Cleanup(func() { _ = base.Close() })
	}
	return base, err
}
