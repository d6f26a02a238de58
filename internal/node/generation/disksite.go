package generation

import (
	"context"
	"fmt"
	"maps"
	"path"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// ChooseSite returns the site file that a root's bundle gets under the rules of Apply: o.Site, which the caller has
// verified, or else the active generation's. It is nil if there is none.
func ChooseSite(digest store.Digest, c bundle.Config, o Options) (*site.File, error) {
	r := newRun(o)
	if err := r.load(); err != nil {
		return nil, err
	}
	s, err := r.chooseSite(digest, c)
	if err != nil || s == nil || s.Digest == r.state.Current.siteSummary().Digest || r.awaits(s) {
		return s, err
	}
	return s, r.checkSiteAge(&generation{})
}

// StagedSite returns the site file that was staged for a disk's running root, or nil. unfinished reports whether a
// switch was interrupted.
func StagedSite(h *host.Host) (staged *site.File, unfinished bool, _ error) {
	r, err := inspect(h)
	if g := r.state.Staged; err == nil && g != nil && r.renews(g) {
		staged, err = g.site()
	}
	return staged, r.state.Switch != nil, err
}

// Unstage forgets a disk's staged site file, when a staged root takes its place.
func Unstage(ctx context.Context, o Options) error {
	_, err := withRun(ctx, o, func(r *run) (struct{}, error) {
		if r.state.Staged == nil {
			return struct{}{}, nil
		}
		r.state.Staged = nil
		return struct{}{}, r.save()
	})
	return err
}

// readCarried is the tailor.Reader of the running root.
func (r *run) readCarried(entry bundle.Entry) ([]byte, error) {
	if entry.Size == 0 {
		return nil, nil
	}
	return r.disk.ReadFile(bootspec.ContentDir + "/" + entry.Digest.Hex())
}

// Template is a file of a root that each node fills in.
type Template struct {
	Path string
	Role rke2.Role
	Text string
}

// deriveUpgrade returns the generation that a root would make of this node, as far as its update describes it, and the
// text of the settings files that the root changes, by path.
func (r *run) deriveUpgrade(next Upgrade) (*generation, map[string]string, error) {
	c, texts := next.Config, map[store.Digest][]byte{}
	c.Entries = nil
	for _, template := range next.Templates {
		blob := store.BlobOf([]byte(template.Text))
		texts[blob.Digest] = []byte(template.Text)
		c.Entries = append(c.Entries, bundle.Entry{Entry: layout.NewFile(template.Path, 0o600, blob), Role: template.Role, Template: true})
	}
	to, generated, err := r.deriveTailored(next.Digest, c, next.Site, next.Identity, func(entry bundle.Entry) ([]byte, error) { return texts[entry.Digest], nil })
	if err != nil {
		return nil, nil, fmt.Errorf("the update does not suit this node: %w", err)
	}
	settings := map[string]string{}
	maps.Copy(settings, next.DropIns)
	// Package slot takes each of the running root's drop-ins for removed, but a secret may take its place.
	maps.DeleteFunc(settings, func(name, _ string) bool { return to.delivers(name) })
	for name, text := range generated {
		if name == rke2.ConfigFile || path.Dir(name) == rke2.ConfigFile+".d" {
			settings[name] = string(text)
		}
	}
	return to, settings, nil
}

// secretsOfUpgrade is secretsInRoot for a root whose secrets wait for its boot, so that even staging may replace one.
func (r *run) secretsOfUpgrade(w *work, next Upgrade) (host.Files, error) {
	later := *r
	later.StageOnly, later.Site = false, next.Site
	if err := later.checkSecretsOfNewSite(next.Config, next.Identity.Role); err != nil {
		return nil, err
	}
	return later.secretsInRoot(w)
}
