package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/ship/packages"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/sign"
)

type sbomOptions struct {
	output, scratchDir      string
	attach, attached, force bool
	keys, bases             []string
	arch                    cmdutil.ArchFlag
	network                 cmdutil.NetworkFlags
}

// sbomReport's JSON keys are a contract with scripts.
type sbomReport struct {
	Dir       string              `json:"dir"`
	Documents []packages.Document `json:"documents"`
	// Attached counts the attestations that this run added.
	Attached int `json:"attached"`
	// Keys are the IDs of the keys that have signed them.
	Keys []string `json:"keys,omitempty"`
}

func newSBOM(con *cmdutil.Console) *cobra.Command {
	var o sbomOptions
	cmd := &cobra.Command{
		Use:   "sbom BUNDLE -o DIR",
		Short: "List the packages inside a bundle's images and a disk's root",
		Long: `Write a CycloneDX document for each image, one for the node's own programs, and
the bundle's SBOM with links to them. An update, or a build's directory that
has one, also gives a document for the disk's root.

It runs the program syft, with no network, on whatever the cache has no result
for. With --attach, the documents are signed and travel with the bundle. With
--attached, they are taken from there, and syft is not needed.

` + cmdutil.BundleHelp,
		Example: `  bundler sbom dist/edge -o sbom --attach --key release.key
  bundler sbom edge.tar -o sbom --attached --key release.pub`,
		Args: cmdutil.Takes("BUNDLE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case o.output == "":
				return cmdutil.UsageError(cmd, "missing -o: name the directory for the documents")
			case o.attach && o.attached:
				return cmdutil.UsageError(cmd, "--attach adds documents and --attached reads them; choose one")
			case len(o.keys) > 0 && !o.attach && !o.attached:
				return cmdutil.UsageError(cmd, "--key needs --attach, which signs with it, or --attached, which verifies with it")
			}
			return adviseOnBase(o.run(cmd.Context(), con, args[0]))
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.output, "output", "o", "", "write the documents into `DIR`")
	flags.Var(&o.arch, "arch", "list only `ARCH`: amd64 or arm64")
	flags.BoolVar(&o.attach, "attach", false, "also attach the documents, signed")
	flags.BoolVar(&o.attached, "attached", false, "write the attached documents, once they are verified")
	flags.StringArrayVar(&o.keys, "key", nil, "the private `KEY` for --attach, as for build, or the public one for --attached; repeatable")
	flags.StringArrayVar(&o.bases, "base", nil, "read what a delta leaves out from `BUNDLE`; repeatable")
	flags.StringVar(&o.scratchDir, "scratch-dir", "", "unpack images in `DIR`; default: $TMPDIR, or /var/tmp")
	flags.BoolVar(&o.force, "force", false, "replace files in DIR that are not from this command")
	o.network.Register(flags)
	o.network.RegisterOffline()
	return cmdutil.AddJSON(cmd)
}

func (o *sbomOptions) run(ctx context.Context, con *cmdutil.Console, arg string) error {
	if err := packages.CheckDir(o.output); err != nil {
		return err
	}
	artifacts, err := o.open(ctx, con, arg)
	if err != nil {
		return err
	}
	signers, err := o.signers(ctx, con, artifacts[0])
	if err != nil {
		return err
	}
	find := o.scan
	if o.attached {
		find = o.read
	}
	byArtifact, err := find(ctx, con, artifacts)
	if err != nil {
		return err
	}
	report := sbomReport{Dir: o.output, Documents: slices.Concat(byArtifact...)}
	if err := packages.Save(o.output, report.Documents, userfile.Guard{Inputs: artifact.FilesOf(arg), Force: o.force}); err != nil {
		return err
	}
	for _, signer := range signers {
		report.Keys = append(report.Keys, signer.PublicKey().ID())
		for i, a := range artifacts {
			added, err := packages.Attach(ctx, a, byArtifact[i], signer)
			if err != nil {
				return err
			}
			report.Attached += added
		}
	}
	return cmdutil.PrintResult(con, report, report.rows())
}

// open returns the artifact, and the update beside it if arg is the directory of a build that made disks.
func (o *sbomOptions) open(ctx context.Context, con *cmdutil.Console, arg string) ([]artifact.Artifact, error) {
	if artifact.IsDisk(arg) {
		return nil, failure.Input.Errorf("%s is not a bundle or an update; for a disk, name the directory of its build, or the update in that, which holds the same root", arg)
	}
	if o.attach {
		// The attestations must go to the registry that was named, and not to a mirror of it.
		o.network.RegistryMirrors = nil
	}
	a, _, err := openChecked(ctx, arg, o.network.Connector(con), nil)
	if _, isExport := a.Source.(*export.Export); isExport && o.attach {
		return nil, failure.Input.Errorf("%s is an export, which is never changed; attach to the bundle and export it again, or import it and attach to the directory", arg)
	}
	if err == nil {
		_, err = a.JoinBases(ctx, o.bases, o.network.Connector(con))
	}
	if err != nil || a.Kind == artifact.KindUpdate || !artifact.HoldsUpdate(arg) {
		return []artifact.Artifact{a}, err
	}
	update, err := artifact.OpenUpdate(ctx, arg, nil)
	return []artifact.Artifact{a, update}, err
}

// signers returns the keys for --attach. The default key serves only if it has signed a, since sites trust no other.
func (o *sbomOptions) signers(ctx context.Context, con *cmdutil.Console, a artifact.Artifact) ([]*sign.Signer, error) {
	if !o.attach {
		return nil, nil
	}
	if len(o.keys) == 0 {
		pair, _ := defaultKeyPair()
		key, err := sign.LoadPublicKey(ctx, pair.public)
		if err == nil {
			_, err = oci.VerifySignature(ctx, a.Source, a.Root, []*sign.PublicKey{key})
		}
		if errors.Is(err, failure.Input) || errors.Is(err, failure.Verification) {
			return nil, failure.Input.Errorf("missing --key: the default key has not signed this %s; name the private key that is to sign the documents", a.Kind.Noun())
		} else if err != nil {
			return nil, err
		}
	}
	return loadSigners(ctx, con, o.keys)
}

func (o *sbomOptions) read(ctx context.Context, _ *cmdutil.Console, artifacts []artifact.Artifact) (byArtifact [][]packages.Document, _ error) {
	keys, err := cmdutil.PublicKeyFlag(o.keys).Load(ctx)
	if err != nil {
		return nil, err
	}
	for _, a := range artifacts {
		docs, err := packages.Attached(ctx, a, rke2.Arch(o.arch), keys)
		if err != nil {
			return nil, err
		}
		byArtifact = append(byArtifact, docs)
	}
	return byArtifact, nil
}

func (o *sbomOptions) scan(ctx context.Context, con *cmdutil.Console, artifacts []artifact.Artifact) (byArtifact [][]packages.Document, _ error) {
	cache, _, err := build.OpenCache(o.network.CacheDir)
	if err != nil {
		return nil, err
	}
	defer cache.Close()
	scanner, err := packages.NewScanner(ctx, cache, cmp.Or(o.scratchDir, scratch.DefaultDir()), con.Stepf)
	if err != nil {
		return nil, err
	}
	defer scanner.Close()
	for _, a := range artifacts {
		docs, err := scanner.Scan(ctx, a, rke2.Arch(o.arch))
		if err != nil {
			return nil, err
		}
		byArtifact = append(byArtifact, docs)
	}
	return byArtifact, nil
}

func (r sbomReport) rows() [][]string {
	var components, scans int
	for _, doc := range r.Documents {
		components += doc.Components
		if !doc.Cached {
			scans++
		}
	}
	rows := [][]string{
		{"wrote", words.Count(len(r.Documents), "document") + " to " + r.Dir},
		{"listed", words.Count(components, "component")},
		{"ran syft", words.Count(scans, "time")},
	}
	if r.Keys != nil {
		rows = append(rows, []string{"attached", words.Count(r.Attached, "new attestation") + ", by key " + words.List(r.Keys)})
	}
	return rows
}
