package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/bytesize"
	"github.com/bundler/bundler/internal/oci"
)

type verifyOptions struct {
	keys    publicKeyFlag
	network networkFlags
}

func newVerify(con *console) *cobra.Command {
	var o verifyOptions
	cmd := &cobra.Command{
		Use:   "verify BUNDLE --key PUB",
		Short: "Check a bundle's signature and every byte of it",
		Long: `Check that one of the keys signed the bundle, and that every byte is as signed.
Only the keys that you pass are trusted. A folder needs no network.

` + imageHelp,
		Example: "  bundler verify dist/edge --key release.pub",
		Args:    takes("BUNDLE"),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), con, args[0]) },
	}
	o.keys.register(cmd.Flags())
	o.network.register(cmd.Flags())
	o.network.registerOffline()
	return cmd
}

func (o *verifyOptions) run(ctx context.Context, con *console, arg string) error {
	keys, err := o.keys.load(ctx)
	if err != nil {
		return err
	}
	a, err := openArtifact(ctx, con, &o.network, arg)
	if err != nil {
		return err
	}
	verified, err := a.verify(ctx, keys, checkProgress(con))
	if err != nil {
		return err
	}
	summary, err := a.summarise(ctx)
	if err != nil {
		return err
	}
	return con.table([][]string{
		{"verified", summary.title},
		{"digest", string(a.root.Digest)},
		{"signed by", "key " + verified.Key.ID()},
		{"checked", bytesize.Size(verified.Bytes) + " in " + count(verified.Blobs, "blob")},
	})
}

// checkProgress speaks only on slow media, where silence would look like a hang.
func checkProgress(con *console) oci.Progress {
	last := time.Now()
	return func(done, total int64) {
		if time.Since(last) >= 5*time.Second {
			last = time.Now()
			con.Stepf("checked %s of %s", bytesize.Size(done), bytesize.Size(total))
		}
	}
}
