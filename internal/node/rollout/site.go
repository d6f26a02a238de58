package rollout

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/slot"
	"github.com/bundler/bundler/pkg/store"
)

// aim completes the Target for a node in this state, by choosing its site file.
func (n *Node) aim(s *status) error {
	file, err := n.siteFileFor(s)
	if err != nil {
		return err
	}
	n.Target.Site = file.Summary()
	switch {
	case n.Target.Digest == "" && file == nil && s.Site == "":
		return failure.Input.Errorf("this node has no site, so there is no site file to renew; give `bundler plans` the bundle or update too, and the file of this node's site alone")
	case n.Target.Digest == "" && file == nil:
		return failure.Input.Errorf("this node belongs to the site %s, and these Plans hold no file for it; write them with --site DIR/sites/%[1]s%s", s.Site, site.Extension)
	case n.Target.Digest == "":
		n.Target.Digest, n.Target.renewal = s.Digest, true
	case file != nil && n.Target.isSettledOn(s):
		n.Target = Target{Digest: s.Digest, Site: n.Target.Site, renewal: true}
	}
	return nil
}

// isSettledOn reports whether a disk has passed its trial on the target's root, so that only its site file can differ.
func (t Target) isSettledOn(s *status) bool {
	return t.hasRoot() && t.isRoot(&s.Disk.Running) && s.Disk.Pending == nil && s.Disk.State != slot.Trial
}

// siteFileFor returns the image's file for the node's site, or nil. A node that has no site yet gets one only with a
// bundle or an update, and only if there is no choice to make.
func (n *Node) siteFileFor(s *status) (*site.File, error) {
	entries, err := os.ReadDir(n.Sites)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if s.Site == "" && n.Target.Digest != "" && len(entries) > 1 {
		return nil, failure.Input.Errorf("this node has no site yet, and these Plans hold the files of %d; for its first site file, write Plans with --site and that file alone", len(entries))
	}
	for _, entry := range entries {
		if strings.TrimSuffix(entry.Name(), site.Extension) == s.Site || s.Site == "" && n.Target.Digest != "" {
			return site.Read(filepath.Join(n.Sites, entry.Name()))
		}
	}
	return nil, nil
}

// siteArgs gives Program the target's site file, if it has one.
func (n *Node) siteArgs() []string {
	if n.Target.Site == nil {
		return nil
	}
	return []string{"--site=" + path.Join(n.SitesSource, n.Target.Site.Name+site.Extension)}
}

func digestOfSite(s *site.Summary) store.Digest {
	if s == nil {
		return ""
	}
	return s.Digest
}

// checkKeepsSite follows the staging of a target that has no site file. It fails if the upgrade has inherited one from
// an earlier rollout of the same bundle, which may have been stopped because of that very file.
func (n *Node) checkKeepsSite(ctx context.Context) error {
	s, err := n.status(ctx)
	if err != nil {
		return err
	}
	staged := s.SiteDigest
	if n.Target.hasRoot() {
		if next := cmp.Or(s.Disk.Pending, s.Disk.Staged); next != nil {
			staged = digestOfSite(next.Site)
		}
	} else if next := cmp.Or(s.Staged, s.Interrupted); next != nil {
		staged = next.SiteDigest
	}
	if staged == s.SiteDigest {
		return nil
	}
	return failure.Input.Errorf("this node has staged %s with a file of site %s that it does not run, and that these Plans do not hold; "+
		"write them with --site and the site's latest file", n.Target, s.Site)
}
