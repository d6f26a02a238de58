package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/bundle"
	"github.com/bundler/bundler/internal/bytesize"
)

type inspectOptions struct {
	json, lock, sbom bool
	arch             archFlag
	network          networkFlags
}

func newInspect(con *console) *cobra.Command {
	var o inspectOptions
	cmd := &cobra.Command{
		Use:     "inspect BUNDLE",
		Short:   "Show what a bundle holds",
		Long:    "Show what a bundle holds, without reading its payloads or checking who signed it.\n\n" + bundleHelp,
		Example: "  bundler inspect dist/edge --json | jq -r .digest\n  bundler inspect dist/edge --sbom --arch arm64 > edge.cdx.json",
		Args:    takes("BUNDLE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			// The SBOM is JSON anyway.
			if o.lock && (o.json || o.sbom) {
				return usageError(cmd, "--lock cannot be combined with --json or --sbom")
			}
			return o.run(cmd.Context(), con, args[0])
		},
	}
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON, which also lists images and packages")
	cmd.Flags().BoolVar(&o.lock, "lock", false, "print the lock that the bundle was built from")
	cmd.Flags().BoolVar(&o.sbom, "sbom", false, "print the CycloneDX SBOM of one architecture")
	cmd.Flags().Var(&o.arch, "arch", "show only `ARCH`: amd64 or arm64")
	o.network.register(cmd.Flags())
	o.network.registerOffline()
	return cmd
}

func (o *inspectOptions) run(ctx context.Context, con *console, arg string) error {
	b, err := openBundle(ctx, con, &o.network, arg)
	if err != nil {
		return err
	}
	arch := o.arch.choose(b)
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

	r, err := describe(ctx, b)
	if err != nil {
		return err
	}
	if o.arch != "" {
		r.Platforms = slices.DeleteFunc(r.Platforms, func(p platformReport) bool { return p.Arch != arch })
	}
	if o.json {
		return printJSON(con, r)
	}
	return con.table(r.rows())
}

func printDocument(ctx context.Context, con *console, platform *bundle.Platform, mediaType string) error {
	data, err := platform.Document(ctx, mediaType)
	if err == nil {
		_, err = con.stdout.Write(data)
	}
	return err
}

func (r *report) rows() [][]string {
	rows := [][]string{
		{"name", r.Name},
		{"digest", string(r.Digest)},
		{"size", bytesize.Size(r.Size)},
		{"RKE2", r.Versions.RKE2 + " (" + string(r.Install) + ")"},
		{"default role", string(r.Role)},
	}
	if r.Versions.CNIPlugins != "" {
		rows = append(rows, []string{"CNI plugins", r.Versions.CNIPlugins})
	}
	for _, p := range r.Platforms {
		facts := []string{bytesize.Size(p.Size), count(p.Paths, "path"), count(len(p.Images), "image")}
		if len(p.Packages) > 0 {
			facts = append(facts, count(len(p.Packages), "package"))
		}
		rows = append(rows, []string{string(p.Arch), commaList(facts)})
	}
	if len(r.Signatures) == 0 {
		return append(rows, []string{"signatures", "none"})
	}
	return append(rows, []string{"signatures", r.signers() + " (unchecked; `bundler verify` checks)"})
}
