package cmdutil

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/pkg/store"
)

type verifyOptions struct {
	json    bool
	site    SiteFlag
	keys    PublicKeyFlag
	bases   BaseFlag
	network NetworkFlags
}

// NewVerify returns the verify command, which both programs have.
func NewVerify(con *Console) *cobra.Command {
	var o verifyOptions
	cmd := &cobra.Command{
		Use:   "verify BUNDLE --key PUB",
		Short: "Check the signature and every byte of a bundle, a disk or a site file",
		Long: `Check that one of the keys signed the bundle, and that every byte is as signed.
Only the keys that you pass are trusted. A directory or a file needs no network.
One part of a split export is checked alone, for damage only, and takes no key.
With --site, also check that site file, and that a node would take it with the
bundle, the update or the disk.
In a build's directory, the site files, the update and the disks are checked too.

` + ImageHelp + SiteHelp + DiskHelp,
		Example: "  bundler verify dist/edge --key release.pub\n  bundler verify edge.tar --site berlin.site --key release.pub",
		Args:    Takes("BUNDLE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !export.IsPart(args[0]) || !userfile.IsFile(args[0]) {
				return o.run(cmd.Context(), con, args[0])
			}
			// A script that passes --key would take success to mean that the key signed this file.
			if cmd.Flags().Changed("key") || cmd.Flags().Changed("site") {
				return failure.Input.Errorf("%s is one part of an export, and the signature covers only the whole; verify that, or leave out --key to check this part for damage", args[0])
			}
			return o.verifyPart(cmd.Context(), con, args[0])
		},
	}
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	o.site.Register(cmd.Flags(), "also check the site `FILE`, and that it suits the bundle")
	o.keys.Register(cmd.Flags())
	o.bases.Register(cmd.Flags())
	o.network.Register(cmd.Flags())
	o.network.RegisterOffline()
	return cmd
}

func (o *verifyOptions) run(ctx context.Context, con *Console, arg string) error {
	keys, err := o.keys.Load(ctx)
	if err != nil {
		return err
	}
	verifier := artifact.Verifier{Keys: keys, Bases: o.bases, Site: o.site.Path(), Connect: o.network.Connector(con), Progress: CheckProgress(con)}
	report := verifyReport{Verified: []verifiedReport{}}
	err = verifier.Verify(ctx, arg, func(one artifact.Verified) error {
		report.Verified = append(report.Verified, reportOf(one))
		if o.json {
			return nil
		}
		// A build may have a thousand sites, so each of those that was not asked for by name gets one line.
		if one.Site != nil && one.Path != arg && one.Path != o.site.Path() {
			return con.Table([][]string{{"verified ", fmt.Sprintf("%s: %s, signed by key %s", one.Path, one.Site, one.Key.ID())}})
		}
		return con.Table(verifiedRows(one))
	})
	if o.json {
		err = errors.Join(err, PrintJSON(con, report))
	}
	return err
}

// verifyReport lists what has passed. Its JSON keys are a contract with scripts.
type verifyReport struct {
	Verified []verifiedReport `json:"verified"`
}

type verifiedReport struct {
	Kind   string       `json:"kind"`
	Path   string       `json:"path,omitempty"`
	Digest store.Digest `json:"digest"`
	// KeyID is "" for a part of an export, which has no signature of its own.
	KeyID   string        `json:"keyID,omitempty"`
	Bytes   int64         `json:"bytes,omitempty"`
	Omitted int64         `json:"omitted,omitempty"`
	Base    *export.Base  `json:"base,omitempty"`
	Site    *site.Summary `json:"site,omitempty"`
	Suits   bool          `json:"suits,omitempty"`
}

var kindNames = map[artifact.Kind]string{
	artifact.KindBundle: "bundle", artifact.KindImage: "image", artifact.KindUpdate: "update", artifact.KindRollout: "rollout",
}

func reportOf(v artifact.Verified) verifiedReport {
	r := verifiedReport{
		Kind: kindNames[v.Kind], Path: v.Path, Digest: v.Digest, KeyID: v.Key.ID(), Bytes: v.Bytes, Omitted: v.Omitted, Base: v.Base, Site: v.Site, Suits: v.Suits,
	}
	if v.Disk {
		r.Kind = "disk"
	} else if v.Site != nil {
		r.Kind = "site"
	}
	return r
}

func verifiedRows(v artifact.Verified) [][]string {
	checked := bytesize.Size(v.Bytes)
	switch {
	case v.Suits:
		checked = "every byte, and that it suits the bundle"
	case v.Site != nil:
		checked = "every byte; `verify BUNDLE --site FILE` also checks that it suits a bundle"
	case !v.Disk:
		checked += " in " + words.Count(v.Blobs, "blob")
	}
	rows := [][]string{{"verified", v.Title}, {"digest", string(v.Digest)}, {"signed by", "key " + v.Key.ID()}, {"checked", checked}}
	switch {
	case v.Omitted > 0 && v.Base.Patch:
		rows = append(rows, []string{"not checked", bytesize.Size(v.Omitted) + " that this patch takes or makes from " + v.Base.String() + "; --base follows its recipes, and checks them"})
	case v.Omitted > 0:
		rows = append(rows, []string{"not checked", bytesize.Size(v.Omitted) + " that this delta leaves to " + v.Base.String() + "; --base checks them"})
	}
	return rows
}

func (o *verifyOptions) verifyPart(ctx context.Context, con *Console, path string) error {
	blob, err := export.CheckPart(ctx, path, CheckProgress(con))
	if err != nil {
		return err
	}
	if o.json {
		return PrintJSON(con, verifyReport{[]verifiedReport{{Kind: "part", Path: path, Digest: blob.Digest, Bytes: blob.Size}}})
	}
	return con.Table([][]string{
		{"undamaged", path},
		{"checked", bytesize.Size(blob.Size)},
		{"signature", "unchecked; it covers the whole export, so verify that when every part is here"},
	})
}

// CheckProgress is SlowProgress for hashing.
func CheckProgress(con *Console) oci.Progress { return SlowProgress(con, "checked") }

// SlowProgress prints a line every five seconds, so that a quick job is silent and a slow one does not seem to hang.
func SlowProgress(con *Console, verb string) oci.Progress {
	last := time.Now()
	return func(done, total int64) {
		if time.Since(last) >= 5*time.Second {
			last = time.Now()
			con.Stepf("%s %s of %s", verb, bytesize.Size(done), bytesize.Size(total))
		}
	}
}
