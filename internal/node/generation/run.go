package generation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gofrs/flock"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/imagestore"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// run is one command's work on a node.
type run struct {
	Options
	disk   *rootdir.Chroot
	state  *state
	stored []byte // the state's file
	locked *flock.Flock
	// switching says that this run has begun its switch.
	switching bool
	// fresh lists the folders that this run made for the state and the pools.
	fresh []string
	// storedToken is nil if the node has none.
	storedToken []byte
	// listed has the images of each archive that has been read, and texts what a dry run has kept in place of the pool.
	listed map[string][]imagestore.Image
	texts  map[string][]byte
	// held has the paths of the archives that RKE2 must not see yet, since they would move a tag that is in use.
	held map[string]bool
}

func newRun(o Options) *run {
	r := &run{Options: o, disk: rootdir.OpenChroot(o.Host.Root), listed: map[string][]imagestore.Image{}, texts: map[string][]byte{}, held: map[string]bool{}}
	quiet := func(string, ...any) {}
	if r.Stepf == nil {
		r.Stepf = quiet
	}
	if r.Warnf == nil {
		r.Warnf = quiet
	}
	return r
}

// inspect returns a run that takes no lock, and so must not save the state.
func inspect(h *host.Host) (r *run, err error) {
	r = newRun(Options{Host: h})
	r.state, _, err = readState(r.disk)
	return r, err
}

func open(ctx context.Context, o Options) (_ *run, err error) {
	if o.carried == nil && OnDisk(o.Host) {
		return nil, errOnDisk
	}
	r := newRun(o)
	if r.Now.IsZero() {
		r.Now = time.Now()
	}
	r.disk.Unsynced = o.unsynced
	r.disk.Before = func(step string) error {
		if err := ctx.Err(); err != nil || o.before == nil {
			return err
		}
		return o.before(step)
	}
	if r.Token != nil {
		if r.Token = trimToken(r.Token); len(r.Token) == 0 || bytes.ContainsAny(r.Token, "\r\n\x00") {
			return nil, failure.Input.Errorf("the token file must hold the token alone, on one line of UTF-8 text")
		}
	}
	if err := r.lock(); err != nil {
		return nil, err
	}
	if r.state, r.stored, err = readState(r.disk); err == nil {
		r.storedToken, err = r.disk.ReadFile(rke2.TokenFile)
	}
	if err != nil && !rootdir.Absent(err) {
		return nil, r.close(needsOwner(err))
	}
	if r.storedToken = trimToken(r.storedToken); len(r.storedToken) == 0 {
		r.storedToken = nil
	}
	return r, nil
}

// close releases the node, and says what to do after a failure that left work unfinished.
func (r *run) close(err error) error {
	if failure.NoSpace(err) {
		err = fmt.Errorf("%w; free some space", err)
	}
	if err != nil && r.stored != nil && r.state.Switch != nil {
		if _, refused := failure.KindOf(err); !refused || r.switching {
			err = failure.Unfinished{Cause: err, Remedy: fmt.Sprintf("the switch to generation %d is unfinished; run this again, or `bundler-node activate`, to finish it", r.state.Switch.To.Number)}
		}
	}
	if r.locked != nil {
		err = errors.Join(err, r.locked.Unlock())
	}
	return err
}

func trimToken(token []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(token, []byte("\ufeff")))
}

func (r *run) hasToken() bool { return r.Token != nil || r.storedToken != nil }

func (r *run) tokenDiffers() bool { return r.Token != nil && !bytes.Equal(r.Token, r.storedToken) }

// writeToken is the one place to which the token goes. No generation lists it, so not even its digest is kept.
func (r *run) writeToken() error {
	if !r.tokenDiffers() {
		info, err := r.disk.Stat(rke2.TokenFile)
		if r.Token == nil || info == nil || info.Mode().Perm() == 0o600 {
			return err
		}
	}
	line := append(bytes.Clone(r.Token), '\n')
	if err := r.disk.Put(layout.NewFile(rke2.TokenFile, 0o600, store.Blob{Size: int64(len(line))}), bytes.NewReader(line)); err != nil {
		return err
	}
	r.storedToken = r.Token
	return nil
}
