package nodecli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/firstboot"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/slot"
	"github.com/bundler/bundler/internal/node/volume"
)

func newStatus(con *cmdutil.Console) *cobra.Command {
	var root rootFlag
	var asJSON, check bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what is active on this node, and what has drifted",
		Args:  cmdutil.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := root.openExisting()
			if err != nil {
				return err
			}
			status, err := readStatus(cmd.Context(), con, h)
			if err != nil {
				return err
			}
			if asJSON {
				err = cmdutil.PrintJSON(con, status)
			} else {
				err = con.Table(statusRows(status))
			}
			if err != nil || !check {
				return err
			}
			return status.check(h)
		},
	}
	root.register(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&check, "check", false, "exit with 1 if the node has drifted or is damaged, a switch is unfinished, or nothing has been applied")
	return cmd
}

// nodeStatus is the output of status --json.
type nodeStatus struct {
	generation.Status
	Disk    *slot.Status    `json:"disk,omitempty"`
	Volumes []volume.Status `json:"volumes,omitempty"`
	// diskErr and volumesErr say why Disk and Volumes could not be read.
	diskErr, volumesErr error
}

// check is Status.Check, with what can be wrong only on a disk.
func (s nodeStatus) check(h *host.Host) error {
	if cause := firstboot.Failure(h); cause != "" {
		return fmt.Errorf("first boot failed: %s", cause)
	}
	if err := s.Check(); err != nil {
		return err
	}
	switch {
	case s.diskErr != nil:
		return errors.New("cannot tell whether this node has drifted, since its slots cannot be read")
	case s.volumesErr != nil:
		return errors.New("cannot tell whether this node has drifted, since the record of its volumes cannot be read")
	case s.Disk != nil && s.Disk.Unrepaired() != nil:
		return s.Disk.Unrepaired()
	case s.Disk != nil && len(s.Disk.Hidden) > 0:
		return fmt.Errorf("this node has drifted from its root: local changes hide its version of %s, starting with %s",
			words.Count(len(s.Disk.Hidden), "file"), s.Disk.Hidden[0])
	}
	for _, v := range s.Volumes {
		if v.Problem != "" {
			return fmt.Errorf("the volume at %s is not mounted: %s", v.Path, v.Problem)
		}
		if v.Mounted && v.Device == "" {
			return fmt.Errorf("the drive of the volume at %s is gone, or is attached twice; see `bundler-node volumes list`", v.Path)
		}
	}
	return nil
}

// stagesSite reports whether another site file is staged for the active bundle.
func (s nodeStatus) stagesSite() bool {
	return s.Staged != nil && s.Staged.Generation != 0 && s.Staged.Digest == s.Digest && s.Staged.SiteDigest != s.SiteDigest
}

func readStatus(ctx context.Context, con *cmdutil.Console, h *host.Host) (status nodeStatus, err error) {
	if status.Status, err = generation.ReadStatus(ctx, h); err != nil {
		return status, err
	}
	status.Disk, status.diskErr = slot.ReadStatus(ctx, h)
	if status.diskErr != nil {
		con.Warnf("cannot tell what the slots hold: %v", status.diskErr)
	}
	status.Volumes, status.volumesErr = volume.List(ctx, h)
	if status.volumesErr != nil {
		con.Warnf("cannot tell what the volumes are: %v", status.volumesErr)
	}
	// --peers reads Staged to learn who has the images, so a disk reports its next root's bundle there too.
	if status.Disk != nil && status.Disk.Supplied && !status.stagesSite() {
		if next := cmp.Or(status.Disk.Staged, status.Disk.Pending); next != nil {
			status.Staged = &generation.Summary{Digest: next.Bundle, Name: next.Name, RKE2: next.RKE2, Node: status.Node, Role: status.Role}
			if own := next.Site; own != nil {
				status.Staged.Site, status.Staged.SiteRevision, status.Staged.SiteDigest = own.Name, own.Revision, own.Digest
			}
		}
	}
	return status, ctx.Err()
}

func statusRows(status nodeStatus) [][]string {
	rows := [][]string{{"active", "nothing has been applied"}}
	if status.Digest != "" {
		rows = [][]string{{"active", describe(status.Summary)}, {"digest", string(status.Digest)}, {"node", identity(status.Summary)}}
	}
	if status.Disk != nil {
		rows = append(rows, slotRows(status.Disk)...)
		status.Previous = nil
		if !status.stagesSite() {
			status.Staged = nil
		}
	}
	rows = append(rows, volumeRows(status.Volumes)...)
	if status.Previous != nil {
		rows = append(rows, []string{"previous", describe(*status.Previous)})
	}
	if status.Staged != nil {
		rows = append(rows, []string{"staged", describe(*status.Staged)})
	}
	if status.Interrupted != nil {
		rows = append(rows, []string{"interrupted", "on the way to " + describe(*status.Interrupted) + "; `activate` finishes it"})
	}
	for _, addon := range status.Addons {
		if addon.Left {
			rows = append(rows, []string{"left", addon.Name + " " + leftNote})
		} else if addon.Chart != "" {
			rows = append(rows, []string{"add-on", addon.Name + ", chart " + addon.Chart})
		}
	}
	if len(status.Secrets) > 0 {
		rows = append(rows, []string{"secrets", words.List(status.Secrets)})
	}
	rows = append(rows, staleRows(status.Stale)...)
	for _, drift := range status.Drift {
		label := "drift"
		if drift.Expected {
			label = "expected"
		}
		rows = append(rows, []string{label, drift.Path + ": " + drift.Problem})
	}
	if status.Digest != "" && len(status.Drift) == 0 && (status.Disk == nil || len(status.Disk.Hidden) == 0) {
		rows = append(rows, []string{"drift", "none"})
	}
	return rows
}
