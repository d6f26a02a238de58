package compose

import (
	"github.com/bundler/bundler/internal/bundle"
	"github.com/bundler/bundler/internal/repos"
	"github.com/bundler/bundler/pkg/layout"
)

// packages lays out an RPM install. Signatures are checked in every build, since a lock can be edited.
func (n *node) packages() error {
	pinned := n.pinned.RPM
	if pinned == nil {
		return nil
	}
	set, err := repos.For(n.profile.RPM, n.lock.RKE2.Version, n.config.Arch, pinned.Key, n.blobs)
	if err != nil {
		return err
	}
	n.config.RPM = &bundle.RPM{OS: n.profile.RPM.OS}
	for _, pkg := range pinned.Packages {
		header, err := set.Verify(pkg, n.blobs)
		if err != nil {
			return err
		}
		path := bundle.RepoDir + "/" + header.Name + "-" + header.EVR.Version + "-" + header.EVR.Release + "." + header.Arch + ".rpm"
		if err := n.place("rpm", layout.NewFile(path, 0o644, pkg.Blob())); err != nil {
			return err
		}
		n.config.RPM.Packages = append(n.config.RPM.Packages, bundle.Package{Name: pkg.Name, Version: pkg.Version, Arch: pkg.Arch, Path: path})
	}
	return n.generate("rpm", both, bundle.RepoKeys, 0o644, set.Keys().Armored())
}
