package resolve

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/build/compose"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

// imagesInFiles returns the images of the manifests that the profile's files put where RKE2 applies them. A template
// counts as each site and node fills it in.
func (r *resolver) imagesInFiles(ctx context.Context, version rke2.Version) (uses []addon.Use, _ error) {
	for _, file := range r.profile.Files {
		if !isManifest(file) {
			continue
		}
		err := r.eachText(ctx, file, version, func(text []byte) error {
			found, err := addon.ManifestUses(file.Path, text)
			uses = append(uses, found...)
			return err
		})
		if err != nil {
			return nil, failure.Input.Mark(file.At.Errorf("files: %s: %w", file.Path, err))
		}
	}
	return addon.Sorted(uses), nil
}

func isManifest(file profile.File) bool {
	return file.Role != rke2.Agent && strings.HasPrefix(file.Path, layout.ManifestsDir+"/") && !strings.HasPrefix(path.Base(file.Path), ".") &&
		slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(file.Path)))
}

// eachText calls visit with the file's content for each architecture.
func (r *resolver) eachText(ctx context.Context, file profile.File, version rke2.Version, visit func([]byte) error) error {
	for _, arch := range r.profile.Arch {
		text, err := []byte(file.Content), error(nil)
		switch {
		case file.Template:
			if err := r.eachFilling(file, version, arch, visit); err != nil {
				return err
			}
			continue
		case file.From != nil:
			text, err = bytesize.ReadFile(file.From.Host, addon.MaxDownload)
		case file.URL != "":
			text, err = r.downloadedText(ctx, file, arch)
		}
		if err == nil {
			err = visit(text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *resolver) eachFilling(file profile.File, version rke2.Version, arch rke2.Arch, visit func([]byte) error) error {
	fill := func(prof *profile.Profile) error {
		template, err := compose.ReadTemplate(prof, file)
		if err != nil {
			return err
		}
		return template.Each(version, arch, func(_ string, text []byte) error { return visit(text) })
	}
	if !r.profile.HasSites() {
		return fill(r.profile)
	}
	for site, err := range r.profile.Sites() {
		if err != nil {
			return err
		}
		if err := fill(site.Profile); err != nil {
			return failure.ForSites(fmt.Errorf("site %s: %w", site.Name, err), site.Name)
		}
	}
	return nil
}

func (r *resolver) downloadedText(ctx context.Context, file profile.File, arch rke2.Arch) (text []byte, _ error) {
	pinned, err := r.files(ctx, arch)
	if err != nil {
		return nil, err
	}
	address, member := file.Download(arch)
	input := inputAt(pinned, address)
	read := func(content io.Reader) (err error) {
		text, err = bytesize.ReadAll(content, addon.MaxDownload)
		return err
	}
	err = r.readDownload(ctx, input, member, read)
	return text, err
}
