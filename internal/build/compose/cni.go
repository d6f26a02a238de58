package compose

import (
	"context"
	"path"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/layout"
)

func (n *node) cniPlugins(ctx context.Context) error {
	wanted := n.profile.CNIPlugins
	if wanted == nil {
		return nil
	}
	cni := layout.CNI{Root: wanted.Root, Mode: layout.ModeOf(wanted.Mode), Owner: account(wanted.Owner), Group: account(wanted.Group)}
	for _, pinned := range n.pinned.CNIPlugins {
		members, err := n.list(ctx, pinned.Input)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(members, func(member layout.Entry) bool { return member.Type == layout.File }) {
			return failure.Verification.Errorf("%s holds no plugins", pinned.URL)
		}
		if err := n.unpack(pinned.Input, path.Join(cni.Root, pinned.Version), cni.Version(pinned.Version, members)); err != nil {
			return err
		}
	}
	n.config.CNI = &bundle.CNI{Root: wanted.Root, Version: wanted.Version}
	return n.place("cniPlugins", cni.Activate(wanted.Version)...)
}

// account gives root one spelling, so that it makes no difference to the digest.
func account(name string) string {
	if name == "root" || name == "0" {
		return ""
	}
	return name
}
