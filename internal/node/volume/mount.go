package volume

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/node/initrd"
)

const (
	poll = 500 * time.Millisecond
	// settleTime is how long the drives must be unchanged before one is formatted. A late drive could make an ambiguous
	// rule look clear.
	settleTime = 10 * time.Second
	// patience is how long a boot waits for a missing drive, and so before a blank one replaces it.
	patience = 90 * time.Second
)

// Mount mounts every volume that is not mounted yet, and makes those that the node lacks on blank drives. It is safe to
// interrupt. Ready then says why any is missing: the error here is only for a node whose state cannot be used.
func Mount(ctx context.Context, o Options) error {
	if n, err := open(ctx, o); err != nil || len(n.unmounted()) == 0 {
		return err
	}
	return change(ctx, o, func(n *node) error { return n.mountAll(ctx) })
}

// mountAll adds up its pauses and does not read the clock, which may jump during a boot.
func (n *node) mountAll(ctx context.Context) error {
	for _, dir := range n.ownedPaths() {
		if err := n.dropCopied(dir); err != nil {
			return err
		}
	}
	problems := map[string]string{}
	var disks []initrd.Disk
	var changed time.Duration
	for dirs, waited := n.unmounted(), time.Duration(0); len(dirs) > 0; waited += poll {
		if now := initrd.Disks(n.Host.Root); !slices.Equal(now, disks) {
			disks, changed = now, waited
		}
		still, last := waited-changed, !n.AtBoot || waited >= patience
		// The kernel logs each read that fails, so drives that stay the same are not read again and again.
		if still == 0 || still == settleTime || last {
			dirs = n.mountSome(ctx, dirs, stage{settled: still >= settleTime || last, last: last}, problems)
		}
		if len(dirs) == 0 {
			break
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if waited == settleTime+time.Second {
			n.Stepf("Waiting up to %s for the drive of %s", patience-settleTime, words.List(dirs))
		}
		n.sleep(poll)
	}
	return n.writeJSON(problemsFile, problems)
}

// stage says how far the wait for drives has come.
type stage struct{ settled, last bool }

// mountSome mounts what can be decided at this stage, adds failures to problems, and returns the paths that still wait.
func (n *node) mountSome(ctx context.Context, dirs []string, at stage, problems map[string]string) (waiting []string) {
	choices := n.choose(dirs, n.mounts.Volumes, n.survey())
	for _, dir := range dirs {
		c := choices[dir]
		err := c.err
		switch {
		case c.holds == ownVolume:
			err = n.attach(ctx, dir, c.found)
		case !at.settled || c.absent && !at.last:
			waiting = append(waiting, dir)
			continue
		case err == nil:
			err = n.create(ctx, dir, c.Drive)
		}
		if err != nil {
			problems[dir] = err.Error()
		}
	}
	return waiting
}

// attach mounts the node's own volume at dir.
func (n *node) attach(ctx context.Context, dir string, volume found) error {
	if err := n.checkNothingHidden(dir); err != nil {
		return err
	}
	if n.disk.Has(dataDir(dir)) {
		// Somebody has unmounted dir, or an earlier run was interrupted.
		if err := n.close(dir); err != nil {
			return err
		}
	}
	device, err := n.unlock(dir, volume)
	if err != nil {
		return err
	}
	n.repair(ctx, device)
	if err := n.mountTop(dir, device); err != nil {
		return errors.Join(err, n.lock(dir))
	}
	if err := n.renewClaim(dir, volume); err != nil {
		return errors.Join(err, n.close(dir))
	}
	if err := n.emptyStale(dir); err != nil {
		return errors.Join(err, n.close(dir))
	}
	n.grow(dir, device)
	n.Stepf("Mounted %s at %s", volume.Device, dir)
	return n.kernel.bind(dataDir(dir), dir)
}
