package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/ship/siteview"
)

type inspectOptions struct {
	json, lock, sbom bool
	arch             cmdutil.ArchFlag
	network          cmdutil.NetworkFlags
}

func newInspect(con *cmdutil.Console) *cobra.Command {
	var o inspectOptions
	cmd := &cobra.Command{
		Use:     "inspect BUNDLE",
		Short:   "Show what a bundle or a site file holds",
		Long:    "Show what a bundle, an update or a site file holds, without reading its payloads\nor checking who signed it.\n\n" + cmdutil.BundleHelp,
		Example: "  bundler inspect dist/edge --json | jq -r .digest\n  bundler inspect dist/edge --sbom --arch arm64 > edge.cdx.json",
		Args:    cmdutil.Takes("BUNDLE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			// --json may go with --sbom, since the SBOM is JSON anyway.
			if o.lock && (o.json || o.sbom) {
				return cmdutil.UsageError(cmd, "--lock cannot be combined with --json or --sbom")
			}
			return o.run(cmd.Context(), con, args[0])
		},
	}
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON, which also lists images and packages")
	cmd.Flags().BoolVar(&o.lock, "lock", false, "print the lock that the bundle was built from")
	cmd.Flags().BoolVar(&o.sbom, "sbom", false, "print the CycloneDX SBOM of one architecture")
	cmd.Flags().Var(&o.arch, "arch", "show only `ARCH`: amd64 or arm64")
	o.network.Register(cmd.Flags())
	o.network.RegisterOffline()
	return cmd
}

func (o *inspectOptions) run(ctx context.Context, con *cmdutil.Console, arg string) error {
	if site.Is(arg) {
		return o.runSite(con, arg)
	}
	a, err := artifact.Open(ctx, arg, o.network.Connector(con))
	if err != nil {
		return err
	}
	if a.Kind == artifact.KindUpdate {
		return o.runUpdate(ctx, con, a)
	}
	b, err := a.Bundle()
	if err != nil {
		return err
	}
	arch := o.arch.Choose(b)
	platform, err := b.Platform(ctx, arch)
	switch {
	case err != nil:
		return err
	case o.lock:
		return printDocument(ctx, con, platform, bundle.LockType)
	case o.sbom:
		if o.arch == "" && len(b.Arches()) > 1 {
			con.Stepf("this is the SBOM for %s; --arch chooses another", arch)
		}
		return printDocument(ctx, con, platform, bundle.SBOMType)
	}

	r, err := a.DescribeBundle(ctx)
	if err != nil {
		return err
	}
	if o.arch != "" {
		r.Platforms = slices.DeleteFunc(r.Platforms, func(p artifact.PlatformReport) bool { return p.Arch != arch })
	}
	if o.json {
		return cmdutil.PrintJSON(con, r)
	}
	return con.Table(reportRows(r))
}

func printDocument(ctx context.Context, con *cmdutil.Console, platform *bundle.Platform, mediaType string) error {
	data, err := platform.Document(ctx, mediaType)
	if err == nil {
		err = con.PrintVerbatim(data)
	}
	return err
}

func reportRows(r artifact.BundleReport) [][]string {
	rows := [][]string{
		{"name", r.Name},
		{"digest", string(r.Digest)},
		{"size", bytesize.Size(r.Size)},
		{"RKE2", r.Versions.RKE2 + " (" + string(r.Install) + ")"},
		{"default role", string(r.Role)},
	}
	if r.Base != nil {
		rows = append(rows, baseRow(*r.Base))
	}
	if r.NeedsSite {
		rows = append(rows, []string{"sites", "a node needs a site file, from the build's sites directory"})
	}
	for _, secret := range r.Secrets {
		rows = append(rows, []string{"secret", secret.Name + ": " + siteview.Destination(secret)})
	}
	if r.Versions.CNIPlugins != "" {
		rows = append(rows, []string{"CNI plugins", r.Versions.CNIPlugins})
	}
	for _, p := range r.Platforms {
		facts := []string{bytesize.Size(p.Size), words.Count(p.Paths, "path"), words.Count(len(p.Images), "image")}
		if len(p.Packages) > 0 {
			facts = append(facts, words.Count(len(p.Packages), "package"))
		}
		rows = append(rows, []string{string(p.Arch), words.List(facts)})
	}
	return append(rows, signaturesRow(r.Signatures))
}

func signaturesRow(signatures []oci.Signer) []string {
	if len(signatures) == 0 {
		return []string{"signatures", "none"}
	}
	return []string{"signatures", claimedKeys(signatures) + " (unchecked; `bundler verify` checks)"}
}

// claimedKeys lists the keys that the signatures name. Nothing has checked those claims.
func claimedKeys(signatures []oci.Signer) string {
	var keys []string
	for _, signature := range signatures {
		if signature.KeyID == "" {
			keys = append(keys, "an unnamed key")
		} else {
			keys = append(keys, "key "+signature.KeyID)
		}
	}
	return words.List(keys)
}
