package installer

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/node/drive"
	"github.com/bundler/bundler/internal/node/initrd"
)

const (
	poll = 250 * time.Millisecond
	// settleTime is how long the devices must be unchanged. A late disk could make an ambiguous rule look clear.
	settleTime = 10 * time.Second
	// patience is the wait for a missing medium or disk. maxWait ends it even if the devices keep changing.
	patience, maxWait = 90 * time.Second, 5 * time.Minute
)

type candidate struct {
	drive.Drive
	content
}

type choice struct {
	// report has a line for each device.
	report         []string
	target, medium candidate
	// keep says that the target already holds a node, which is to be booted as it is.
	keep bool
	err  error
	// missing says that err may go away as more devices appear.
	missing bool
}

// await returns the choice once the devices have settled.
func (in *Installer) await() choice {
	var chosen time.Time
	for start := in.Now(); ; in.Sleep(poll) {
		busy := in.Scan()
		if disks := initrd.Disks(in.Top); busy || in.changed.IsZero() || !slices.Equal(disks, in.disks) {
			in.changed, in.disks = in.Now(), disks
		}
		still, late := in.Now().Sub(in.changed), in.Now().Sub(start) >= maxWait
		last := still >= patience || late
		// The kernel logs each read that fails, as from a blank disc, so devices that stay the same are read only twice.
		if !last && (still < settleTime || chosen.After(in.changed)) {
			continue
		}
		if c := in.choose(); !c.missing || last {
			return c
		}
		chosen = in.Now()
	}
}

func (in *Installer) choose() (c choice) {
	var media, matched, installed []candidate
	for _, d := range drive.Describe(in.disks) {
		found := candidate{d, in.inspect(d)}
		verdict := cmp.Or(d.Mismatch(in.plan.Rule.DriveRule, "os.install"), imageMismatch(in.plan, d))
		switch {
		case found.holds == thisInstaller:
			media, verdict = append(media, found), found.holds.String()
		// The rule is ignored here, because the kernel may name the disks differently than at the installation.
		case found.holds == thisNode && (!d.Removable || in.plan.Rule.Removable):
			installed, verdict = append(installed, found), found.holds.String()
		case verdict == "":
			matched, verdict = append(matched, found), "fits the rule, and "+found.holds.String()
		}
		c.report = append(c.report, fmt.Sprintf("%s %s", d, verdict))
	}
	switch {
	case len(installed) > 0:
		c.target, c.keep = installed[0], true
	case len(matched) == 0:
		c.missing = true
		c.err = errors.New("no disk fits the rule; correct os.install or, if the disk is not listed, name its controller's driver in os.modules")
	case len(matched) > 1:
		c.err = fmt.Errorf("the rule is ambiguous: %s fit it; narrow os.install, or unplug all but one", names(matched))
	default:
		c.target = matched[0]
		c.keep, c.err = in.checkWipe(c.target)
		if c.err == nil && !c.keep {
			c.medium, c.err = onlyMedium(media)
			c.missing = len(media) == 0
		}
	}
	return c
}

// checkWipe refuses to overwrite what os.install.wipe does not allow. keep means that the disk holds a node to boot.
func (in *Installer) checkWipe(target candidate) (keep bool, err error) {
	switch rule := in.plan.Rule; {
	case target.holds == unreadable:
		return false, fmt.Errorf("%s cannot be read: %w; check the disk and its cable", target.Device, target.err)
	case target.holds == otherData && !rule.WipeData:
		return false, fmt.Errorf("%s holds data; to overwrite it, add data to os.install.wipe, or zero the disk's first and last MiB", target.Device)
	case target.holds == otherNode && !rule.WipeNode && target.err != nil:
		return false, fmt.Errorf("%s may hold a node, but %w; to overwrite it, add node to os.install.wipe", target.Device, target.err)
	default:
		return target.holds == otherNode && !rule.WipeNode, nil
	}
}

func onlyMedium(media []candidate) (candidate, error) {
	if len(media) == 0 {
		return candidate{}, errors.New("the installer's medium is not among the devices; attach the ISO as a CD or write it whole to a stick, or name the drive's driver in os.modules")
	}
	for _, m := range media {
		if m.err != nil {
			return candidate{}, fmt.Errorf("the medium %s is damaged: %w", m.Device, m.err)
		}
		if !reflect.DeepEqual(m.personal, media[0].personal) || !slices.Equal(m.supplies, media[0].supplies) {
			return candidate{}, fmt.Errorf("%s hold this installer with different nodes or tokens, sites or secrets; remove all but one", names(media))
		}
	}
	return media[0], nil
}

func names(all []candidate) string {
	var names []string
	for _, c := range all {
		names = append(names, c.Device)
	}
	return strings.Join(names, " and ")
}
