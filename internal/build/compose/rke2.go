package compose

import (
	"context"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

func (n *node) tarball(ctx context.Context) error {
	input := n.pinned.Tarball
	if input == nil {
		return nil
	}
	members, err := n.list(ctx, *input)
	if err != nil {
		return err
	}
	for _, name := range rke2.TarballMembers() {
		if !slices.ContainsFunc(members, func(member layout.Entry) bool { return member.Path == name }) {
			return failure.Verification.Errorf("%s is not RKE2's tarball: it has no %s", input.URL, name)
		}
	}
	for i := range members {
		members[i].Path = rke2.Prefix + "/" + members[i].Path
	}
	return n.unpack(*input, rke2.Prefix, members)
}

func (n *node) imageArchives(context.Context) error {
	entries := layout.ImageFolders()
	for _, archive := range n.pinned.ImageArchives {
		entries = append(entries, layout.ImageArchive(archive.Name(), archive.Blob()))
	}
	for _, ref := range n.pinned.RKE2Images() {
		n.config.Images = append(n.config.Images, bundle.Image{Ref: ref, Source: "rke2"})
	}
	if usesImageCache(n.profile, n.lock.RKE2.Version) {
		entries = append(entries, layout.ImageCache())
	}
	return n.place("RKE2's image folder", entries...)
}

func usesImageCache(prof *profile.Profile, version rke2.Version) bool {
	if chosen := prof.RKE2.ImageCache; chosen != nil {
		return *chosen
	}
	return version.KeepsCachedImagesPinned()
}

// Warnings lists what the profile risks under the release that it resolved to.
func Warnings(prof *profile.Profile, version rke2.Version) []string {
	switch {
	case !usesImageCache(prof, version), version.KeepsCachedImagesPinned():
		return nil
	case !version.HasImageCache():
		return []string{fmt.Sprintf("rke2.imageCache has no effect: RKE2 %s imports every archive at every start", version)}
	}
	return []string{fmt.Sprintf("with its image cache, RKE2 %s can lose imported images to garbage collection when a disk fills after a restart; remove rke2.imageCache, or use v1.34.10, v1.35.7, v1.36.3 or later", version)}
}

// settings writes what RKE2 reads, or checks, when it starts.
func (n *node) settings(context.Context) error {
	version, wanted := n.lock.RKE2.Version, n.profile.RKE2
	server := n.profile.ServerConfig(version)
	n.config.RKE2 = bundle.RKE2{
		Version: version, Install: wanted.Install, Role: wanted.Role,
		Config: map[rke2.Role]rke2.Config{rke2.Server: server, rke2.Agent: server.ForAgent()},
	}
	registries := wanted.Registries.YAML()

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
		{len(registries) > 0, "rke2.registries", both, rke2.RegistriesFile, 0o600, registries},
		{server.NeedsCISSysctls(), "rke2.config.profile", both, rke2.CISSysctls, 0o644, []byte(rke2.CISSysctlsContent)},
		{server.NeedsEtcdUser(), "rke2.config.profile", rke2.Server, rke2.EtcdSysusers, 0o644, []byte(rke2.EtcdSysusersContent)},
	} {
		if !file.needed {
			continue
		}
		if err := n.generate(file.source, file.role, file.path, file.mode, file.content); err != nil {
			return err
		}
	}
	return nil
}
