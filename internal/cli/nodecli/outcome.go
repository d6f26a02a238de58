package nodecli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/imagestore"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func describe(s generation.Summary) string {
	text := fmt.Sprintf("generation %d: %s %s, RKE2 %s", s.Generation, s.Name, s.Digest.Short(), s.RKE2)
	if s.Site != "" {
		text += ", " + site.Summary{Name: s.Site, Revision: s.SiteRevision}.String()
	}
	return text
}

func identity(s generation.Summary) string {
	return cmp.Or(s.Node, "this machine") + ", as " + string(s.Role)
}

// report prints the plan of a switch. A dry run also lists each path that would change.
func (s *switchFlags) report(con *cmdutil.Console, cmd *cobra.Command, plan generation.Plan, o generation.Options) error {
	if s.json {
		return cmdutil.PrintJSON(con, plan)
	}
	outcome := "active"
	switch {
	case plan.Unchanged:
		outcome = "unchanged"
	case s.dryRun && plan.Staged:
		outcome = "would stage"
	case s.dryRun:
		outcome = "would activate"
	case plan.Staged:
		outcome = "staged"
	}
	who := identity(plan.To)
	if plan.Joins {
		who += "; it joins a cluster"
	} else if plan.To.Role == "server" {
		who += "; it starts its cluster"
	}
	rows := [][]string{{outcome, describe(plan.To)}, {"digest", string(plan.To.Digest)}, {"node", who}}
	if plan.Unchanged {
		return con.Table(rows)
	}
	if plan.From != nil && plan.From.Generation != plan.To.Generation {
		rows = append(rows, []string{"from", describe(*plan.From)})
	}
	rows = append(rows, s.changeRows(plan)...)
	switch program := cmd.Root().Name(); {
	case s.dryRun:
	case plan.Staged:
		rows = append(rows, []string{"next", "once every node has it: " + program + " activate"})
	case o.Host.Live() && !o.NoStart:
		rows = append(rows, []string{"next", "bundler-node health --wait 15m; meanwhile, journalctl -fu " + plan.To.Role.Unit()})
	}
	return con.Table(rows)
}

func (s *switchFlags) changeRows(plan generation.Plan) [][]string {
	rows := [][]string{{"changes", words.Count(len(plan.Changes), "path") + ", taking " + bytesize.Size(plan.Bytes)}}
	if s.dryRun {
		for _, change := range plan.Changes {
			rows = append(rows, []string{"  " + string(change.Action), change.Path})
		}
	}
	if plan.To.Role == rke2.Server {
		rows = append(rows, addonRows(plan.Addons, s.dryRun)...)
	}
	for _, name := range plan.Retagged {
		when := "names the bundle's content from now on"
		if plan.Staged || s.dryRun {
			when = "will name other content after the switch"
		}
		rows = append(rows, []string{"image", name + " " + when})
	}
	rows = append(rows, staleRows(plan.Stale)...)
	for _, pkg := range plan.Packages {
		rows = append(rows, []string{"package", pkg.Name + "-" + pkg.Version + "." + pkg.Arch})
	}
	if len(plan.RemovePackages) > 0 {
		rows = append(rows, []string{"remove", strings.Join(plan.RemovePackages, ", ")})
	}
	if plan.Snapshot && s.dryRun {
		rows = append(rows, []string{"etcd", "a snapshot is taken first"})
	} else if plan.Snapshot {
		rows = append(rows, []string{"etcd", cmp.Or(plan.To.Snapshot, "no snapshot was taken, since this server has no etcd data of its own")})
	}
	if plan.Restore != "" {
		rows = append(rows, []string{"etcd", "goes back to " + plan.Restore + "; later changes to the cluster are lost"})
	}
	if plan.Rejoin {
		rows = append(rows, []string{"etcd", "its data is set aside, and the server rejoins"})
	}
	for _, edit := range plan.Edits {
		rows = append(rows, []string{"edited", edit.Path + " is replaced, and a copy is kept as " + edit.Saved})
	}
	if plan.Restart && plan.From != nil {
		rows = append(rows, []string{"RKE2", "needs a restart for this, which happens unless --root or --no-start is given"})
	}
	return rows
}

const leftNote = "has left the profile, and was not uninstalled; to uninstall it, list it with `state: absent`"

// addonRows lists the add-ons that change or, if all is set, every add-on.
func addonRows(changes []generation.AddonChange, all bool) (rows [][]string) {
	for _, change := range changes {
		text := change.Name + ": " + string(change.Action)
		switch {
		case change.Action == generation.Unchanged && !all:
			continue
		case change.Action == generation.Left:
			text += " as it is"
		}
		if change.From != "" && change.To != "" && change.From != change.To {
			text += ", chart " + change.From + " -> " + change.To
		} else if chart := cmp.Or(change.To, change.From); chart != "" {
			text += ", chart " + chart
		}
		rows = append(rows, []string{"add-on", text})
	}
	return rows
}

func staleRows(workloads []imagestore.Workload) (rows [][]string) {
	for _, w := range workloads {
		rows = append(rows, []string{"stale", fmt.Sprintf("%s still runs the old content of %s; restart it once every node has switched", w, w.Image)})
	}
	return rows
}
