package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/disk/flash"
	"github.com/bundler/bundler/internal/ship/netboot"
	"github.com/bundler/bundler/pkg/sign"
)

// rack is a verified ISO, and the machines that are to install it.
type rack struct {
	file *diskfile.Verified
	// image and contents have the site laid over them.
	image    *flash.Image
	contents diskfile.Contents
	site     *site.File
	machines []netboot.Machine
	lacks    []netboot.Lack
}

// openRack makes every check that does not need the network. The caller closes the rack's file.
func (o *netbootOptions) openRack(ctx context.Context, con *cmdutil.Console, path string) (r rack, err error) {
	added := make([]netboot.Machine, len(o.macs))
	for i, text := range o.macs {
		if added[i], err = netboot.ParseMachine(text); err != nil {
			return r, err
		}
	}
	keys, err := o.flash.trustedKeys(ctx, con)
	if err != nil {
		return r, err
	}
	g, err := o.flash.readGiven(con, keys)
	if err != nil {
		return r, err
	}
	r.site = g.site
	if r.file, err = verifyISO(ctx, con, path, keys); err != nil {
		return r, err
	}
	if err := o.unpack(&r); err != nil {
		return r, errors.Join(failure.Input.Mark(fmt.Errorf("%s cannot be served: %w", path, err)), r.file.Close())
	}
	if err := o.list(con, &r, added); err != nil {
		return r, errors.Join(err, r.file.Close())
	}
	return r, nil
}

func verifyISO(ctx context.Context, con *cmdutil.Console, path string, keys []*sign.PublicKey) (*diskfile.Verified, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, failure.Input.Errorf("%w; name the ISO from `bundler build --format iso`", err)
	}
	checking := con.Work("checking", "checked", path, info.Size())
	file, err := diskfile.Open(ctx, path, keys, checking.Update)
	checking.Done(err)
	if errors.Is(err, failure.Verification) {
		err = fmt.Errorf("%w\nnetboot takes the ISO that the build wrote, and no copy that flash has changed", err)
	}
	return file, err
}

func (o *netbootOptions) unpack(r *rack) (err error) {
	if r.image, r.contents, err = artifact.UnpackDisk(r.file); err != nil {
		return err
	}
	if err := netboot.CheckImage(r.image, r.contents); err != nil {
		return err
	}
	if r.site == nil && r.contents.NeedsSite() {
		return fmt.Errorf("the profile %s has sites; pass --site with the file of the machines' site", r.contents.Name)
	}
	if r.contents, err = o.flash.atSite(r.contents, given{site: r.site}); err != nil {
		return err
	}
	if err := netboot.CheckWaivers(r.contents, r.site, o.notSecret); err != nil || r.site == nil {
		return err
	}
	supplies, err := diskfile.NewSupplies(r.site, nil)
	if err != nil {
		return err
	}
	return r.image.Supply(supplies, false)
}

func (o *netbootOptions) list(con *cmdutil.Console, r *rack, added []netboot.Machine) (err error) {
	if r.machines, err = netboot.List(r.contents, added); err != nil {
		return err
	}
	listed := map[string]bool{}
	for i, m := range r.machines {
		if err := o.flash.checkNode(r.contents, m.Node); err != nil {
			return fmt.Errorf("%s: %w", m, err)
		}
		r.machines[i].Join, listed[m.Node.Name] = o.flash.join, true
	}
	var left []string
	for _, node := range r.contents.Nodes {
		if !listed[node.Name] {
			left = append(left, node.Name)
		}
	}
	if left != nil {
		con.Warnf("cluster.nodes has no mac for %.400s; to install such a node, pass --mac MAC=NODE", words.List(left))
	}
	r.lacks = netboot.Lacks(r.contents, r.machines)
	if len(r.lacks) > 0 && !r.contents.Netboot.Admin && !o.allowNoLogin {
		return failure.Input.Errorf("the nodes would lack what netboot never sends (%s), and none of os.users could log in to give it to them; "+
			"add a user with sshKeys and sudo and build again, use flash, or pass --allow-no-login if the base has its own way in", words.List(r.lacks))
	}
	return nil
}
