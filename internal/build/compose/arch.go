package compose

import (
	"context"

	"github.com/bundler/bundler/internal/build/archcheck"
)

func (n *node) archChecker() archcheck.Checker {
	return archcheck.Checker{Profile: n.profile, Blobs: n.blobs, Arch: n.config.Arch}
}

// checkArch runs in every build, since a lock can be edited, and one that is kept was never checked against its downloads.
func (n *node) checkArch(ctx context.Context) error {
	if err := n.archChecker().Pins(ctx, n.pinned); err != nil {
		return err
	}
	return n.archChecker().Images(n.lock.PinnedImages())
}
