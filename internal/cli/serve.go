package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/ship/serve"
	"github.com/bundler/bundler/pkg/sign"
)

type serveOptions struct {
	listen, scratchDir string
	access             accessFlags
	keys               cmdutil.PublicKeyFlag
	stall, grace       time.Duration
}

func newServe(con *cmdutil.Console) *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve BUNDLE...",
		Short: "Offer bundles and their images, charts and packages over HTTP",
		Long: `Offer bundles read-only, from where they lie, to a site that has no registry:
each bundle with its signatures, its container images, its charts and its RPM
repository. Once it listens, it prints how to use each. It runs until SIGINT or
SIGTERM. Where bundles disagree on a tag, the last one has it.

BUNDLE is a directory or an exported file on this machine.`,
		Example: `  bundler serve dist/edge --key release.pub
  bundler serve old new --listen :5000 --tls-cert site.crt --tls-key site.key --username site --password-file password`,
		Args: func(cmd *cobra.Command, args []string) error {
			return cmdutil.Takes(slices.Repeat([]string{"BUNDLE"}, max(len(args), 1))...)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), con, args) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.listen, "listen", "127.0.0.1:5000", "listen on `HOST:PORT`; no host is every address, and port 0 is any that is free")
	o.keys.Register(flags)
	o.access.register(flags)
	flags.StringVar(&o.scratchDir, "scratch-dir", "", "unpack RKE2's images in `DIR`, once one is asked for; default: $TMPDIR, or /var/tmp")
	flags.DurationVar(&o.stall, "stall-timeout", time.Minute, "drop a client that makes no progress for this `TIME`")
	flags.DurationVar(&o.grace, "shutdown-timeout", 30*time.Second, "when told to stop, give running requests this `TIME`")
	return cmdutil.AddJSON(cmd)
}

func (o *serveOptions) run(ctx context.Context, con *cmdutil.Console, args []string) (err error) {
	if o.stall <= 0 || o.grace < 0 {
		return failure.Input.Errorf("--stall-timeout must be above zero, and --shutdown-timeout cannot be below it; give a time such as 30s")
	}
	if o.scratchDir != "" && !userfile.IsDir(o.scratchDir) {
		return failure.Input.Errorf("--scratch-dir: %s is not a directory; create it", o.scratchDir)
	}
	address, err := net.ResolveTCPAddr("tcp", o.listen)
	if err != nil || o.listen == "" {
		return failure.Input.Errorf("--listen: %q is not an address; want HOST:PORT, such as 127.0.0.1:5000 or :5000", o.listen)
	}
	server := serve.Server{Stall: o.stall, Grace: o.grace, Log: con}
	if server.Certificate, err = o.access.certificate(); err != nil {
		return err
	}
	if server.Login, err = o.access.login(con.Stdin); err != nil {
		return err
	}
	bundles, err := o.open(ctx, con, args)
	if err != nil {
		return err
	}
	site, err := serve.New(ctx, bundles, cmp.Or(o.scratchDir, scratch.DefaultDir()), con)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, site.Close()) }()

	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return failure.Network.Errorf("%w; choose another address with --listen", err)
	}
	defer listener.Close()
	bound := listener.Addr().(*net.TCPAddr)
	warnOfExposure(con, server, bound)
	report := describeServer(site, server, bound)
	if err := cmdutil.PrintResult(con, report, report.usage(bound.IP.IsLoopback())); err != nil {
		return err
	}
	if err := con.Flush(); err != nil {
		return err
	}
	return server.Run(ctx, listener, site)
}

func (o *serveOptions) open(ctx context.Context, con *cmdutil.Console, args []string) (bundles []*bundle.Bundle, err error) {
	var keys []*sign.PublicKey
	if len(o.keys) > 0 {
		if keys, err = o.keys.Load(ctx); err != nil {
			return nil, err
		}
	}
	for _, arg := range args {
		if artifact.IsRemote(arg) {
			return nil, failure.Input.Errorf("%s is no directory or file, and serve reads no registry; `bundler pull` the bundle first", arg)
		}
		a, err := artifact.Open(ctx, arg, nil)
		if err != nil {
			return nil, err
		}
		b, err := a.Bundle()
		if err != nil {
			return nil, err
		}
		if err := export.RefusePatch(a.Source); err != nil {
			return nil, err
		}
		if base := a.Base(); base != nil {
			return nil, failure.Input.Errorf("%s is a delta, and needs %s as its base; `bundler import` it into that bundle's directory, and serve the directory", arg, base)
		}
		if keys != nil {
			verified, err := b.Verify(ctx, keys, cmdutil.CheckProgress(con))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", arg, err)
			}
			con.Stepf("verified %s, signed by key %s", arg, verified.Key.ID())
		}
		bundles = append(bundles, b)
	}
	if keys == nil {
		con.Stepf("not checking who signed; pass --key to do so, since containerd and helm will not")
	}
	return bundles, nil
}
