package cli

import (
	"context"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/ship/catalog"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/rke2"
)

type pushImagesReport struct {
	pushReport
	Images         int    `json:"images"`
	Shared         int64  `json:"shared"`
	Endpoint       string `json:"endpoint"`
	RegistriesYAML string `json:"registriesYAML"`
}

func (o *pushOptions) runImages(ctx context.Context, con *cmdutil.Console, arg, target string) error {
	site, err := registry.ParseSite(target)
	if err != nil {
		return err
	}
	a, signature, err := openChecked(ctx, arg, o.network.Connector(con), o.keys)
	if err != nil {
		return err
	}
	b, err := a.Bundle()
	if err != nil {
		return err
	}
	client, err := o.network.Connector(con)()
	if err != nil {
		return err
	}
	con.Stepf("reading the bundle's images")
	archives, err := catalog.Open(ctx, b)
	if err != nil {
		return err
	}
	for _, path := range archives.Unread {
		if !o.force {
			return failure.Input.Errorf("the registry would lack the images in %q, since bundler does not read lz4; compress it with zstd or gzip, or pass --force to push the others", path)
		}
		con.Warnf("the images in %q are left out, since bundler does not read lz4; compress it with zstd or gzip", path)
	}
	held, pushed, err := archives.Push(ctx, client, catalog.PushOptions{Site: site, Force: o.force, Stepf: con.Stepf})
	if err != nil {
		return err
	}

	for _, old := range pushed.Moved {
		con.Warnf("moved the tag %s:%s, which named %s", old.Name(), old.Tag, old.Digest)
	}
	explainReduced(con, held, site, pushed)
	if site.IsLoopback() {
		con.Warnf("other machines cannot reach %s; put the address that nodes use in the endpoint", site.Host)
	}
	registries := held.RegistriesYAML(pushed.Endpoint, site.Prefix)
	if con.JSON {
		report := pushReport{site.String(), a.Root.Digest, pushed.Sent, pushed.Skipped, len(o.keys) > 0}
		return cmdutil.PrintJSON(con, pushImagesReport{report, len(held.Images), pushed.Mounted, pushed.Endpoint, string(registries)})
	}
	if _, err := con.Stdout.Write(registries); err != nil {
		return err
	}
	summary := cmdutil.Console{Stdout: con.Stderr}
	return summary.Table([][]string{
		{"pushed", words.Count(len(held.Images), "image") + " to " + site.String()},
		{"sent", bytesize.Size(pushed.Sent) + "; the registry already had " + bytesize.Size(pushed.Skipped) + ", and shared " + bytesize.Size(pushed.Mounted) + " between repositories"},
		{"signature", signature},
		{"for nodes", "save the output as " + rke2.RegistriesFile + ", and add the registry's login and certificate authority if it needs them"},
	})
}

// explainReduced lists the images whose digests changed because the registry refused their original indexes.
func explainReduced(con *cmdutil.Console, held *catalog.Catalog, site registry.Site, pushed registry.PushedImages) {
	if len(pushed.Reduced) == 0 {
		return
	}
	con.Warnf("%s refuses an index that lists platforms which the bundle left out. These images got an index of just the platforms that it holds, under a new digest:", site.Host)
	paths := held.Paths(site.Prefix)
	replacement := func(ref imageref.Reference) imageref.Reference {
		path := paths[catalog.Origin{Registry: ref.Registry, Repository: ref.Repository}]
		ref.Digest = pushed.Reduced[imageref.Reference{Registry: site.Host, Repository: path, Digest: ref.Digest}]
		return ref
	}
	for _, image := range held.Images {
		ref := image.Reference()
		ref.Digest = image.Root.Digest
		if now := replacement(ref); now.Digest != "" {
			con.Stepf("  %s is now %s", ref, now.Digest)
		}
	}
	con.Stepf("Pulls by tag, or by a platform's own digest, work as before. A pod that is pinned to an old digest cannot pull it from this registry, and starts only on a node that has imported the bundle.")
	con.Stepf("To keep the digests, let the registry take such indexes (in distribution 3, validation.manifests.indexes.platforms: none) and push again, or use `bundler serve`. Or pin the new digest.")
	for _, image := range held.Images {
		ref := image.Reference()
		ref.Digest = image.Root.Digest
		if image.Signatures[ref.Digest] != nil && replacement(ref).Digest != "" {
			con.Warnf("the publisher's signature of %s is of the old digest, so it was left out; remove allPlatforms: false from the image's rule, and build again", image.Reference())
		}
	}
	for _, ref := range held.Pinned {
		if now := replacement(ref); now.Digest != "" {
			con.Warnf("the bundle pins %s, which this registry cannot serve; its stand-in is %s", ref, now)
		}
	}
}
