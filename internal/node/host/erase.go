package host

import (
	"context"
	"regexp"
	"slices"
)

// erase uses rpm because it refuses to remove a package that another needs, where dnf and zypper would remove both.
func (h *Host) erase(names []string, options ...string) Command {
	command := h.rpm(slices.Concat([]string{"--erase"}, options, []string{"--"}, names)...)
	command.Env = append(command.Env, "LC_ALL=C")
	return command
}

// neededBy captures the name of the package in one of rpm's lines about a failed dependency.
var neededBy = regexp.MustCompile(`(?m) is needed by \(installed\) (\S+)-[^\s-]+-[^\s-]+$`)

// eraseUnlessWanted removes packages. If only the bundle's own packages stand in the way, they all stay, and that is no
// error: a bundle leaves out the dependencies that rpm.installed lists.
func (h *Host) eraseUnlessWanted(ctx context.Context, p Packages, names []string, options ...string) error {
	if len(names) == 0 {
		return nil
	}
	command := h.erase(names, options...)
	printed, err := h.Run(ctx, command)
	users := neededBy.FindAllStringSubmatch(string(printed), -1)
	isForeign := func(user []string) bool { return !slices.Contains(p.Wanted, user[1]) }
	if err == nil || len(users) > 0 && !slices.ContainsFunc(users, isForeign) {
		return nil
	}
	return failed(command, printed, err)
}
