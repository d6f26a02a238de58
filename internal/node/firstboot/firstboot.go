// Package firstboot turns a booted disk into a node: it gives the machine its site, name, role, token, secrets and
// address, and activates the bundle in the root.
package firstboot

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/disksettings"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/secrets"
	"github.com/bundler/bundler/internal/node/supply"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

const noticePrefix = "bundler: "

const hardwareClock = "/sys/class/rtc/rtc0/since_epoch"

// machine is one run of FirstBoot.
type machine struct {
	Options
	disksettings.Settings
	disk *rootdir.Chroot
	// root is the ID of the running root, and record lists its site files. site is the one that this run uses.
	root   store.Digest
	record *supply.Record
	site   *site.File
	// stored is the name and role that the node was given before this run.
	stored supply.Identity
	// supplies is what flash left on esp, or nil.
	supplies diskfile.Supplies
	esp      string
	wiped    bool
	// noVolume says which volumes are not mounted.
	noVolume error
}

// FirstBoot runs at every boot to set the node's identity and network and activate the bundle. It is safe to interrupt.
func FirstBoot(ctx context.Context, o Options) (plan generation.Plan, err error) {
	m := &machine{Options: o, disk: o.Host.Chroot().WithContext(ctx)}
	consoleErr := m.openConsole(ctx)
	if m.Settings, err = readSettings(m.disk); err != nil {
		return plan, err
	}
	m.Secrets = secrets.Hashed(m.disk, m.Bundle.Secrets, m.Secrets)
	m.root = RootID(m.disk, m.Digest)
	defer func() { m.notify(err) }()
	if consoleErr != nil {
		return plan, consoleErr
	}
	if err := m.takeWaitingPassword(ctx); err != nil {
		return plan, err
	}
	m.checkClock()
	if err := m.checkDrive(); err != nil {
		return plan, err
	}
	if err := m.arrive(ctx); err != nil {
		return plan, err
	}
	carried, adoption, err := m.prepare(ctx)
	if err != nil {
		return plan, err
	}
	if m.DryRun || m.StageOnly {
		return generation.Adopt(ctx, carried, adoption)
	}
	if m.asksForChange() && m.provisioned() {
		// Check a new name, role or site file first, so that a refused one does not cost a working node its address.
		trial := adoption
		trial.DryRun, trial.Stepf, trial.Warnf = true, nil, nil
		if _, err := generation.Adopt(ctx, carried, trial); err != nil {
			return plan, err
		}
		if err := m.commitSite(adoption.Secrets.For(m.Bundle.Secrets, carried.Identity.Role)); err != nil {
			return plan, err
		}
		carried.SiteJudged = true
	}
	if plan, err = m.adopt(ctx, carried, adoption); err != nil {
		return plan, err
	}
	if err := m.start(ctx, plan, adoption); err != nil || !carried.Running || !plan.Restart {
		return plan, err
	}
	// The site's record comes last, so that a repeated rollback resumes and does not go back twice.
	if err := generation.Restarted(ctx, adoption); err != nil {
		return plan, err
	}
	return plan, m.finishSite()
}

// checkClock reads the hardware clock, since systemd has already advanced an early system clock to its own build date.
func (m *machine) checkClock() {
	if seconds, err := strconv.ParseInt(m.disk.Text(hardwareClock), 10, 64); err == nil && seconds < m.NotBefore {
		m.Warnf("the clock says %s, and this disk is from %s or later; set the clock or os.timeServers, or certificates will not be valid across the cluster",
			time.Unix(seconds, 0).UTC().Format(time.DateOnly), time.Unix(m.NotBefore, 0).UTC().Format(time.DateOnly))
	}
}

func (m *machine) notify(cause error) {
	var text string
	if cause != nil && m.AtBoot {
		// getty takes a backslash as the start of a variable.
		text = noticePrefix + strings.ReplaceAll(cause.Error(), `\`, `\\`) + "\n\n"
	} else if cause != nil || m.DryRun || m.StageOnly || m.disk.Text(bootspec.NoticeFile) == "" {
		return
	}
	_, _ = m.write(bootspec.NoticeFile, 0o644, text) // the journal has the cause anyway
}

func (m *machine) provisioned() bool { return m.disk.Text(hostunits.NodeSettings) != "" }

// start lets RKE2 run, unless that could lose etcd's data, and starts or restarts it where systemd will not.
func (m *machine) start(ctx context.Context, plan generation.Plan, o generation.Options) error {
	if err := generation.AdmitCarried(ctx, o); err != nil {
		return err
	}
	if err := m.forgetLeftCluster(); err != nil {
		return err
	}
	if _, err := m.write(bootspec.ReadyFile, 0o644, string(m.Digest)+"\n"); err != nil || m.NoStart {
		return err
	}
	if !m.AtBoot {
		// The unit may have failed at boot, and this run has fixed the cause.
		m.try(ctx, "systemctl", "reset-failed", bootspec.FirstBootUnit)
		return m.Host.Start(ctx, plan.To.Role, plan.Restart)
	}
	// systemd has not seen the units that were just written: those for one role, or under a /usr/local that is in /var.
	if slices.ContainsFunc(plan.Changes, func(c generation.Change) bool {
		return strings.Contains(c.Path, "/systemd/system/") && !strings.Contains(c.Path, ".wants/")
	}) {
		m.try(ctx, "systemctl", "daemon-reload")
	}
	return nil
}

// try runs a program whose failure is only a warning. It does nothing unless the node is live.
func (m *machine) try(ctx context.Context, program string, args ...string) {
	if !m.Host.Live() {
		return
	}
	if err := m.Host.Do(ctx, program, args...); err != nil {
		m.Warnf("%v", err)
	}
}

// await polls until done. It adds up its pauses and does not read the clock, which may jump during a boot.
func (m *machine) await(ctx context.Context, limit time.Duration, what string, done func() bool) {
	const pause = 250 * time.Millisecond
	for waited := time.Duration(0); waited < limit && !done() && ctx.Err() == nil; waited += pause {
		if waited == 0 {
			m.Stepf("Waiting up to %s for %s", limit, what)
		}
		time.Sleep(pause)
	}
}

// write replaces a file durably, and reports whether it had to.
func (m *machine) write(name string, mode layout.Mode, text string) (bool, error) {
	if old, err := m.disk.ReadFile(name); err == nil && string(old) == text {
		return false, nil
	}
	return true, m.disk.PutFile(name, mode, []byte(text))
}
