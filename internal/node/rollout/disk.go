package rollout

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/slot"
)

const (
	// rebootFile holds the last rollout that rebooted this node, a space, and the boot ID from before that reboot.
	rebootFile = "/var/lib/bundler/rollout-reboot"
	// triedFile holds the last root that a rollout booted on this disk, a space, and the digest of its site file.
	triedFile  = "/var/lib/bundler/rollout-tried"
	bootIDFile = "/proc/sys/kernel/random/boot_id"
)

func (n *Node) activateDisk(ctx context.Context, s *status, a Activation) error {
	staged, pending := n.Target.isRootWithSite(s.Disk.Staged), n.Target.isRootWithSite(s.Disk.Pending)
	switch fallback := s.Disk.Fallback; {
	case staged, pending:
	case fallback != nil && n.Target.isRoot(&fallback.From):
		return failure.Input.Errorf("this node fell back from %s: %s; %s", n.Target, fallback.Reason, adviceAfter(fallback))
	default:
		return n.notStaged()
	}

	disk := rootdir.OpenChroot(n.Root)
	boot, err := disk.ReadFile(bootIDFile)
	if err != nil {
		return err
	}
	last, err := disk.ReadFile(rebootFile)
	if err != nil && !rootdir.Absent(err) {
		return err
	}
	// If the firmware never tries the new boot entry, no fallback is recorded, and the Job would reboot forever.
	record := a.Rollout + " " + string(boot)
	if strings.HasPrefix(string(last), a.Rollout+" ") && string(last) != record {
		return failure.Input.Errorf("this node was rebooted for %s, but came back on its old root; look at its boot order, %s", n.Target, retryAdvice)
	}
	if a.Drainer != nil {
		if err := a.Drainer.Drain(ctx); err != nil {
			return err
		}
	}
	if !pending {
		if err := n.run(ctx, "activate"); err != nil {
			return err
		}
	}
	if err := n.recordTry(s); err != nil {
		return err
	}
	if err := writeFile(n.Root, rebootFile, 0o644, []byte(record)); err != nil {
		return err
	}
	if err := n.Reboot(ctx); err != nil {
		return err
	}
	// Wait for the shutdown to end this step. If it succeeded, the controller would start on the next node.
	return cmp.Or(sleep(ctx, a.Patience), fmt.Errorf("this node is still up %s after it was told to reboot; see `systemctl list-jobs` on it", a.Patience))
}

// adviceAfter says whether the update is to blame for a fallback, and what to do.
func adviceAfter(f *slot.Fallback) string {
	switch f.Cause {
	case slot.Outage:
		return "the cluster was out of reach for the old root too, so the update is not to blame; apply Plans with a higher --attempt"
	case slot.Undecided:
		return "the node has yet to tell an outage from a fault of the update; see `bundler-node status` on it, then apply Plans with a higher --attempt"
	case slot.Damaged, slot.Unbootable:
		return "the update had passed its trial, so check the node's drive and power, then apply Plans with a higher --attempt"
	}
	return retryAdvice
}

func (n *Node) recordTry(s *status) error {
	file := cmp.Or(digestOfSite(n.Target.Site), s.SiteDigest)
	if file == "" {
		return nil
	}
	return writeFile(n.Root, triedFile, 0o644, []byte(n.Target.Root+" "+file))
}

// triedWithOtherSite reports whether the disk has booted the target's root with another site file than it would get
// now. A fallback from that try says nothing about this one.
func (n *Node) triedWithOtherSite(s *status) bool {
	tried, err := rootdir.OpenChroot(n.Root).ReadFile(triedFile)
	root, file, _ := strings.Cut(string(tried), " ")
	return err == nil && root == string(n.Target.Root) && file != string(cmp.Or(digestOfSite(n.Target.Site), s.SiteDigest))
}
