package generation

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/node/secrets"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// neededSecrets returns the secrets that the generation's node needs. g may be nil.
func (g *generation) neededSecrets() []secretspec.Secret {
	if g == nil {
		return nil
	}
	return secretspec.Needed(g.Secrets, g.Role)
}

// secretNames lists the secrets that the generation's node needs.
func (g *generation) secretNames() (names []string) {
	for _, s := range g.neededSecrets() {
		names = append(names, s.Name)
	}
	return names
}

func (g *generation) storedPaths() (paths []string) {
	for _, s := range g.neededSecrets() {
		paths = append(paths, secrets.Path(s))
	}
	return paths
}

// secretsOf returns the generation's secrets as they will be after this run: the supplied ones over the stored ones.
func (r *run) secretsOf(g *generation) (secretspec.Supplied, error) {
	contents, err := secrets.Read(r.disk, g.neededSecrets())
	if err == nil {
		maps.Copy(contents, r.Secrets)
	}
	return contents, err
}

// replacedSecrets names the supplied secrets that the node has already, with other content.
func (r *run) replacedSecrets(g *generation) (names []string) {
	// If they cannot be read, checkSecrets says so.
	stored, _ := secrets.Read(r.disk, g.neededSecrets())
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		if content, given := r.Secrets[name]; given && !bytes.Equal(content, stored[name]) {
			names = append(names, name)
		}
	}
	return names
}

// checkSecrets refuses unknown, missing and unusable secrets. For a switch that must go on regardless, such as a
// rollback, it refuses only faults in what this run supplies.
func (r *run) checkSecrets(to *generation, unstoppable bool) error {
	for _, s := range to.neededSecrets() {
		if !secretspec.IsName(s.Name) || to.has(s.Destination()) {
			return failure.Input.Errorf("the secret %.80q cannot go to %s, which the bundle or the site has too; give it another name or path in the profile", s.Name, s.Destination())
		}
	}
	r.Secrets = secrets.Hashed(r.disk, to.Secrets, r.Secrets)
	contents, err := r.secretsOf(to)
	if err != nil {
		return err
	}
	err = contents.Check(to.Secrets, to.Role, nil)
	if err != nil && unstoppable {
		if err := r.Secrets.Check(to.Secrets, to.Role, to.secretNames()); err != nil {
			return err
		}
		r.Warnf("%v; the switch goes on, and leaves as it is any file that it cannot make", err)
		return nil
	}
	if err != nil && OnDisk(r.Host) && r.state.Current == nil {
		return fmt.Errorf("%w\n%s", err, r.remedy("--secrets DIR"))
	}
	if replaced := r.replacedSecrets(to); err == nil && r.StageOnly && replaced != nil {
		return failure.Input.Errorf("this node has other content for the secret %s, and --stage can only add secrets; "+
			"replace it first with `bundler-node apply --secrets DIR`, or leave it out of the directory", words.List(replaced))
	}
	return err
}

// storeSecrets comes before the switch, since an interrupted one may be finished by a run that has no --secrets.
func (r *run) storeSecrets(to *generation) error {
	contents, err := r.secretsOf(to)
	if err != nil {
		return err
	}
	return secrets.Write(r.disk, to.neededSecrets(), contents)
}

// pruneSecrets removes the stored secrets that no kept generation needs.
func (r *run) pruneSecrets() error {
	generations := r.state.generations()
	if len(generations) == 0 {
		// The state may have been lost, and the bundle that is applied next will need them.
		return nil
	}
	keep := slices.Clone(r.state.OtherRootSecrets)
	for _, g := range generations {
		keep = append(keep, g.storedPaths()...)
	}
	return secrets.Prune(r.disk, keep)
}

// keepLeftRootsSecrets remembers the secrets of the root that a disk is leaving. The disk can go back to that root even
// after a new site file has pushed its generation out of the state.
func (r *run) keepLeftRootsSecrets(to *generation) {
	if from := r.state.Current; OnDisk(r.Host) && from != nil && from.Digest != to.Digest {
		r.state.OtherRootSecrets = from.storedPaths()
	}
}
