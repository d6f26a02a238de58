package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/export"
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
	keys                    []string
	arch                    cmdutil.ArchFlag
	network                 cmdutil.NetworkFlags
}

// sbomReport's JSON keys are a contract with scripts.
type sbomReport struct {
	Dir       string              `json:"dir"`
	Documents []packages.Document `json:"documents"`
	// Attached counts the attestations that this run added.
	Attached int `json:"attached"`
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
			return o.run(cmd.Context(), con, args[0])
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.output, "output", "o", "", "write the documents into `DIR`")
	flags.Var(&o.arch, "arch", "list only `ARCH`: amd64 or arm64")
	flags.BoolVar(&o.attach, "attach", false, "also attach the documents, signed")
	flags.BoolVar(&o.attached, "attached", false, "write the attached documents, once they are verified")
	flags.StringArrayVar(&o.keys, "key", nil, "the private `KEY` for --attach, as for build, or the public one for --attached; repeatable")
	flags.StringVar(&o.scratchDir, "scratch-dir", "", "unpack images in `DIR`; default: $TMPDIR, or /var/tmp")
	flags.BoolVar(&o.force, "force", false, "replace files in DIR that are not from this command")
	o.network.Register(flags)
	o.network.RegisterOffline()
	return cmdutil.AddJSON(cmd)
}

func (o *sbomOptions) run(ctx context.Context, con *cmdutil.Console, arg string) error {
	guard := userfile.Guard{Inputs: artifact.FilesOf(arg), Force: o.force}
	if err := packages.CheckDir(o.output, guard); err != nil {
		return err
	}
	artifacts, err := o.open(ctx, con, arg)
	if err != nil {
		return err
	}
	report := sbomReport{Dir: o.output}
	if o.attached {
		err = o.read(ctx, artifacts, &report)
	} else {
		err = o.scan(ctx, con, artifacts, &report)
	}
	if err == nil {
		err = packages.Save(o.output, report.Documents, guard)
	}
	if err != nil {
		return err
	}
	return cmdutil.PrintResult(con, report, report.rows(o.attach))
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
	if err != nil || a.Kind == artifact.KindUpdate || !artifact.HoldsUpdate(arg) {
		return []artifact.Artifact{a}, err
	}
	update, err := artifact.OpenUpdate(ctx, arg, nil)
	return []artifact.Artifact{a, update}, err
}

func (o *sbomOptions) read(ctx context.Context, artifacts []artifact.Artifact, report *sbomReport) error {
	keys, err := cmdutil.PublicKeyFlag(o.keys).Load(ctx)
	if err != nil {
		return err
	}
	for _, a := range artifacts {
		docs, err := packages.Attached(ctx, a, rke2.Arch(o.arch), keys)
		if err != nil {
			return err
		}
		report.Documents = append(report.Documents, docs...)
	}
	return nil
}

func (o *sbomOptions) scan(ctx context.Context, con *cmdutil.Console, artifacts []artifact.Artifact, report *sbomReport) error {
	cache, _, err := build.OpenCache(o.network.CacheDir)
	if err != nil {
		return err
	}
	defer cache.Close()
	scanner, err := packages.NewScanner(ctx, cache, cmp.Or(o.scratchDir, scratch.DefaultDir()), con.Stepf)
	if err != nil {
		return err
	}
	defer scanner.Close()
	var signers []*sign.Signer
	if o.attach {
		if signers, err = loadSigners(ctx, con, o.keys); err != nil {
			return err
		}
	}
	for _, a := range artifacts {
		docs, err := scanner.Scan(ctx, a, rke2.Arch(o.arch))
		if err != nil {
			return err
		}
		report.Documents = append(report.Documents, docs...)
		if !o.attach {
			continue
		}
		added, err := packages.Attach(ctx, a, docs, signers)
		if err != nil {
			return err
		}
		report.Attached += added
	}
	return nil
}

func (r sbomReport) rows(attach bool) [][]string {
	var images, components, reused int
	inner := slices.DeleteFunc(slices.Clone(r.Documents), func(doc packages.Document) bool { return doc.Kind == packages.KindBundle })
	for _, doc := range inner {
		components += doc.Components
		if doc.Kind == packages.KindImage {
			images++
		}
		if doc.Cached {
			reused++
		}
	}
	rows := [][]string{
		{"wrote", words.Count(len(r.Documents), "document") + " to " + r.Dir},
		{"listed", words.Count(components, "component") + ", in " + words.Count(images, "image") + " and the node's own files"},
		{"ran syft", words.Count(len(inner)-reused, "time")},
	}
	if attach {
		rows = append(rows, []string{"attached", words.Count(r.Attached, "new attestation")})
	}
	return rows
}
