package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/cli/nodecli"
	"github.com/bundler/bundler/internal/disk/flash"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// personalise checks what this copy of the image is given, puts that on it, and describes the node.
func (o *flashOptions) personalise(con *cmdutil.Console, image *flash.Image, contents diskfile.Contents, g given) (f flashed, err error) {
	if contents, err = o.atSite(contents, g); err != nil {
		return f, err
	}
	node := contents.Unlisted
	if o.node != "" {
		if node, err = contents.Find(o.node); err != nil {
			return f, fmt.Errorf("--node: %w", err)
		}
	}
	if err := o.checkNode(contents, node); err != nil {
		return f, err
	}
	if err := o.checkRecovery(con, contents, g.recovery); err != nil {
		return f, err
	}
	role := o.roleOf(contents, node, g)
	secrets, err := o.secretsFor(contents, role, g.secrets)
	if err != nil {
		return f, err
	}
	if g.password, err = o.passwordFor(contents, g.password, secrets); err != nil {
		return f, err
	}
	if err := o.checkWayIn(contents, node, g); err != nil {
		return f, err
	}
	f = flashed{Node: node.Name, Role: role, Join: o.join, Token: g.token != "", Site: g.site.Summary(), Secrets: slices.Sorted(maps.Keys(secrets)), Spare: o.spare}
	f.Encrypted, f.RecoveryKey = contents.Encrypted, g.recovery != nil
	f.Password = g.password != ""
	o.warnAboutNode(con, contents, node, g)
	if g.site != nil || len(secrets) > 0 {
		supplies, err := diskfile.NewSupplies(g.site, secrets)
		if err == nil {
			err = image.Supply(supplies, len(secrets) > 0)
		}
		if err != nil {
			return f, err
		}
	}
	personal := bootspec.Personal{Node: node.Name, Token: g.token, Password: string(g.password), Role: rke2.Role(o.role), Join: o.join, Recovery: g.recovery}
	if personal == (bootspec.Personal{}) {
		return f, nil
	}
	return f, image.Personalise(personal)
}

func (o *flashOptions) warnAboutNode(con *cmdutil.Console, contents diskfile.Contents, node diskfile.Node, g given) {
	if i := slices.IndexFunc(contents.Nodes, func(n diskfile.Node) bool { return !n.HasMAC }); i >= 0 && o.node == "" && o.role == "" {
		con.Warnf("this copy cannot become %s, or any node that has no mac in the profile: pass --node", contents.Nodes[i].Name)
	}
	if joiner := o.joiner(contents, node); joiner != "" && g.token == "" {
		con.Warnf("%s must join a cluster, and this copy has no token; RKE2 will not start without one. Pass --token-file", joiner)
	}
}

// checkNode refuses flags that the disk's first boot would refuse or ignore.
func (o *flashOptions) checkNode(contents diskfile.Contents, node diskfile.Node) error {
	role, err := nodecli.ParseRole(o.role)
	if err != nil {
		return err
	}
	switch {
	case !contents.TakesRole && (o.join || role != ""):
		return failure.Input.Errorf("this disk is from a bundler that knew neither --join nor --role, and would ignore them; build it again")
	case o.join && !node.CanJoin:
		return failure.Input.Errorf("--join needs another server, and this disk knows of none; set cluster.server, or list the servers in cluster.nodes")
	case len(contents.Nodes) > 0 && o.node != "" && role != "" && role != node.Role:
		return failure.Input.Errorf("cluster.nodes gives %s the role %s, not %s; leave out --role", node.Name, node.Role, role)
	}
	return nil
}

// joiner describes the machine if it will join a cluster, and so needs a token. Otherwise it returns "".
func (o *flashOptions) joiner(contents diskfile.Contents, node diskfile.Node) string {
	if !node.Joins && !o.join {
		return ""
	}
	if i := slices.IndexFunc(contents.Nodes, func(n diskfile.Node) bool { return !n.Joins && n.HasMAC }); i >= 0 && o.node == "" && !o.join {
		return "this machine, unless its MAC makes it " + contents.Nodes[i].Name + ","
	}
	return cmp.Or(node.Name, "this machine")
}
