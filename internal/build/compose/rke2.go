package compose

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

func (c *composer) tarball(context.Context) error {
	input := c.pinned.Tarball
	if input == nil {
		return nil
	}
	members := c.members(*input)
	for _, name := range rke2.TarballMembers() {
		if !slices.ContainsFunc(members, func(member layout.Entry) bool { return member.Path == name }) {
			return failure.Verification.Errorf("%s is not RKE2's tarball: it has no %s", input.URL, name)
		}
	}
	for i := range members {
		members[i].Path = rke2.Prefix + "/" + members[i].Path
	}
	return c.unpack(*input, rke2.Prefix, members)
}

func (c *composer) imageArchives(context.Context) error {
	entries := layout.ImageFolders()
	for _, archive := range c.pinned.ImageArchives {
		entries = append(entries, layout.ImageArchive(archive.Name(), archive.Blob()))
	}
	for _, ref := range c.pinned.RKE2Images() {
		c.config.Images = append(c.config.Images, bundle.Image{Ref: ref, Source: "rke2"})
	}
	if usesImageCache(c.profile, c.lock.RKE2.Version) {
		entries = append(entries, layout.ImageCache())
	}
	return c.place("RKE2's image directory", entries...)
}

func usesImageCache(prof *profile.Profile, version rke2.Version) bool {
	if chosen := prof.RKE2.ImageCache; chosen != nil {
		return *chosen
	}
	return version.KeepsCachedImagesPinned()
}

// Warnings returns warnings about rke2.imageCache, which depend on the resolved release.
func Warnings(prof *profile.Profile, version rke2.Version) []string {
	switch {
	case !usesImageCache(prof, version), version.KeepsCachedImagesPinned():
		return nil
	case !version.HasImageCache():
		return []string{fmt.Sprintf("rke2.imageCache has no effect: RKE2 %s imports every archive at every start", version)}
	}
	return []string{fmt.Sprintf("with its image cache, RKE2 %s can lose imported images to garbage collection when a disk fills after a restart; remove rke2.imageCache, or use v1.34.10, v1.35.7, v1.36.3 or later", version)}
}

// settings adds RKE2's configuration files, and the host settings that its CIS profile checks at startup.
func (c *composer) settings(context.Context) error {
	version, wanted := c.lock.RKE2.Version, c.profile.RKE2
	server := c.profile.ServerConfig(version)
	c.config.RKE2 = bundle.RKE2{
		Version: version, Install: wanted.Install, Role: wanted.Role,
		Config: map[rke2.Role]rke2.Config{rke2.Server: server, rke2.Agent: server.ForAgent()},
	}
	if err := errors.Join(c.registries(), c.reserveSecrets()); err != nil {
		return err
	}

	for _, file := range []struct {
		needed  bool
		source  string
		role    rke2.Role
		path    string
		mode    layout.Mode
		content []byte
	}{
		{true, "rke2.config", rke2.Server, rke2.ConfigFile, 0o600, server.YAML()},
		{true, "rke2.config", rke2.Agent, rke2.ConfigFile, 0o600, server.ForAgent().YAML()},
		{server.NeedsCISSysctls(), "rke2.config.profile", both, rke2.CISSysctls, 0o644, []byte(rke2.CISSysctlsContent)},
		{server.NeedsEtcdUser(), "rke2.config.profile", rke2.Server, rke2.EtcdSysusers, 0o644, []byte(rke2.EtcdSysusersContent)},
	} {
		if !file.needed {
			continue
		}
		if err := c.generate(file.source, file.role, file.path, file.mode, file.content); err != nil {
			return err
		}
	}
	return nil
}
