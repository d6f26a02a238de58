package cli

import (
	"bytes"
	"context"
	"encoding/json"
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
	"github.com/bundler/bundler/pkg/sign"
)

type inspectOptions struct {
	json, lock, sbom, markdown, provenance, trustedRoot bool

	keys    cmdutil.PublicKeyFlag
	bases   []string
	arch    cmdutil.ArchFlag
	network cmdutil.NetworkFlags
}

func newInspect(con *cmdutil.Console) *cobra.Command {
	var o inspectOptions
	cmd := &cobra.Command{
		Use:   "inspect BUNDLE",
		Short: "Show what a bundle or a site file holds",
		Long:  "Show what a bundle, an update or a site file holds, without reading its payloads.\nOnly with --key does it check who signed.\n\n" + cmdutil.BundleHelp,
		Example: `  bundler inspect dist/edge --json | jq -r .digest
  bundler inspect dist/edge --sbom --arch arm64 > edge.cdx.json
  bundler inspect edge.tar --markdown --key release.pub > edge.md`,
		Args: cmdutil.Takes("BUNDLE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			chosen := o.documents()
			// --json may go with a document that is JSON anyway.
			if o.json && (o.lock || o.markdown) {
				chosen = append(chosen, "--json")
			}
			if len(chosen) > 1 {
				return cmdutil.UsageError(cmd, "%s cannot be combined with %s", chosen[0], words.Either(chosen[1:]))
			}
			return adviseOnBase(o.run(cmd.Context(), con, args[0]))
		},
	}
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON, which also lists images and packages")
	cmd.Flags().BoolVar(&o.lock, "lock", false, "print the lock that the bundle was built from")
	cmd.Flags().BoolVar(&o.sbom, "sbom", false, "print the CycloneDX SBOM of one architecture")
	cmd.Flags().BoolVar(&o.markdown, "markdown", false, "print a page for whoever must approve the transfer")
	cmd.Flags().BoolVar(&o.provenance, "provenance", false, "print the SLSA provenance")
	cmd.Flags().BoolVar(&o.trustedRoot, "trusted-root", false, "print the authorities that keyless signatures were checked against")
	cmd.Flags().Var(&o.arch, "arch", "show only `ARCH`: amd64 or arm64")
	cmd.Flags().StringArrayVar(&o.bases, "base", nil, "read what a delta leaves out from `BUNDLE`; repeatable")
	o.keys.Register(cmd.Flags())
	o.network.Register(cmd.Flags())
	o.network.RegisterOffline()
	return cmd
}

// documents lists the flags that ask for a document in place of the summary.
func (o *inspectOptions) documents() (flags []string) {
	for flag, given := range map[string]bool{"--lock": o.lock, "--sbom": o.sbom, "--markdown": o.markdown, "--provenance": o.provenance, "--trusted-root": o.trustedRoot} {
		if given {
			flags = append(flags, flag)
		}
	}
	slices.Sort(flags)
	return flags
}

func (o *inspectOptions) run(ctx context.Context, con *cmdutil.Console, arg string) error {
	if site.Is(arg) {
		return o.runSite(con, arg)
	}
	a, err := artifact.Open(ctx, arg, o.network.Connector(con))
	if err != nil {
		return err
	}
	if _, err := a.JoinBases(ctx, o.bases, o.network.Connector(con)); err != nil {
		return err
	}
	var keys []*sign.PublicKey
	var signer *sign.PublicKey
	if len(o.keys) > 0 {
		if keys, err = o.keys.Load(ctx); err != nil {
			return err
		}
		if signer, err = oci.VerifySignature(ctx, a.Source, a.Root, keys); err != nil {
			return err
		}
	}
	switch {
	case o.provenance:
		return printProvenance(ctx, con, a, keys)
	case o.markdown:
		pointToUpdate(con, a, arg, "inspect")
		return o.printPage(ctx, con, a, keys)
	case a.Kind == artifact.KindUpdate:
		return o.runUpdate(ctx, con, a, signer)
	}
	return o.runBundle(ctx, con, a, signer)
}

// runBundle is given the key that has signed, if that was checked.
func (o *inspectOptions) runBundle(ctx context.Context, con *cmdutil.Console, a artifact.Artifact, signer *sign.PublicKey) error {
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
	case o.trustedRoot:
		return printTrustedRoot(ctx, con, b, platform)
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
	return con.Table(slices.Concat(reportRows(r), attestationRows(r.Attestations), [][]string{signaturesRow(r.Signatures, signer)}))
}

func printDocument(ctx context.Context, con *cmdutil.Console, platform *bundle.Platform, mediaType string) error {
	data, err := platform.Document(ctx, mediaType)
	if err != nil {
		return err
	}
	return printStored(con, data)
}

// printStored prints a document as it is, except that JSON is indented for a terminal.
func printStored(con *cmdutil.Console, data []byte) error {
	var indented bytes.Buffer
	if con.PrintsToTerminal() && json.Indent(&indented, data, "", "  ") == nil {
		data = indented.Bytes()
	}
	return con.PrintVerbatim(data)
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
	return rows
}

func signaturesRow(signatures []oci.Signer, checked *sign.PublicKey) []string {
	if checked != nil {
		return []string{"signatures", claimedKeys(signatures) + " (that of key " + checked.ID() + " is valid)"}
	}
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
