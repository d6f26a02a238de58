package cli

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/cli/nodecli"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/password"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/sign"
)

// given is what flash puts on one copy of a disk, other than the node's name and role.
type given struct {
	token    string
	password password.Hash
	site     *site.File
	secrets  secretspec.Supplied
	recovery *bootspec.Recovery
	// files are those that it was read from, which must not be the target.
	files []string
}

// readGiven reads --token-file, --password-file, --site and --secrets, and verifies the site file.
func (o *flashOptions) readGiven(con *cmdutil.Console, keys []*sign.PublicKey) (g given, err error) {
	if o.tokenFile != "" {
		token, err := nodecli.ReadToken(o.tokenFile, con.Stdin)
		if err != nil {
			return g, err
		}
		g.token = string(token)
	}
	if g.recovery, err = o.readRecovery(con); err != nil {
		return g, err
	}
	if o.passwordFile != "" {
		if g.password, err = nodecli.ReadPassword(o.passwordFile, o.tokenFile, con.Stdin); err != nil {
			return g, err
		}
	}
	if g.site, err = o.site.Load(); err != nil {
		return g, err
	}
	if g.site != nil {
		if _, err := g.site.Verify(keys); err != nil {
			return g, fmt.Errorf("%s: %w", o.site.Path(), err)
		}
	}
	g.secrets, err = o.secrets.Load()
	g.files = []string{o.tokenFile, o.passwordFile, o.recoveryFile, o.site.Path()}
	for name := range g.secrets {
		g.files = append(g.files, filepath.Join(o.secretsDir, name))
	}
	return g, err
}

const spareRemedy = "or pass --spare for a disk that is given them at the site, with `bundler-node first-boot`"

// atSite returns the disk's contents with the nodes that it has at the given site.
func (o *flashOptions) atSite(contents diskfile.Contents, g given) (diskfile.Contents, error) {
	switch {
	case g.site != nil && !contents.NeedsSite():
		return contents, failure.Input.Errorf("this disk of %s was built without sites, so it cannot take the site %s; leave out --site, or use a disk whose profile lists the site", contents.Name, g.site.Name)
	case !contents.NeedsSite():
		return contents, nil
	case g.site == nil && !o.spare:
		return contents, failure.Input.Errorf("the profile %s has sites, so this disk needs a site file; pass --site and any --secrets, %s", contents.Name, spareRemedy)
	case g.site == nil && (o.node != "" || o.join):
		return contents, failure.Input.Errorf("--node and --join are checked against a site's nodes; pass --site too, or give them to `bundler-node first-boot` with the site file")
	case g.site == nil:
		return contents, nil
	}
	// A signature by cosign may name no key.
	trusted := func(id string) bool { return id == "" || slices.Contains(contents.Keys, id) }
	if !slices.ContainsFunc(g.site.ClaimedKeyIDs(), trusted) {
		return contents, failure.Verification.Errorf("the disk's first boot would refuse the file of site %s, since it trusts only key %s; add that signature with `bundler sign`", g.site.Name, words.Either(contents.Keys))
	}
	return contents.AtSite(g.site)
}

// roleOf returns the role that this copy gets, or "" if first boot chooses it. node is the one that --node names, or
// else the unlisted one.
func (o *flashOptions) roleOf(contents diskfile.Contents, node diskfile.Node, g given) rke2.Role {
	if o.node == "" && (len(contents.Nodes) > 0 || contents.NeedsSite() && g.site == nil) {
		return rke2.Role(o.role)
	}
	return cmp.Or(rke2.Role(o.role), node.Role)
}

// secretsFor checks the given secrets, and returns those that a node of this role needs.
func (o *flashOptions) secretsFor(contents diskfile.Contents, role rke2.Role, all secretspec.Supplied) (secretspec.Supplied, error) {
	var declared []secretspec.Secret
	if contents.Bundle != nil {
		declared = contents.Bundle.Secrets
	}
	if declared == nil && len(all) > 0 {
		return nil, failure.Input.Errorf("this disk of %s declares no secrets, so it cannot take %.400s; leave out --secrets", contents.Name, words.List(slices.Sorted(maps.Keys(all))))
	}
	var later []string
	for _, secret := range declared {
		if o.spare {
			later = append(later, secret.Name)
		}
	}
	err := all.Check(declared, role, later)
	if err != nil && all == nil {
		err = fmt.Errorf("%w, %s", err, spareRemedy)
	}
	return all.For(declared, role).Hashed(declared, ""), err
}
