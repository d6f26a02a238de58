package generation

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/imagestore"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

// work is a Plan, with the details that carrying it out needs.
type work struct {
	Plan
	to       *generation
	rollback bool
	// writes lists the entries that are missing on the node, or differ.
	writes []file
	// unpooled has one file for each content that the pool lacks.
	unpooled []file
	// displaced marks the paths at which somebody else's file must be saved first.
	displaced map[string]bool
	// differing lists the displaced paths whose file differs from the bundle's.
	differing []string
	packages  bool
	// modules is the generation's packages for single kernels, as they suit this host.
	modules host.Modules
	space   map[string]int64
	// emptied lists manifests to empty and not remove, since RKE2 keeps the objects of a file that disappears.
	emptied []string
	// others has the join URLs of the other servers, if etcd goes back.
	others []string
	// left is the state's Left once the switch is made.
	left map[string][]imagestore.Image
	// delivered has the content of the files that are made from secrets, and secretWrites those that must be written.
	delivered    map[string][]byte
	secretWrites []file
}

func (r *run) newWork(to *generation, rollback bool) *work {
	w := &work{to: to, rollback: rollback, displaced: map[string]bool{}, space: map[string]int64{}}
	w.Plan = Plan{From: r.state.Current.summary(), Bootstrap: to.Bootstrap, Joins: to.Joins, Changes: []Change{}, Staged: r.StageOnly}
	w.Resumed = !r.StageOnly && r.state.Switch != nil && to.is(r.state.Switch.To)
	return w
}

// prepare checks a host's rules and works out what must be written. It writes nothing, and needs no content.
func (r *run) prepare(ctx context.Context, to *generation, rollback bool) (*work, error) {
	w := r.newWork(to, rollback)
	if err := cmp.Or(checkRole(r.role(to), to.Role, hostRoleRemedy), checkInstall(r.state.Current, to)); err != nil {
		return nil, err
	}
	if r.StageOnly && r.storedToken != nil && r.tokenDiffers() {
		return nil, failure.Input.Errorf("the token differs from the one in %s, which --stage cannot change; leave out one of --stage and --token-file", rke2.TokenFile)
	}
	if err := r.checkSecrets(to, rollback || w.Resumed); err != nil {
		return nil, err
	}
	if err := r.checkMinor(ctx, w); err != nil {
		return nil, err
	}
	if err := checkPeers(to, r.awaitedPeers(to)); err != nil && !rollback {
		return nil, err
	}
	verified, err := r.surveyPool(w)
	if err == nil {
		err = r.survey(w, verified)
	}
	if err != nil {
		return nil, nodestate.NeedsOwner(err)
	}
	if to.Role == rke2.Server && r.state.Current != nil && r.Host.Live() && !r.StageOnly && !w.Resumed && w.wayBack() == "" {
		if err := r.checkEtcd(); err != nil {
			return nil, failure.Input.Mark(err)
		}
	}
	return w, nil
}

// review completes a host's plan from the generation's verified content. It writes nothing.
func (r *run) review(ctx context.Context, w *work) error {
	if err := r.planSecrets(w); err != nil {
		return err
	}
	// A half-switched node is worse off than in either generation, so only a new token or secret can stop a resumed switch.
	if !w.Resumed || r.tokenDiffers() || r.replacedSecrets(w.to) != nil {
		if err := r.checkMembership(w, w.withSecrets(r.filesAfter(w.to))); err != nil {
			return err
		}
	}
	if err := r.preflight(ctx, w, w.Resumed); err != nil {
		return err
	}
	if err := r.checkKernel(ctx, w); err != nil {
		return err
	}
	if err := r.planEdits(w); err != nil {
		return err
	}
	r.planImages(w)
	r.completePlan(ctx, w)
	return nil
}

func (r *run) completePlan(ctx context.Context, w *work) {
	to := w.to
	r.planAddons(w)
	r.planRemovals(w)
	r.planHost(ctx, w)
	slices.SortFunc(w.Changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	w.To = *to.summary()
	w.Unchanged = len(w.Changes) == 0 && len(w.unpooled) == 0 && !w.packages &&
		(to.is(r.state.Current) && (r.StageOnly || r.state.Switch == nil) || r.StageOnly && to.is(r.state.Staged))
}

// surveyPool notes the content that the pool lacks, and returns the pool's files that it has verified, by path.
func (r *run) surveyPool(w *work) (map[string]fs.FileInfo, error) {
	verified := map[string]fs.FileInfo{"": nil}
	for i, f := range w.to.kept() {
		if _, seen := verified[f.pooled()]; seen {
			continue
		}
		f, info, err := r.intactVersion(f)
		if err != nil {
			return nil, err
		}
		if i < len(w.to.Files) {
			w.to.Files[i] = f
		}
		verified[f.pooled()] = info
		if info == nil {
			w.unpooled = append(w.unpooled, f)
			w.need(f.pooled(), f.Size)
		}
	}
	return verified, nil
}

// survey compares the node's files with the generation. A hard link to a verified file is not hashed again.
func (r *run) survey(w *work, verified map[string]fs.FileInfo) error {
	for _, f := range w.to.Files {
		if _, _, err := r.disk.Owner(f.Entry); err != nil && os.Geteuid() == 0 {
			return failure.Input.Errorf("the owner of %s: %w", f.Path, err)
		}
		problem, err := compare(r.disk, f, verified[f.pooled()])
		if err != nil {
			return err
		}
		if err := r.checkOccupant(w, f, problem); err != nil {
			return err
		}
		if problem == "" || r.StageOnly && !r.stages(f) {
			continue
		}
		w.writes = append(w.writes, f)
		w.change(f.Path, problem == missing)
		if !f.linked() {
			w.need(f.Path, f.Size)
		}
	}
	if r.tokenDiffers() && (!r.StageOnly || r.storedToken == nil) {
		w.change(rke2.TokenFile, r.storedToken == nil)
	}
	return nil
}

func (w *work) change(name string, added bool) {
	action := Changed
	if added {
		action = Added
	}
	w.Changes = append(w.Changes, Change{Path: name, Action: action})
}

func (w *work) need(name string, size int64) {
	if size > 0 {
		w.space[path.Dir(name)] += size
		w.Bytes += size
	}
}

// stages reports whether staging installs the entry ahead of the switch, as it does an archive that only adds images.
func (r *run) stages(f file) bool {
	return inImages(f.Path) && !r.held[f.Path] && !r.state.Current.has(f.Path) && !r.state.unfinished().has(f.Path)
}

// obsolete lists the owned paths that this run must remove, with a directory after its contents.
func (r *run) obsolete(to *generation) []string {
	s := r.state
	names := slices.Sorted(maps.Keys(s.Owned))
	slices.Reverse(names)
	return slices.DeleteFunc(names, func(name string) bool {
		if r.StageOnly && (!inImages(name) || s.Current.has(name) || s.unfinished().has(name)) {
			return true
		}
		// A staged generation survives a rollback, a repair or a new site file. Any other new generation replaces it.
		outlasts := to.Number <= s.Last || r.passesStaged(to)
		if r.held[name] {
			return to.has(name) && !r.StageOnly
		}
		return to.has(name) || to.delivers(name) || outlasts && inImages(name) && s.Staged.has(name)
	})
}

func (r *run) planRemovals(w *work) {
	for _, name := range r.obsolete(w.to) {
		owned := r.state.Owned[name]
		if info, _ := r.disk.Lstat(name); info == nil && !owned.Saved {
			continue
		}
		if owned.Saved {
			w.change(name, false)
			continue
		}
		w.Changes = append(w.Changes, Change{Path: name, Action: Removed})
	}
}

// planHost decides on packages and a restart, including those that an interrupted switch has yet to do.
func (r *run) planHost(ctx context.Context, w *work) {
	from, to := r.state.Current, w.to
	if r.StageOnly {
		w.Snapshot, w.Restore, w.Rejoin = false, "", false
		return
	}
	owed := cmp.Or(r.state.Switch, &intent{})
	r.planPackages(ctx, w, owed)
	w.Restart = w.Restart || owed.Restart || from == nil || from.RKE2 != to.RKE2 ||
		slices.ContainsFunc(w.Changes, func(c Change) bool { return readAtStart(c.Path) }) ||
		!to.RKE2.WatchesImages() && slices.ContainsFunc(to.Files, func(f file) bool { return inImages(f.Path) && !from.has(f.Path) })
}

// readAtStart reports whether RKE2 or its unit sees a change to the path only when it starts.
func readAtStart(name string) bool {
	for _, prefix := range []string{
		rke2.ConfigDir + "/", layout.DataDir + "/agent/etc/", rke2.CISSysctls, rke2.EtcdSysusers,
		rke2.Prefix + "/lib/systemd/system/rke2-", "/etc/systemd/system/rke2-", "/etc/default/rke2-", "/etc/sysconfig/rke2-",
	} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return name == rke2.Prefix+"/bin/rke2"
}
