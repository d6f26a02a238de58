package cli

import (
	"context"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/artifact/tailor"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// unfilledSuffix ends the name of a template that extract cannot fill in, so that nothing takes it for the real file.
const unfilledSuffix = ".template"

// nodeTree is what extract writes.
type nodeTree struct {
	config bundle.Config
	id     inventory.Identity
	// generated has the content of the files that are not the bundle's own, by path.
	generated map[string][]byte
	unfilled  []string
	// held means that RKE2 does not start from the tree until a bundle has been applied.
	held bool
}

// plan works out the tree of one node, of any node of a role at one site, or of the bundle alone.
func (o *extractOptions) plan(ctx context.Context, p *bundle.Platform, s *site.File) (t nodeTree, err error) {
	t = nodeTree{config: p.Config, generated: map[string][]byte{}, unfilled: []string{}}
	if s != nil || o.node != "" {
		if t.config, err = tailor.Config(p.Config, s); err != nil {
			return t, err
		}
	}
	if t.id, err = t.config.Cluster.Identify(o.node, o.role, t.config.RKE2.Role, inventory.Facts{}); err != nil {
		return t, err
	}
	t.config.Entries = slices.DeleteFunc(slices.Clone(t.config.Entries), func(e bundle.Entry) bool { return !e.For(t.id.Role) })
	if o.node == "" {
		t.setTemplatesAside()
	}
	if p.Sites != nil && s == nil || len(t.unfilled) > 0 || len(t.secrets()) > 0 {
		t.replace([]hostunits.File{hostunits.HoldUntilApplied(t.id.Role)})
		t.held = true
	}
	if s == nil && o.node == "" {
		return t, nil
	}
	files, err := tailor.Files(t.config, s, t.id, func(entry bundle.Entry) (content []byte, err error) {
		err = p.Contents(ctx, []bundle.Entry{entry}, func(_ bundle.Entry, r io.Reader) (err error) {
			content, err = io.ReadAll(r)
			return err
		})
		return content, err
	})
	if err != nil {
		return t, err
	}
	settings := t.config.RKE2.Config[t.id.Role]
	if o.node != "" {
		settings, files = t.id.Config(settings, false), append(files, hostunits.NodeFiles(t.id, t.config.RKE2.Install)...)
	}
	t.replace(append(files, hostunits.ConfigFile(settings)))
	return t, nil
}

func (t *nodeTree) setTemplatesAside() {
	for i := range t.config.Entries {
		if entry := &t.config.Entries[i]; entry.Template {
			entry.Path, entry.Template = entry.Path+unfilledSuffix, false
			t.unfilled = append(t.unfilled, entry.Path)
		}
	}
}

func (t *nodeTree) replace(files []hostunits.File) {
	replaced := map[string]bool{}
	for _, file := range files {
		t.generated[file.Path], replaced[file.Path] = file.Content, true
	}
	t.config.Entries = slices.DeleteFunc(t.config.Entries, func(e bundle.Entry) bool { return replaced[e.Path] })
	for _, file := range files {
		t.config.Entries = append(t.config.Entries, bundle.Entry{Entry: file.Entry})
	}
}

// warnOfGaps says what a node would have that the tree lacks.
func (t *nodeTree) warnOfGaps(con *cmdutil.Console, r extractReport) {
	if r.NeedsSite {
		con.Warnf("%s has sites, and this tree has no site's nodes, settings or values; for a node's files, pass --site and --node", r.Name)
	}
	if len(t.unfilled) > 0 {
		con.Warnf("each node fills in these templates for itself, which --node does here: %s", words.List(t.unfilled))
	}
	if secrets := t.secrets(); len(secrets) > 0 {
		con.Warnf("the tree lacks the secrets that `bundler-node apply --secrets` supplies: %s", words.List(secrets))
	}
	if t.held {
		con.Warnf("RKE2 does not start from this tree until `bundler-node apply` has completed it")
	}
}

// secrets names the secrets that the tree's role needs.
func (t *nodeTree) secrets() (names []string) {
	for _, secret := range secretspec.Needed(t.config.Secrets, t.id.Role) {
		names = append(names, secret.Name)
	}
	return names
}
