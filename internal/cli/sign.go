package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

type signOptions struct {
	json    bool
	keys    []string
	network cmdutil.NetworkFlags
}

func newSign(con *cmdutil.Console) *cobra.Command {
	var o signOptions
	cmd := &cobra.Command{
		Use:   "sign BUNDLE --key KEY",
		Short: "Add a signature to a bundle, a disk or a site file",
		Long: "Add a signature. The bundle's digest and its other signatures stay as they are.\nIn a build's directory, the site files are signed too.\n\n" +
			cmdutil.ImageHelp + cmdutil.SiteHelp + cmdutil.DiskHelp + "\nAn export is never changed: sign the bundle, and export it again.",
		Example: "  bundler sign dist/edge --key next.key",
		Args:    cmdutil.Takes("BUNDLE"),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), con, args[0]) },
	}
	cmd.Flags().StringArrayVar(&o.keys, "key", nil, "sign with the private `KEY`: a file, env://NAME or a KMS URI; repeatable")
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	o.network.Register(cmd.Flags())
	return cmd
}

// signReport's JSON keys are a contract with scripts.
type signReport struct {
	Signatures []signatureReport `json:"signatures"`
}

type signatureReport struct {
	Digest store.Digest `json:"digest"`
	KeyID  string       `json:"keyID"`
	// Added is false if the key had already signed.
	Added bool `json:"added"`
	// File holds the signature of a disk or of a site.
	File string `json:"file,omitempty"`
	Site string `json:"site,omitempty"`
}

func (s signatureReport) String() string {
	text := string(s.Digest) + " was already signed by key " + s.KeyID
	if s.Added {
		text = "signed " + string(s.Digest) + " with key " + s.KeyID
	}
	if s.File != "" {
		text += ", in " + s.File
	}
	return text
}

// run reports the signatures that were made even if a later one fails.
func (o *signOptions) run(ctx context.Context, con *cmdutil.Console, arg string) error {
	if len(o.keys) == 0 {
		return failure.Input.Errorf("missing --key: name a private key; `bundler keygen` makes one")
	}
	signAll := o.signArtifact
	if artifact.IsDisk(arg) {
		signAll = o.signDisk
	}
	made, err := signAll(ctx, con, arg)
	if o.json {
		return errors.Join(err, cmdutil.PrintJSON(con, signReport{append([]signatureReport{}, made...)}))
	}
	for _, signature := range made {
		if err := con.Resultf("%s", signature); err != nil {
			return err
		}
	}
	return err
}

// signArtifact signs an artifact, site files, or a build's bundle with its site files.
func (o *signOptions) signArtifact(ctx context.Context, con *cmdutil.Console, arg string) (made []signatureReport, _ error) {
	a, paths, err := o.open(ctx, con, arg)
	if err != nil {
		return nil, err
	}
	sites, err := readSites(paths)
	if err != nil {
		return nil, err
	}
	signers, err := cmdutil.LoadSigners(ctx, con, o.keys)
	if err != nil {
		return nil, err
	}
	for _, signer := range signers {
		if a.Source == nil {
			break
		}
		added, err := oci.Sign(ctx, a.Source, a.Root, signer)
		if err != nil {
			return made, err
		}
		made = append(made, signatureReport{Digest: a.Root.Digest, KeyID: signer.PublicKey().ID(), Added: added})
	}
	for i, f := range sites {
		more, err := signSite(ctx, paths[i], f, signers)
		if err != nil {
			return made, err
		}
		made = append(made, more...)
	}
	return made, nil
}

// open returns the zero Artifact if arg stands for site files alone.
func (o *signOptions) open(ctx context.Context, con *cmdutil.Console, arg string) (a artifact.Artifact, sites []string, err error) {
	if sites, err = artifact.SiteFiles(arg); err != nil || len(sites) > 0 {
		return a, sites, err
	}
	// The signature must go to the registry that was named, and not to a mirror of it.
	o.network.RegistryMirrors = nil
	if a, err = artifact.Open(ctx, arg, o.network.Connector(con)); err != nil {
		return a, nil, err
	}
	pointToUpdate(con, a, arg, "sign")
	sites, err = a.BuiltSiteFiles(ctx, arg)
	return a, sites, err
}

func (o *signOptions) signDisk(ctx context.Context, con *cmdutil.Console, path string) (made []signatureReport, _ error) {
	if err := diskfile.CheckKind(path); err != nil {
		return nil, err
	}
	signers, err := cmdutil.LoadSigners(ctx, con, o.keys)
	if err != nil {
		return nil, err
	}
	var keys []*sign.PublicKey
	for _, signer := range signers {
		keys = append(keys, signer.PublicKey())
	}
	digests, err := diskfile.HashAgain(ctx, path, keys, diskfile.Progress(cmdutil.CheckProgress(con)))
	if err != nil {
		return nil, err
	}
	for _, signer := range signers {
		file, added, err := diskfile.AddSignature(ctx, path, digests, signer)
		if err != nil {
			return made, err
		}
		made = append(made, signatureReport{Digest: digests.Whole, KeyID: signer.PublicKey().ID(), Added: added, File: file})
	}
	return made, nil
}
