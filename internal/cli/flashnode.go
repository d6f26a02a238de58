package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/cli/nodecli"
	"github.com/bundler/bundler/internal/disk/flash"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// personalise puts the node's name, role and token on this copy of the image, and describes the node for the summary.
func (o *flashOptions) personalise(con *cmdutil.Console, image *flash.Image, contents diskfile.Contents, token string) (string, error) {
	personal, who := bootspec.Personal{Token: token, Role: rke2.Role(o.role), Join: o.join}, "chosen at first boot"
	node := contents.Unlisted
	if o.node != "" {
		var err error
		if node, err = contents.Find(o.node); err != nil {
			return "", fmt.Errorf("--node: %w", err)
		}
		personal.Node, who = node.Name, fmt.Sprintf("%s (%s)", node.Name, cmp.Or(o.role, string(node.Role)))
	}
	if err := o.checkNode(contents, node); err != nil {
		return "", err
	}
	if i := slices.IndexFunc(contents.Nodes, func(n diskfile.Node) bool { return !n.HasMAC }); i >= 0 && o.node == "" && o.role == "" {
		con.Warnf("this copy cannot become %s, or any node that has no mac in the profile: pass --node", contents.Nodes[i].Name)
	}
	if o.join {
		who += ", which never starts a cluster"
	}
	if token != "" {
		who += ", with a token"
	} else if joiner := o.joiner(contents, node); joiner != "" {
		con.Warnf("%s must join a cluster, and this copy has no token; RKE2 will not start without one. Pass --token-file", joiner)
	}
	if personal == (bootspec.Personal{}) {
		return who, nil
	}
	return who, image.Personalise(personal)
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
