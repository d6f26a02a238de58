package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/spec/lock"
)

type lockOptions struct {
	update  updateFlag
	network cmdutil.NetworkFlags
}

func newLock(con *cmdutil.Console) *cobra.Command {
	var o lockOptions
	cmd := &cobra.Command{
		Use:   "lock PROFILE",
		Short: "Pin every download of a profile",
		Long: `Pin every download by URL, size and digest: edge.yaml gets edge.lock beside it.
A pin stays until the profile asks for something else, or until --update. Every
pin that changes is listed, from old to new.`,
		Example: "  bundler lock edge.yaml\n  bundler lock edge.yaml --update\n  bundler lock edge.yaml --update rke2",
		RunE: func(cmd *cobra.Command, args []string) error {
			args = o.update.takeNames(args)
			if err := cmdutil.Takes("PROFILE")(cmd, args); err != nil {
				return err
			}
			return o.run(cmd.Context(), con, args[0])
		},
	}
	o.update.flags = cmd.Flags()
	cmd.Flags().VarPF(&o.update, "update", "", "pin everything afresh, or only `NAME`: rke2, rpm, cniPlugins, images, os or an add-on; repeatable").NoOptDefVal = resolve.All
	cmdutil.AddJSON(cmd)
	o.network.Register(cmd.Flags())
	o.network.RegisterOffline()
	return cmd
}

func (o *lockOptions) run(ctx context.Context, con *cmdutil.Console, path string) error {
	project, err := projectAt(path, con, &o.network)
	if err != nil {
		return err
	}
	result, err := build.Lock(ctx, project, o.update.names)
	if err != nil {
		return err
	}
	report := reportLock(ctx, con, result)
	if con.JSON {
		return cmdutil.PrintJSON(con, report)
	}
	return report.print(con, result)
}

func describeLock(result build.Locked) string {
	switch {
	case result.Previous == nil:
		return result.LockPath + " (new; commit it with the profile)"
	case !result.Changed:
		return result.LockPath + " (unchanged)"
	}
	return result.LockPath + " (updated)"
}

func describeRelease(locked, previous *lock.Lock) string {
	text := locked.RKE2.Version.String()
	if locked.RKE2.Channel != "" {
		text += ", from the channel " + string(locked.RKE2.Channel)
	}
	if previous != nil && previous.RKE2.Version != locked.RKE2.Version {
		text += " (was " + previous.RKE2.Version.String() + ")"
	}
	return text
}

// updateFlag is --update. Its optional value may follow after a space, and pflag then leaves it among the arguments.
type updateFlag struct {
	flags *pflag.FlagSet
	names []string
	// next holds, for each name, how many arguments came before its flag.
	next []int
}

func (u *updateFlag) String() string { return "" }
func (u *updateFlag) Type() string   { return "name" }

func (u *updateFlag) Set(name string) error {
	u.names, u.next = append(u.names, name), append(u.next, u.flags.NArg())
	return nil
}

// takeNames gives each bare --update the argument after it, unless that is needed as the profile.
func (u *updateFlag) takeNames(args []string) []string {
	args = slices.Clone(args)
	taken := len(args)
	for i, at := range slices.Backward(u.next) {
		if u.names[i] == resolve.All && at < taken && len(args) > 1 {
			u.names[i], taken = args[at], at
			args = slices.Delete(args, at, at+1)
		}
	}
	return args
}
