package compose

import (
	"context"
	"path"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/layout"
)

func (c *composer) cniPlugins(context.Context) error {
	wanted := c.profile.CNIPlugins
	if wanted == nil {
		return nil
	}
	cni := layout.CNI{Root: wanted.Root, Mode: layout.ModeOf(wanted.Mode), Owner: account(wanted.Owner), Group: account(wanted.Group)}
	for _, pinned := range c.pinned.CNIPlugins {
		members := c.members(pinned.Input)
		if !slices.ContainsFunc(members, func(member layout.Entry) bool { return member.Type == layout.File }) {
			return failure.Verification.Errorf("%s holds no plugins", pinned.URL)
		}
		if err := c.unpack(pinned.Input, path.Join(cni.Root, pinned.Version), cni.Version(pinned.Version, members)); err != nil {
			return err
		}
	}
	c.config.CNI = &bundle.CNI{Root: wanted.Root, Version: wanted.Version}
	return c.place("cniPlugins", cni.Activate(wanted.Version)...)
}

// account normalizes the root account to "", so that its spelling does not affect the digest.
func account(name string) string {
	if name == "root" || name == "0" {
		return ""
	}
	return name
}
