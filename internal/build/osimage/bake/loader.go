package bake

import (
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// loader puts the boot loader in the root, from where a node installs it once that root is marked good.
func (b *baker) loader() error {
	b.put(bootspec.LoaderFile, fstree.File(0o644, b.Loader))
	return nil
}
