package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/ship/netboot"
)

type netbootOptions struct {
	// flash holds --key, --site and --join, which mean the same in both commands.
	flash                   flashOptions
	link, listen            string
	macs, notSecret         []string
	untilDone, allowNoLogin bool
}

func newNetboot(con *cmdutil.Console) *cobra.Command {
	var o netbootOptions
	cmd := &cobra.Command{
		Use:   "netboot ISO --interface NAME",
		Short: "Install machines over the network, by UEFI HTTP boot",
		Long: `Check the signature of ISO, and offer it to the machines that cluster.nodes or
--mac lists, on one interface. The site's own DHCP server gives them addresses.
Each machine downloads the ISO once, into its RAM. PXE, IPv6 and DHCP relays are
not supported. It needs root on Linux, and runs until SIGINT or SIGTERM.

The ISO travels in the clear, so it never holds a token, secrets, a password or a
recovery key. Give each node those afterwards over SSH, with bundler-node
first-boot and bundler-node recovery-key.`,
		Example: "  bundler netboot edge.iso --interface eno1 --key release.pub --site sites/berlin.site\n" +
			"  bundler netboot edge.iso --interface eno1 --key release.pub --mac 52:54:00:12:34:56=shop-7",
		Args: cmdutil.Takes("ISO"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.link == "" {
				return cmdutil.UsageError(cmd, "missing --interface, which names the interface on the machines' network")
			}
			return o.run(cmd.Context(), con, args[0])
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.link, "interface", "", "answer only on the interface `NAME`")
	o.flash.keys.Register(flags)
	o.flash.site.Register(flags, "install the nodes of the site in `FILE`, from the build's sites directory")
	flags.StringArrayVar(&o.macs, "mac", nil, "also answer this `MAC`; MAC=NODE names the machine too; repeatable")
	flags.BoolVar(&o.flash.join, "join", false, "let no machine start a cluster, even the bootstrap node")
	flags.StringVar(&o.listen, "listen", ":8067", "serve HTTP on `ADDRESS:PORT`; no address is the interface's first, and port 0 is any that is free")
	flags.BoolVar(&o.untilDone, "until-done", false, "stop once every machine has downloaded the ISO")
	flags.BoolVar(&o.allowNoLogin, "allow-no-login", false, "install even though none of os.users could give the nodes what they lack")
	flags.StringArrayVar(&o.notSecret, "not-secret", nil, "serve the waived finding `NAME`, which is no secret; repeatable")
	return cmdutil.AddJSON(cmd)
}

func (o *netbootOptions) run(ctx context.Context, con *cmdutil.Console, path string) error {
	web, err := o.webAddress()
	if err != nil {
		return err
	}
	r, err := o.openRack(ctx, con, path)
	if err != nil {
		return err
	}
	defer r.file.Close()
	server, err := netboot.New(netboot.Options{Image: r.image, Arch: r.contents.Arch, Machines: r.machines, UntilDone: o.untilDone, Now: time.Now, Log: con})
	if err != nil {
		return err
	}
	sockets, err := netboot.Listen(ctx, o.link, web)
	if err != nil {
		return err
	}
	result := r.describe(o.link, sockets.HTTP.Addr())
	r.announce(con, result)
	err = server.Run(ctx, sockets)
	result.Machines = server.Statuses()
	if err == nil && o.untilDone {
		// A script must not take an interrupted run for a finished one.
		err = ctx.Err()
	}
	return errors.Join(err, cmdutil.PrintResult(con, result, result.rows()))
}

func (o *netbootOptions) webAddress() (netip.AddrPort, error) {
	text := o.listen
	if strings.HasPrefix(text, ":") {
		text = fmt.Sprint(net.IPv4zero, text)
	}
	web, err := netip.ParseAddrPort(text)
	if err != nil || !web.Addr().Is4() {
		return web, failure.Input.Errorf("--listen: %.80q is not an IPv4 address with a port; want one such as 192.0.2.5:8067, or :8067", o.listen)
	}
	if web.Addr().IsUnspecified() {
		return netip.AddrPortFrom(netip.Addr{}, web.Port()), nil
	}
	return web, nil
}
