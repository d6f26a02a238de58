package nodecli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/volume"
)

// volumesResult is the output of every volumes command under --json.
type volumesResult struct {
	Volumes []volume.Status `json:"volumes"`
	// Reboot says that the change takes effect at the next boot.
	Reboot bool `json:"reboot,omitempty"`
}

// volumesAction changes the volumes, and reports whether that takes a reboot.
type volumesAction func(ctx context.Context, o volume.Options, args []string) (reboot bool, err error)

func newVolumes(con *cmdutil.Console) *cobra.Command {
	var root rootFlag
	var atBoot, yes bool
	cmd := &cobra.Command{Use: "volumes", Short: "List, mount, adopt or give up the further drives of a disk"}
	add := func(use, short string, act volumesAction) *cobra.Command {
		child := &cobra.Command{Use: use, Short: short, Args: cmdutil.Takes(strings.Fields(use)[1:]...), RunE: func(cmd *cobra.Command, args []string) error {
			h, err := root.openExisting()
			if err != nil {
				return err
			}
			o := volume.Options{Host: h, AtBoot: atBoot, Stepf: con.Stepf, Warnf: con.Warnf}
			var result volumesResult
			// At boot, it is first boot that reports a missing volume.
			if result.Reboot, err = act(cmd.Context(), o, args); err != nil || atBoot {
				return err
			}
			if result.Volumes, err = volume.List(cmd.Context(), h); err != nil {
				return err
			}
			if err := result.print(con); err != nil || cmd.Name() != "mount" {
				return err
			}
			return volume.Ready(cmd.Context(), h)
		}}
		cmd.AddCommand(cmdutil.AddJSON(child))
		return child
	}
	root.register(add("list", "Show each volume, and why it is not mounted", func(context.Context, volume.Options, []string) (bool, error) {
		return false, nil
	}).Flags())
	add("mount", "Mount the missing volumes, and format blank drives for them", func(ctx context.Context, o volume.Options, _ []string) (bool, error) {
		return false, volume.Mount(ctx, o)
	}).Flags().BoolVar(&atBoot, "at-boot", false, "run as at boot: wait for drives, and leave it to first boot to report a missing one")
	add("adopt PATH DRIVE", "Use the volume of another node or an earlier installation, with its data", func(ctx context.Context, o volume.Options, args []string) (bool, error) {
		return volume.Adopt(ctx, o, args[0], args[1])
	})
	add("erase DRIVE", "Give up the volume on a drive, which then counts as blank", func(ctx context.Context, o volume.Options, args []string) (bool, error) {
		return false, volume.Erase(ctx, o, args[0], func(drive string) error {
			if yes {
				return nil
			}
			if !con.Interactive() {
				return failure.Input.Errorf("this would erase the volume on %s, and there is no terminal to ask on; pass --yes", drive)
			}
			return con.Confirm(ctx, "Erase the volume on "+drive+"?", args[0])
		})
	}).Flags().BoolVar(&yes, "yes", false, "erase without asking")
	add("forget PATH", "Stop mounting a volume, and leave its drive as it is", func(ctx context.Context, o volume.Options, args []string) (bool, error) {
		return volume.Forget(ctx, o, args[0])
	})
	return cmd
}

func (r volumesResult) print(con *cmdutil.Console) error {
	rows := volumeRows(r.Volumes)
	if r.Volumes == nil {
		r.Volumes, rows = []volume.Status{}, [][]string{{"volume", "none"}}
	}
	if r.Reboot {
		rows = append(rows, []string{"next", "systemctl reboot"})
	}
	return cmdutil.PrintResult(con, r, rows)
}

func volumeRows(volumes []volume.Status) (rows [][]string) {
	for _, v := range volumes {
		state := "is on " + cmp.Or(v.Device, "a drive that is no longer attached, or no longer the node's")
		if !v.Mounted {
			state = "is not mounted: " + cmp.Or(v.Problem, "this root has no place for it")
		} else if !v.Listed {
			state += ", though os.volumes no longer lists it"
		}
		label := "volume"
		for line := range strings.SplitSeq(v.Path+" "+state, "\n") {
			rows, label = append(rows, []string{label, line}), ""
		}
	}
	return rows
}

func resetVolumeRows(volumes []volume.Status) (rows [][]string) {
	for _, v := range volumes {
		fate := "keeps its data"
		switch {
		case v.EmptiedByReset:
			fate = "is emptied, since it holds RKE2's own state"
		case !v.Listed:
			fate = "is no longer mounted, since os.volumes does not list it; its drive stays as it is"
		case !v.Mounted:
			fate = "is not mounted, and is used again only once you adopt or erase it"
		}
		rows = append(rows, []string{"volume", v.Path + " " + fate})
	}
	return rows
}
