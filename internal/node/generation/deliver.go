package generation

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/node/deployed"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/node/secrets"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// The files that are made from secrets are owned like a generation's files, but are not among them: the state would
// then hold their digests, and the pool their content. They are worked out afresh by each run.

// delivers reports whether the generation makes the file at this path from secrets.
func (g *generation) delivers(name string) bool {
	if g == nil {
		return false
	}
	return slices.ContainsFunc(g.Secrets, func(s secretspec.Secret) bool { return s.For(g.Role) && s.Destination() == name })
}

// deliveries returns the content of the generation's secret files, by path. files has the generation's own.
func (r *run) deliveries(g *generation, files host.Files) (map[string][]byte, error) {
	contents, err := r.secretsOf(g)
	if err != nil || len(g.neededSecrets()) == 0 {
		return nil, err
	}
	own, err := files.Read(secretspec.OwnRegistries)
	if err != nil {
		return nil, err
	}
	return secrets.Deliver(g.neededSecrets(), contents, []byte(own))
}

func secretFile(name string, content []byte) file {
	return file{Entry: layout.NewFile(name, secrets.Mode, store.BlobOf(content))}
}

// planSecrets adds the secret files that are missing or differ to the plan. It needs the generation's content.
func (r *run) planSecrets(w *work) (err error) {
	if w.delivered, err = r.deliveries(w.to, r.filesAfter(w.to)); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(w.delivered)) {
		f := secretFile(name, w.delivered[name])
		problem, err := compare(r.disk, f, nil)
		if err == nil {
			err = r.checkOccupant(w, f, problem)
		}
		if err != nil {
			return nodestate.NeedsOwner(err)
		}
		// A file that has the right content but is not yet ours needs a switch too, which saves and claims it.
		if (problem != "" || !r.state.Owned[name].Secret) && !r.StageOnly {
			w.secretWrites = append(w.secretWrites, f)
			w.change(name, problem == missing)
		}
	}
	w.Restart = w.Restart || namedInSettings(w.secretWrites, w.withSecrets(r.filesAfter(w.to)))
	// RKE2 deletes the Secrets that leave a file, but none if the file disappears.
	if owned := r.state.Owned[secretspec.Manifest]; owned.Secret && !owned.Saved && !w.to.delivers(secretspec.Manifest) && !w.to.has(secretspec.Manifest) {
		w.emptied = append(w.emptied, secretspec.Manifest)
	}
	return nil
}

// namedInSettings reports whether a setting names one of the files, such as a key that RKE2 reads when it starts.
func namedInSettings(written []file, files host.Files) bool {
	// The preflight check reports settings that cannot be read.
	config, _ := host.ReadConfig(files)
	for _, value := range config {
		if slices.ContainsFunc(written, func(f file) bool { return strings.Contains(value.Text(), f.Path) }) {
			return true
		}
	}
	return false
}

// withSecrets returns files with the secret files that planSecrets has worked out.
func (w *work) withSecrets(files host.Files) host.Files {
	texts := map[string]string{}
	for name, content := range w.delivered {
		texts[name] = string(content)
	}
	return host.Overlay{Files: files, Texts: texts}
}

// secretsInRoot checks the secrets of a disk's next root, and returns the node's files with that root's secret files in
// place of the present ones.
func (r *run) secretsInRoot(w *work) (_ host.Files, err error) {
	if err := r.checkSecrets(w.to, false); err != nil {
		return nil, err
	}
	if w.delivered, err = r.deliveries(w.to, r.Host); err != nil {
		return nil, err
	}
	leaving := map[string]string{}
	for name, owned := range r.state.Owned {
		if owned.Secret {
			// If no file returns to the path, this reads as "", which sets nothing.
			leaving[name], _ = r.Host.Read(savedPath(name))
		}
	}
	return w.withSecrets(host.Overlay{Files: r.Host, Texts: leaving}), nil
}

// claimSecrets is claim for the secret files.
func (r *run) claimSecrets(w *work) error {
	if err := r.claim(w, w.secretWrites); err != nil {
		return err
	}
	for _, f := range w.secretWrites {
		owned := r.state.Owned[f.Path]
		owned.Secret = true
		r.state.Owned[f.Path] = owned
	}
	r.keepLeftRootsSecrets(w.to)
	return nil
}

// deliver writes the secret files. It comes after the generation's files, some of which may have replaced secret ones.
func (r *run) deliver(w *work) error {
	for _, f := range w.secretWrites {
		if err := r.clearWay(f); err != nil {
			return err
		}
		if err := r.disk.Put(f.Entry, bytes.NewReader(w.delivered[f.Path])); err != nil {
			return err
		}
		r.state.Owned[f.Path] = claim{Type: layout.File, Saved: r.state.Owned[f.Path].Saved, Secret: true}
	}
	for name, owned := range r.state.Owned {
		if owned.Secret && w.to.has(name) {
			owned.Secret = false
			r.state.Owned[name] = owned
		}
	}
	return nil
}

// secretDrift lists the generation's secrets that the node has lost, and its secret files that differ.
func (r *run) secretDrift(g *generation) (drift []Drift) {
	for _, s := range g.neededSecrets() {
		content, err := r.disk.ReadFile(secrets.Path(s))
		if err == nil {
			_, err = s.Content(content)
		}
		if err != nil {
			drift = append(drift, Drift{Path: secrets.Path(s), Problem: "the secret " + s.Name + " is missing or damaged; supply it again with --secrets"})
		}
	}
	if len(g.neededSecrets()) > 0 && secrets.Exposed(r.disk) {
		drift = append(drift, Drift{Path: secrets.Dir, Problem: "mode is not 0700"})
	}
	delivered, err := r.deliveries(g, r.Host)
	if err != nil {
		return append(drift, Drift{Path: secrets.Dir, Problem: err.Error()})
	}
	for _, name := range slices.Sorted(maps.Keys(delivered)) {
		problem, err := compare(r.disk, secretFile(name, delivered[name]), nil)
		if err != nil {
			problem = err.Error()
		}
		if problem != "" {
			drift = append(drift, Drift{Path: name, Problem: problem})
		}
	}
	return drift
}

// secretsAddon returns the manifest of a server's Kubernetes Secrets as an add-on, or nothing if it has none.
func (r *run) secretsAddon(g *generation) []deployed.Addon {
	if !g.delivers(secretspec.Manifest) || r.skippedByUser(secretspec.Manifest) {
		return nil
	}
	a := deployed.Addon{Name: secretspec.Addon, Supplied: true}
	text, err := r.disk.ReadFile(secretspec.Manifest)
	if err == nil {
		a.Objects, err = kube.Parse(secretspec.Manifest, text)
	}
	a.Unreadable = err
	return []deployed.Addon{a}
}
