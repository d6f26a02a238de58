package nodecli

import (
	"fmt"

	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/slot"
)

func (s *switchFlags) slotOptions(o generation.Options) slot.Options {
	return slot.Options{Host: o.Host, DryRun: o.DryRun, Reboot: s.reboot, NoStart: o.NoStart, Peers: o.Peers, Reconfigure: o.Reconfigure, WayBack: o.WayBack, Stepf: o.Stepf, Warnf: o.Warnf}
}

func describeRoot(root slot.Root) string {
	text := fmt.Sprintf("%s, in %s", root, root.Slot)
	if root.Site != nil {
		text += ", " + root.Site.String()
	}
	return text
}

// renewalRows describe a change of the site file or of secrets, in which the root stays.
func (s *switchFlags) renewalRows(plan generation.Plan) [][]string {
	rows := [][]string{{"active", describe(plan.To)}, {"node", identity(plan.To)}}
	switch {
	case plan.Unchanged:
		return append(rows, []string{"changes", "none"})
	case s.dryRun && plan.Staged:
		rows[0][0] = "would stage"
	case s.dryRun:
		rows[0][0] = "would activate"
	case plan.Staged:
		rows[0][0] = "staged"
	}
	if plan.From != nil && plan.From.Generation != plan.To.Generation {
		rows = append(rows, []string{"from", describe(*plan.From)})
	}
	return append(rows, s.changeRows(plan)...)
}

func (s *switchFlags) reportSlots(con *cmdutil.Console, plan slot.Plan) error {
	if s.json {
		return cmdutil.PrintJSON(con, plan)
	}
	if plan.Renewal != nil {
		return con.Table(s.renewalRows(*plan.Renewal))
	}
	outcome := map[slot.State]string{slot.Staged: "staged", slot.Pending: "next boot", slot.Trial: "on trial", slot.Good: "running"}[plan.State]
	rows := [][]string{{outcome, describeRoot(plan.To)}}
	if plan.From.Hash != plan.To.Hash {
		rows = append(rows, []string{"from", describeRoot(plan.From)})
	}
	if plan.Repaired {
		rows = append(rows, []string{"repair", "this root's damaged blocks are written again from the update"})
	}
	rows = append(rows, addonRows(plan.Addons, s.dryRun)...)
	switch {
	case plan.Restore != "":
		rows = append(rows, []string{"etcd", "goes back to " + plan.Restore + " at that boot; later changes to the cluster are lost"})
	case plan.Rejoin:
		rows = append(rows, []string{"etcd", "its data is set aside at that boot, and the server rejoins"})
	case plan.Snapshot && s.dryRun:
		rows = append(rows, []string{"etcd", "a snapshot is taken first"})
	case plan.Snapshot && plan.To.Snapshot != nil:
		rows = append(rows, []string{"etcd", plan.To.Snapshot.Path})
	}
	if s.dryRun {
		return con.Table(append(rows, []string{"changes", "none, in a dry run"}))
	}
	if plan.Unchanged {
		rows = append(rows, []string{"changes", "none"})
	}
	switch {
	case plan.Reboot:
		rows = append(rows, []string{"next", "the node reboots"})
	case plan.State == slot.Pending:
		rows = append(rows, []string{"next", "systemctl reboot"})
	case plan.State == slot.Staged:
		rows = append(rows, []string{"next", "once every node has it: bundler-node activate --reboot"})
	}
	return con.Table(rows)
}

func slotRows(status *slot.Status) [][]string {
	rows := [][]string{{"running", describeRoot(status.Running)}}
	if status.State == slot.Trial {
		rows = append(rows, []string{"on trial", "it is kept once the node is healthy; follow it with `journalctl -fu bundler-trial`"})
	}
	for i, root := range []*slot.Root{status.Staged, status.Pending, status.Previous} {
		if root != nil {
			rows = append(rows, []string{[]string{"staged", "next boot", "previous"}[i], describeRoot(*root)})
		}
	}
	if status.Copy != "" {
		rows = append(rows, []string{"copy", "of the running root, in " + string(status.Copy)})
	}
	if status.PreviousSite != nil {
		rows = append(rows, []string{"rollback", "goes back to " + status.PreviousSite.String() + ", and keeps the root"})
	}
	if status.Staged != nil && !status.Supplied {
		rows = append(rows, []string{"images", "RKE2 lacks the staged root's images; `upgrade --stage` adds them"})
	}
	if f := status.Fallback; f != nil {
		rows = append(rows, []string{"fell back", "from " + f.From.String()}, []string{"because", f.Reason})
		if f.Restored != "" {
			rows = append(rows, []string{"etcd", "went back to " + f.Restored})
		}
		rows = append(rows, []string{"remedy", f.Remedy})
	}
	for _, d := range status.Damage {
		rows = append(rows, []string{map[bool]string{false: "damaged", true: "repaired"}[d.Repaired], d.Problem}, []string{"remedy", d.Remedy})
	}
	rows = append(rows, encryptionRows(status.Encryption)...)
	for _, name := range status.Hidden {
		rows = append(rows, []string{"hidden", name + ": a local change hides the root's newer version"})
	}
	return rows
}
