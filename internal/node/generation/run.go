package generation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/imagestore"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// run is one command's work on a node.
type run struct {
	Options
	disk   *rootdir.Chroot
	state  *state
	file   nodestate.File
	locked *flock.Flock
	// locate returns where the node keeps the content of a generation's file.
	locate func(file) string
	// switching says that this run has begun its switch.
	switching bool
	// fresh lists the directories that this run created for the state and the pools.
	fresh []string
	// freshRoot says that this run created the directory that --root names.
	freshRoot bool
	// storedToken is nil if the node has none.
	storedToken []byte
	// listed caches each archive's images. texts holds content that is not on disk: a dry run's, or generated on a disk.
	listed map[string][]imagestore.Image
	texts  map[string][]byte
	// held marks the archives that RKE2 must not see yet, since they would move a tag that is in use.
	held map[string]bool
	// opened has the files of the pool that a patch reads.
	opened map[string]*os.File
}

func newRun(o Options) *run {
	r := &run{Options: o, disk: o.Host.Chroot(), locate: file.pooled, listed: map[string][]imagestore.Image{}, texts: map[string][]byte{}, held: map[string]bool{}}
	r.opened = map[string]*os.File{}
	r.file = nodestate.File{
		Path: stateFile, Version: renewableVersion,
		IfNewer:   "use the bundler that last changed this node, or a newer one",
		IfDamaged: "restore it from a backup, or move it and " + savedDir + " away and apply the node's bundle again",
	}
	if OnDisk(o.Host) {
		// A disk has no pool, so the installed file is the only copy.
		r.locate = func(f file) string { return f.Path }
	}
	quiet := func(string, ...any) {}
	if r.Stepf == nil {
		r.Stepf = quiet
	}
	if r.Warnf == nil {
		r.Warnf = quiet
	}
	return r
}

// inspect loads the state without the lock, so its caller must not save it.
func inspect(h *host.Host) (*run, error) {
	r := newRun(Options{Host: h})
	err := r.load()
	return r, err
}

// withRun calls do with the node locked and its state loaded.
func withRun[T any](ctx context.Context, o Options, do func(*run) (T, error)) (result T, err error) {
	r := newRun(o)
	r.disk = r.disk.WithContext(ctx)
	if r.Now.IsZero() {
		r.Now = time.Now()
	}
	if r.Token != nil {
		r.Token = bytes.TrimSpace(r.Token)
		if len(r.Token) == 0 || bytes.ContainsAny(r.Token, "\r\n\x00") {
			return result, failure.Input.Errorf("the token file must hold the token alone, on one line of UTF-8 text")
		}
	}
	if err := r.lock(); err != nil {
		return result, err
	}
	defer func() { err = r.close(err) }()
	if err := r.load(); err != nil {
		return result, err
	}
	token, err := r.disk.ReadFile(rke2.TokenFile)
	if err != nil && !rootdir.Absent(err) {
		return result, nodestate.NeedsOwner(err)
	}
	// An operator may have written this file by hand, before bundler took the node over.
	if token := bytes.TrimSpace(textfile.Decode(token)); len(token) > 0 {
		r.storedToken = token
	}
	return do(r)
}

// withHost is withRun for the commands that a disk refuses.
func withHost(ctx context.Context, o Options, do func(*run) (Plan, error)) (Plan, error) {
	if OnDisk(o.Host) {
		return Plan{}, errOnDisk
	}
	return withRun(ctx, o, do)
}

// close unlocks the node. If err has left a switch unfinished, it adds how to finish it.
func (r *run) close(err error) error {
	if failure.NoSpace(err) {
		err = fmt.Errorf("%w; free some space", err)
	}
	if err != nil && r.file.Exists() && r.state.Switch != nil {
		if _, refused := failure.KindOf(err); !refused || r.switching {
			err = failure.Unfinished{Cause: err, Remedy: fmt.Sprintf("the switch to generation %d is unfinished; run this again, or `bundler-node activate`, to finish it", r.state.Switch.To.Number)}
		}
	}
	if r.locked != nil {
		err = errors.Join(err, r.locked.Unlock())
	}
	return err
}

func (r *run) hasToken() bool { return r.Token != nil || r.storedToken != nil }

func (r *run) tokenDiffers() bool { return r.Token != nil && !bytes.Equal(r.Token, r.storedToken) }

// writeToken writes the only copy of the token. The file belongs to no generation, so the state holds no digest of it.
func (r *run) writeToken() error {
	if !r.tokenDiffers() {
		info, err := r.disk.Stat(rke2.TokenFile)
		if r.Token == nil || info == nil || info.Mode().Perm() == 0o600 {
			return err
		}
	}
	if err := r.disk.PutFile(rke2.TokenFile, 0o600, append(bytes.Clone(r.Token), '\n')); err != nil {
		return err
	}
	r.storedToken = r.Token
	return nil
}
