package generation

import (
	"os"
	"slices"
	"time"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/imagestore"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	stateDir  = "/var/lib/bundler/state"
	stateFile = hostunits.StateFile
	savedDir  = "/var/lib/bundler/saved"
	poolDir   = "/var/lib/bundler/pool"
	// imagePoolDir is on the same filesystem as agent/images, whose archives are hard links to it.
	imagePoolDir = layout.DataDir + "/bundler-pool"

	// A host's state has renewableVersion while a generation has a site or secrets. A program that reads only the first
	// version would drop both from the state, and their originals from the pool.
	firstVersion, renewableVersion = 1, 2

	maxSwitches = 100
)

// state is all that a node remembers. It is a single file, so that each change to it is atomic.
type state struct {
	Version int `json:"version"`
	// Last is the highest number that a generation has had.
	Last     int         `json:"last"`
	Current  *generation `json:"current,omitempty"`
	Previous *generation `json:"previous,omitempty"`
	Staged   *generation `json:"staged,omitempty"`
	Switch   *intent     `json:"switch,omitempty"`
	// Node and Role are as they were last given.
	Node string    `json:"node,omitempty"`
	Role rke2.Role `json:"role,omitempty"`
	// Join means that this server never starts a cluster, even as the bootstrap node.
	Join    bool              `json:"join,omitempty"`
	History nodestate.History `json:"history,omitempty"`
	// SiteHistory is like History, for site files.
	SiteHistory nodestate.History `json:"siteHistory,omitempty"`
	// Switches lists the last changes of generation, oldest first.
	Switches []Switch `json:"switches,omitempty"`
	// Left has the images of each add-on that has left the profile without being uninstalled.
	Left map[string][]imagestore.Image `json:"left,omitempty"`
	// Owned lists the paths that bundler may have written. Each is added before its write, and dropped after its removal.
	Owned map[string]claim `json:"owned"`
	// Made lists the directories that bundler created, with symlinks resolved.
	Made []string `json:"made,omitempty"`
	// Added names the packages that a bundle asked for and the host lacked. No others are ever removed. Each is listed
	// before it is installed, and while the current generation brings it, so that a rollback can put it back.
	Added []string `json:"addedPackages,omitempty"`
	// OtherRootSecrets lists where the secrets are stored that the root in a disk's idle slot may need.
	OtherRootSecrets []string `json:"otherRootSecrets,omitempty"`
}

// intent is a switch that has begun.
type intent struct {
	To       *generation `json:"to"`
	Rollback bool        `json:"rollback,omitempty"`
	// These steps cannot be worked out again from the files, so they are recorded for a rerun.
	Packages bool     `json:"packages,omitempty"`
	Restore  string   `json:"restore,omitempty"`
	WayBack  WayBack  `json:"wayBack,omitempty"`
	Others   []string `json:"others,omitempty"`
	Restart  bool     `json:"restart,omitempty"`
	// Committed means that To is current, and that only pruning and starting RKE2 remain.
	Committed bool `json:"committed,omitempty"`
}

type claim struct {
	Type layout.Type `json:"type"`
	// Saved means that the file which was here before bundler is in savedDir.
	Saved bool `json:"saved,omitempty"`
	// Plugins marks the link to the CNI plugins.
	Plugins bool `json:"plugins,omitempty"`
	// Secret marks a file that may hold a supplied secret, and so is never saved as an edit.
	Secret bool `json:"secret,omitempty"`
}

// load reads the state, which is empty on a node that has none. It leaves an empty state after an error too.
func (r *run) load() error {
	r.state = &state{}
	s := &state{Version: firstVersion, Owned: map[string]claim{}}
	if err := r.file.Read(r.disk, s, func() bool { return s.Owned != nil && (s.Switch == nil || s.Switch.To != nil) }); err != nil {
		return err
	}
	s.Switch.migrate()
	r.state = s
	return nil
}

// migrate converts a switch that the first release began. That release had no WayBack: it recorded the snapshot on
// every server, and restored it only on the one with no join address.
func (i *intent) migrate() {
	if i == nil || i.Restore == "" || i.WayBack != "" {
		return
	}
	i.WayBack = RestoreEtcd
	if i.To.sets(serverKey) {
		i.WayBack, i.Restore = Rejoin, ""
	}
}

// unfinished returns the target of a switch that has begun and is not committed, or nil.
func (s *state) unfinished() *generation {
	if s.Switch == nil || s.Switch.Committed {
		return nil
	}
	return s.Switch.To
}

// generations lists the generations whose content must stay in the pool.
func (s *state) generations() []*generation {
	return slices.DeleteFunc([]*generation{s.unfinished(), s.Current, s.Staged, s.Previous}, func(g *generation) bool { return g == nil })
}

// commit makes the switch's generation the current one.
func (s *state) commit(now time.Time) {
	to := s.Switch.To
	if !to.is(s.Current) {
		s.Switches = append(s.Switches, Switch{At: now.UTC(), From: s.Current.summary(), To: *to.summary(), Rollback: s.Switch.Rollback})
		s.Switches = s.Switches[max(0, len(s.Switches)-maxSwitches):]
	}
	switch {
	case to.is(s.Current):
	case s.Switch.Rollback:
		s.Previous = nil
	default:
		s.Previous = s.Current
	}
	s.Current, s.Switch.Committed = to, true
	s.Switch.Packages, s.Switch.Restore, s.Switch.WayBack = false, "", ""
	brought := namesOf(to.packages())
	s.Added = slices.DeleteFunc(s.Added, func(name string) bool { return !slices.Contains(brought, name) })
	s.History = s.History.With(to.Digest)
	if to.Site != nil {
		s.SiteHistory = s.SiteHistory.With(to.Site.Digest)
	}
}

// save writes the lowest version that holds the state. On a disk that is always the first, since the node may fall back
// to a root with an older program.
func (r *run) save() error {
	r.state.Version = firstVersion
	if slices.ContainsFunc(r.state.generations(), (*generation).renewable) {
		r.state.Version = renewableVersion
	}
	return r.file.Write(r.disk, r.state)
}

// lock locks the state's directory, so that a dry run need not create a lock file. Without one, it does nothing.
func (r *run) lock() error {
	if info, err := r.disk.Stat(stateDir); info == nil {
		return nodestate.NeedsOwner(err)
	}
	lock, err := nodestate.TryLock(r.disk, stateDir)
	if err != nil {
		return err
	}
	if !lock.Locked() {
		return errBusy
	}
	r.locked = lock
	return nil
}

var errBusy = failure.Input.Errorf("another bundler is changing this node (it locks %s); wait for it, and run this again", stateDir)

// beginWriting takes the lock on a node that had no state when the run began.
func (r *run) beginWriting() error {
	if r.locked != nil {
		return nil
	}
	_, err := os.Lstat(r.Host.Root)
	r.freshRoot = os.IsNotExist(err)
	if err := os.MkdirAll(r.Host.Root, 0o755); err != nil {
		return nodestate.NeedsOwner(err)
	}
	if err := r.makePrivate(stateDir); err != nil {
		return nodestate.NeedsOwner(err)
	}
	if err := r.lock(); err != nil {
		return err
	}
	if info, err := r.disk.Lstat(stateFile); info == nil {
		return err
	}
	return errBusy
}

// makePrivate creates a directory with mode 0700, unless it exists.
func (r *run) makePrivate(dir string) error {
	missing, err := r.disk.Missing(dir)
	if len(missing) == 0 {
		return err
	}
	r.fresh = append(r.fresh, missing...)
	return r.disk.Put(layout.Entry{Path: dir, Type: layout.Dir, Mode: 0o700}, nil)
}
