package shell

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/bytesize"
	"github.com/bundler/bundler/internal/oci"
)

type verifyOptions struct {
	keys    PublicKeyFlag
	network NetworkFlags
}

// NewVerify returns the verify command, which both programs have.
func NewVerify(con *Console) *cobra.Command {
	var o verifyOptions
	cmd := &cobra.Command{
		Use:   "verify BUNDLE --key PUB",
		Short: "Check the signature and every byte of a bundle or a disk",
		Long: `Check that one of the keys signed the bundle, and that every byte is as signed.
Only the keys that you pass are trusted. A folder needs no network.

` + ImageHelp + DiskHelp,
		Example: "  bundler verify dist/edge --key release.pub",
		Args:    Takes("BUNDLE"),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), con, args[0]) },
	}
	o.keys.Register(cmd.Flags())
	o.network.Register(cmd.Flags())
	o.network.RegisterOffline()
	return cmd
}

func (o *verifyOptions) run(ctx context.Context, con *Console, arg string) error {
	keys, err := o.keys.Load(ctx)
	if err != nil {
		return err
	}
	if IsFile(arg) {
		return verifyDisk(ctx, con, arg, keys)
	}
	a, err := OpenArtifact(ctx, con, &o.network, arg)
	if err != nil {
		return err
	}
	verified, err := a.verify(ctx, keys, CheckProgress(con))
	if err != nil {
		return err
	}
	summary, err := a.Summarise(ctx)
	if err != nil {
		return err
	}
	err = con.Table([][]string{
		{"verified", summary.Title},
		{"digest", string(a.Root.Digest)},
		{"signed by", "key " + verified.Key.ID()},
		{"checked", bytesize.Size(verified.Bytes) + " in " + Count(verified.Blobs, "blob")},
	})
	if err != nil {
		return err
	}
	return verifyDisksIn(ctx, con, arg, keys)
}

// CheckProgress speaks only on slow media, where silence would look like a hang.
func CheckProgress(con *Console) oci.Progress {
	last := time.Now()
	return func(done, total int64) {
		if time.Since(last) >= 5*time.Second {
			last = time.Now()
			con.Stepf("checked %s of %s", bytesize.Size(done), bytesize.Size(total))
		}
	}
}
