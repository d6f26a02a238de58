package nodecli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/spec/rke2"
)

type applyOptions struct {
	switchFlags
	keys                  cmdutil.PublicKeyFlag
	bases                 cmdutil.BaseFlag
	site                  cmdutil.SiteFlag
	secrets               cmdutil.SecretsFlag
	node, role, tokenFile string
	arch                  cmdutil.ArchFlag
	stage, allowOlder     bool
	network               cmdutil.NetworkFlags
}

func newApply(con *cmdutil.Console) *cobra.Command {
	var o applyOptions
	cmd := &cobra.Command{
		Use:   "apply [BUNDLE] --key PUB",
		Short: "Install or upgrade this node from a bundle",
		Long: `Verify the bundle, check the host, stage the content, then switch to it as a new
generation. If it is interrupted, run it again. Applying the same bundle twice
changes nothing. A delta or a patch takes what it omits from the node's generations.

A bundle whose profile has sites needs --site once; the node keeps its site file.
Without BUNDLE, --site renews that file alone, as a generation that rollback undoes,
and --secrets replaces secrets, for which no key is needed. A disk takes no BUNDLE,
and verifies a site file with its root's keys unless --key is given.

` + cmdutil.BundleHelp,
		Example: "  bundler-node apply /media/usb/edge.tar --key release.pub --node s1 --token-file token\n  bundler-node apply edge --key release.pub --stage\n" +
			"  bundler-node apply --site berlin.site --key release.pub",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && (cmd.Flags().Changed("site") || cmd.Flags().Changed("secrets")) {
				return nil
			}
			return cmdutil.Takes("BUNDLE")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), con, cmd, args) },
	}
	flags := cmd.Flags()
	o.keys.Register(flags)
	o.bases.Register(flags)
	o.site.Register(flags, "the node's site `FILE`, from the build's sites directory; default: the one that the node has")
	o.secrets.Register(flags)
	flags.StringVar(&o.node, "node", "", "this machine's `NAME` in cluster.nodes; default: matched by MAC address or hostname")
	flags.StringVar(&o.role, "role", "", RoleHelp)
	flags.StringVar(&o.tokenFile, "token-file", "", "read the cluster's join token from `FILE`, or - for standard input")
	flags.BoolVar(&o.stage, "stage", false, "only stage the content and images; the activate command makes the switch")
	flags.BoolVar(&o.allowOlder, "allow-older", false, "accept an older RKE2, chart or site file, or a bundle that this node has already replaced")
	o.register(flags)
	o.registerPeers(flags)
	o.registerReconfigure(cmd)
	o.registerStart(cmd)
	o.registerWayBack(cmd)
	flags.Var(&o.arch, "arch", "with --root, the `ARCH` of the target machine; default: this machine's")
	o.network.Register(flags)
	o.network.RegisterOffline()
	return cmd
}

func (o *applyOptions) run(ctx context.Context, con *cmdutil.Console, cmd *cobra.Command, args []string) error {
	if len(args) == 1 && isSiteFile(args[0]) {
		if o.site.Path() != "" {
			return cmdutil.UsageError(cmd, "a site file is given in place of BUNDLE, and one with --site; give one of them")
		}
		if err := cmd.Flags().Set("site", args[0]); err != nil {
			return err
		}
		args = nil
	}
	options, err := o.nodeOptions(con, cmd)
	if err != nil {
		return err
	}
	if len(args) == 0 && generation.OnDisk(options.Host) {
		return o.renewDisk(con, cmd, options)
	}
	if len(args) > 0 || options.Site != nil {
		if options.Keys, err = o.keys.Load(ctx); err != nil {
			return err
		}
	}
	if len(args) == 0 {
		return o.renew(ctx, con, cmd, options)
	}
	a, err := artifact.Open(ctx, args[0], o.network.Connector(con))
	if err != nil {
		return err
	}
	bases, err := a.JoinBases(ctx, o.bases, o.network.Connector(con))
	if err != nil {
		return err
	}
	options.Bases = artifact.Bundles(bases)
	b, err := a.Bundle()
	if err != nil {
		return err
	}
	plan, err := generation.Apply(ctx, b, options)
	if err != nil {
		return err
	}
	return o.report(con, cmd, plan, options)
}

// renew applies a site file or secrets to the bundle that the node has.
func (o *applyOptions) renew(ctx context.Context, con *cmdutil.Console, cmd *cobra.Command, options generation.Options) error {
	plan, err := generation.Renew(ctx, options)
	if err != nil {
		return err
	}
	return o.report(con, cmd, plan, options)
}

// isSiteFile tells a site file from a bundle. A bundle, or a registry's tag, may end in .site too.
func isSiteFile(arg string) bool {
	if _, err := os.Stat(arg); err != nil {
		return site.HasExtension(arg) && !strings.Contains(filepath.Base(arg), ":")
	}
	return site.Is(arg)
}

func (o *applyOptions) nodeOptions(con *cmdutil.Console, cmd *cobra.Command) (generation.Options, error) {
	options, err := o.options(con)
	if err != nil {
		return options, err
	}
	options.Node, options.StageOnly, options.AllowOlder = o.node, o.stage, o.allowOlder
	options.Arch = cmp.Or(rke2.Arch(o.arch), rke2.Arch(runtime.GOARCH))
	if options.Role, err = ParseRole(o.role); err != nil {
		return options, err
	}
	if cmd.Flags().Changed("token-file") {
		if options.Token, err = ReadToken(o.tokenFile, con.Stdin); err != nil {
			return options, err
		}
	}
	if options.Site, err = o.site.Load(); err != nil {
		return options, err
	}
	options.Secrets, err = o.secrets.Load()
	return options, err
}

const maxToken = 4 << 10

// ReadToken reads the value of --token-file. Its errors do not quote the path, which may be the token by mistake.
func ReadToken(path string, stdin io.Reader) ([]byte, error) {
	source, err := userfile.OpenSecret(path, stdin)
	if err != nil {
		return nil, failure.Input.Errorf("--token-file cannot be opened (%w); it takes the name of a file that holds the token", err)
	}
	defer source.Close()
	data, err := textfile.Read(source, maxToken)
	if err != nil && !errors.Is(err, bytesize.ErrTooLarge) {
		return nil, failure.Input.Errorf("--token-file: %w", err)
	}
	token := bytes.TrimSpace(data)
	if err != nil || len(token) == 0 || bytes.ContainsAny(token, "\r\n\x00") {
		return nil, failure.Input.Errorf("--token-file must hold the token alone, on one line of up to %d bytes", maxToken)
	}
	return token, nil
}
