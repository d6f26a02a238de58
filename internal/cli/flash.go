package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/cli/nodecli"
	"github.com/bundler/bundler/pkg/sign"
)

type flashOptions struct {
	keys                  cmdutil.PublicKeyFlag
	site                  cmdutil.SiteFlag
	secrets               cmdutil.SecretsFlag
	yes, join             bool
	spare, json           bool
	node, role, tokenFile string
	passwordFile          string
	secretsDir            string
	recoveryFile          string
}

func newFlash(con *cmdutil.Console) *cobra.Command {
	var o flashOptions
	cmd := &cobra.Command{
		Use:   "flash IMAGE TARGET",
		Short: "Write a disk image to a disk or a file",
		Long: `Check the signature of IMAGE, raw, qcow2 or iso, then write it to TARGET and read
it back. TARGET is a whole disk or a raw file, and all that it holds is lost.
With no --key, the public half of your default signing key is trusted.

If the profile has sites or secrets, the copy needs --site and --secrets, which its
first boot takes from the EFI system partition.`,
		Example: "  bundler flash edge.raw /dev/disk/by-id/usb-... --key release.pub --node a1 --token-file token\n" +
			"  bundler flash edge.iso s1.iso --key release.pub --site sites/berlin.site --secrets secrets --node s1",
		Args: cmdutil.Takes("IMAGE", "TARGET"),
		RunE: func(cmd *cobra.Command, args []string) error {
			// An empty value is most likely a script's unset variable, and ignoring it would give the wrong disk.
			for _, name := range []string{"node", "role", "token-file", "password-file", "recovery-key-file"} {
				if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
					return failure.Input.Errorf("--%s is empty; give it a value, or leave it out", name)
				}
			}
			o.secretsDir = cmd.Flag("secrets").Value.String()
			return o.run(cmd.Context(), con, args[0], args[1])
		},
	}
	o.keys.Register(cmd.Flags())
	cmd.Flags().BoolVar(&o.yes, "yes", false, "erase TARGET without asking")
	cmd.Flags().StringVar(&o.node, "node", "", "make this copy the node `NAME` of cluster.nodes")
	cmd.Flags().StringVar(&o.role, "role", "", nodecli.RoleHelp)
	cmd.Flags().BoolVar(&o.join, "join", false, "never start a cluster from this copy, even as the bootstrap node")
	cmd.Flags().StringVar(&o.tokenFile, "token-file", "", "put the join token in `FILE` on this copy; - is standard input")
	cmd.Flags().StringVar(&o.recoveryFile, "recovery-key-file", "", "for an encrypted disk, let the key in `FILE` open this copy if its TPM does not")
	cmd.Flags().StringVar(&o.passwordFile, "password-file", "", nodecli.PasswordHelp)
	o.site.Register(cmd.Flags(), "make this copy a node of the site in `FILE`, from the build's sites directory")
	o.secrets.Register(cmd.Flags())
	cmd.Flags().BoolVar(&o.spare, "spare", false, "allow a copy that lacks its password, site file or secrets; RKE2 starts only once first-boot is given the last two")
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	return cmd
}

func (o *flashOptions) run(ctx context.Context, con *cmdutil.Console, imagePath, targetPath string) error {
	info, err := os.Stat(imagePath)
	if err != nil {
		return failure.Input.Errorf("%w; name a disk from `bundler build --format raw`", err)
	}
	if !info.Mode().IsRegular() {
		return failure.Input.Errorf("%s is not a file; name first the image from `bundler build --format raw`, which is DIR/<name>-<arch>.raw, and then the target", imagePath)
	}
	keys, err := o.trustedKeys(ctx, con)
	if err != nil {
		return err
	}
	given, err := o.readGiven(con, keys)
	if err != nil {
		return err
	}
	// The target is opened first, since that is quick, while verifying the image takes a while.
	target, err := o.openTarget(con, imagePath, targetPath, given.files)
	if err != nil {
		return err
	}
	defer target.Close()

	checking := con.Work("checking", "checked", imagePath, info.Size())
	verified, err := diskfile.Open(ctx, imagePath, keys, checking.Update)
	checking.Done(err)
	if err != nil {
		return err
	}
	defer verified.Close()
	image, contents, err := artifact.UnpackDisk(verified)
	if err != nil {
		return failure.Input.Mark(fmt.Errorf("%s cannot be flashed: %w", imagePath, err))
	}
	if err := target.Check(image); err != nil {
		return err
	}
	result, err := o.personalise(con, image, contents, given)
	if err != nil {
		return err
	}
	result.Name, result.Arch, result.Bundle, result.Installer = contents.Name, contents.Arch, contents.Digest, image.Table == nil
	result.Target, result.Key = targetPath, verified.Key.ID()

	con.Stepf("image   %s, %s\ntarget  %s", result.title(), bytesize.Size(image.Size), describeTarget(target))
	if err := o.confirm(ctx, con, target); err != nil {
		return err
	}
	if result.Bytes, err = writeDisk(ctx, con, target, image); err != nil {
		return err
	}
	if o.json {
		return cmdutil.PrintJSON(con, result)
	}
	return con.Table(result.rows())
}

func (o *flashOptions) trustedKeys(ctx context.Context, con *cmdutil.Console) ([]*sign.PublicKey, error) {
	if len(o.keys) > 0 {
		return o.keys.Load(ctx)
	}
	pair, err := defaultKeyPair()
	if err != nil || !userfile.Exists(pair.public) {
		return nil, failure.Input.Errorf("missing --key, and this user has no default signing key: name the publisher's public key, which must reach you apart from the image")
	}
	con.Stepf("trusting your default key, %s", pair.public)
	return cmdutil.PublicKeyFlag{pair.public}.Load(ctx)
}
