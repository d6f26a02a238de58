package volume

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// choice is the drive for a path, which is either the node's own volume or blank, or else why there is none.
type choice struct {
	found
	err error
	// absent means that a drive which has yet to appear could change the choice for the better.
	absent bool
}

// choose returns a choice for each of dirs, by the node's record and then by the rules in volumes. It changes nothing.
func (n *node) choose(dirs []string, volumes []bootspec.Volume, all []found) map[string]choice {
	choices, fitting := map[string]choice{}, map[string][]found{}
	for _, dir := range dirs {
		own, rule := where(all, func(f found) bool { return f.holds == ownVolume && f.isFor(dir) }), ruleFor(volumes, dir)
		switch {
		case len(own) == 1:
			choices[dir] = choice{found: own[0]}
		case len(own) > 1:
			choices[dir] = choice{err: fmt.Errorf("%s are copies of it; unplug all but one", names(own))}
		case rule == nil:
			choices[dir] = choice{absent: true, err: fmt.Errorf("its drive is missing, and this root does not list it; attach the drive, or give its data up with `%s`", forgetCommand(dir))}
		default:
			fitting[dir] = where(all, func(f found) bool { return f.mismatch(*rule) == "" })
		}
	}
	// A drive that is the only one for a volume is no longer a candidate for the others.
	for dir := settled(dirs, fitting); dir != ""; dir = settled(dirs, fitting) {
		only := fitting[dir][0]
		choices[dir] = choice{found: only, err: only.refusal(dir)}
		delete(fitting, dir)
		for other, drives := range fitting {
			fitting[other] = where(drives, func(f found) bool { return f.Device != only.Device })
		}
	}
	for dir, drives := range fitting {
		switch len(drives) {
		case 0:
			choices[dir] = choice{absent: true, err: errors.New("no drive holds it or fits its rule; attach the drive, or a blank one that fits")}
		case 1:
			choices[dir] = choice{absent: true, err: fmt.Errorf("%s is the only drive for another volume too; attach the missing drive, or narrow the rules in os.volumes", drives[0].Device)}
		default:
			choices[dir] = choice{err: fmt.Errorf("the rule is ambiguous: %s fit it; narrow it in os.volumes, or unplug all but one", names(drives))}
		}
	}
	for dir, c := range choices {
		_, known := n.record.Owned[dir]
		c.absent = c.absent || known && c.holds != ownVolume
		if rule := ruleFor(volumes, dir); c.err != nil && rule != nil {
			c.err = fmt.Errorf("%w%s", c.err, listing(all, *rule))
		}
		choices[dir] = c
	}
	return choices
}

// settled returns a path that exactly one drive fits, unless that is also the only drive for another. "" is none.
func settled(dirs []string, fitting map[string][]found) string {
	for _, dir := range dirs {
		rival := func(other string) bool {
			return other != dir && len(fitting[other]) == 1 && fitting[other][0].Device == fitting[dir][0].Device
		}
		if len(fitting[dir]) == 1 && !slices.ContainsFunc(dirs, rival) {
			return dir
		}
	}
	return ""
}

// refusal says why the drive must not be formatted for dir, or is nil if it may be.
func (f found) refusal(dir string) error {
	switch {
	case f.holds == blank:
		return nil
	case f.holds == unreadable:
		return fmt.Errorf("%s cannot be read; check the drive and its cable", f.Device)
	case f.holds == otherData:
		return fmt.Errorf("%s holds data, and is left as it is; to give that up, zero the drive's first and last MiB", f.Device)
	case f.isFor(dir):
		return fmt.Errorf("%s holds this volume of another node, or of an earlier installation; %s", f.Device, f.adoptOrErase(dir))
	}
	return fmt.Errorf("%s holds a volume for another path; attach the right drive, or give its data up with `bundler-node volumes erase %[1]s`", f.Device)
}

func (f found) adoptOrErase(dir string) string {
	erase := fmt.Sprintf("give its data up with `bundler-node volumes erase %s`", f.Device)
	if f.encrypted && !f.opens {
		return "only cryptsetup and the recovery key of that installation open it, so copy off what you need, and " + erase
	}
	return fmt.Sprintf("use its data with `bundler-node volumes adopt %s %s`, or %s", words.Shell(dir), f.Device, erase)
}

func forgetCommand(dir string) string { return "bundler-node volumes forget " + words.Shell(dir) }

// listing has a line for each drive, with why the rule does or does not choose it.
func listing(all []found, rule bootspec.DriveRule) string {
	var lines strings.Builder
	for _, f := range all {
		fmt.Fprintf(&lines, "\n  %s %s", f.Drive, cmp.Or(f.mismatch(rule), "fits the rule, and "+f.holds.String()))
	}
	return lines.String()
}

func names(all []found) string {
	var devices []string
	for _, f := range all {
		devices = append(devices, f.Device)
	}
	return strings.Join(devices, " and ")
}
