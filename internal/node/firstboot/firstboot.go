// Package firstboot turns a booted disk into a node: it gives the machine its name, role, token and address, and
// activates the bundle in the root.
package firstboot

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/artifact/disksettings"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const noticePrefix = "bundler: "

const hardwareClock = "/sys/class/rtc/rtc0/since_epoch"

// Options are those of FirstBoot.
type Options struct {
	Host *host.Host
	// Node, Role and Token permanently replace the values that the disk was flashed with.
	Node  string
	Role  rke2.Role
	Token []byte
	// Start and Reconfigure are as in generation.Options.
	Start       generation.Start
	Reconfigure bool
	// AtBoot means that systemd will start the network and RKE2 afterwards. Otherwise a person is running the command,
	// and FirstBoot repairs the node's files and starts both itself.
	AtBoot bool
	// Arrive, if not nil, runs first and handles a change of root. It is slot.Arrive.
	Arrive       func(context.Context) error
	Now          time.Time
	Stepf, Warnf func(string, ...any)
}

// machine is one run of FirstBoot.
type machine struct {
	Options
	disksettings.Settings
	disk *rootdir.Chroot
}

// FirstBoot runs at every boot to set the node's identity and network and activate the bundle. It is safe to interrupt.
func FirstBoot(ctx context.Context, o Options) (plan generation.Plan, err error) {
	m := &machine{Options: o, disk: o.Host.Chroot().WithContext(ctx)}
	if m.Settings, err = readSettings(m.disk); err != nil {
		return plan, err
	}
	defer func() { m.notify(err) }()
	m.checkClock()
	if o.Arrive != nil {
		if err := o.Arrive(ctx); err != nil {
			return plan, err
		}
	}
	if err := m.takePersonal(); err != nil {
		return plan, err
	}
	if m.Start == "" && !m.provisioned() && m.disk.Text(joinFile) != "" {
		m.Start = generation.Join
	}
	id, err := m.identify(ctx)
	if err != nil {
		return plan, err
	}
	carried := generation.Carried{Digest: m.Digest, Config: m.Bundle, Baked: m.Baked, Identity: id, Repair: !o.AtBoot}
	adoption := generation.Options{Host: o.Host, Token: o.Token, Start: m.Start, Reconfigure: o.Reconfigure, Now: o.Now}
	if (m.Node != "" || m.Role != "") && m.provisioned() {
		// Check a new name or role first, so that a refused one does not cost a working node its address.
		trial := adoption
		trial.DryRun = true
		if _, err := generation.Adopt(ctx, carried, trial); err != nil {
			return plan, err
		}
	}
	// The network comes first, so that a person can reach a node that is refused below.
	if err := m.setName(id); err != nil {
		return plan, err
	}
	if err := m.setAddress(ctx, id); err != nil {
		return plan, err
	}
	// The name and role are stored only after this succeeds, so that a refused node can still be given others.
	adoption.Stepf, adoption.Warnf = o.Stepf, o.Warnf
	if plan, err = generation.Adopt(ctx, carried, adoption); err != nil {
		return plan, err
	}
	for file, given := range map[string]string{nameFile: m.Node, roleFile: string(m.Role)} {
		if given == "" {
			continue
		}
		if _, err := m.write(file, 0o644, given+"\n"); err != nil {
			return plan, err
		}
	}
	if err := generation.AdmitCarried(ctx, adoption); err != nil {
		return plan, err
	}
	if _, err := m.write(bootspec.ReadyFile, 0o644, string(m.Digest)+"\n"); err != nil {
		return plan, err
	}
	return plan, m.start(ctx, plan)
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
	} else if cause != nil || m.disk.Text(bootspec.NoticeFile) == "" {
		return
	}
	_, _ = m.write(bootspec.NoticeFile, 0o644, text) // the journal has the cause anyway
}

const remedy = "run `bundler-node first-boot --node NAME --token-file FILE` on it as root, or flash its disk again with those flags"

func (m *machine) identify(ctx context.Context) (inventory.Identity, error) {
	listed, name := m.Bundle.Cluster, cmp.Or(m.Node, m.disk.Text(nameFile))
	byMAC := slices.ContainsFunc(listed.Nodes, func(n inventory.Node) bool { return n.MAC != "" })
	if name == "" && byMAC && !m.provisioned() {
		m.await(ctx, portWait, "a network port that cluster.nodes lists", func() bool {
			macs := m.Host.Facts().MACs
			return slices.ContainsFunc(listed.Nodes, func(n inventory.Node) bool { return slices.Contains(macs, n.MAC) })
		})
	}
	facts := factsOf(m.Host)
	id, err := listed.Identify(name, cmp.Or(m.Role, rke2.Role(m.disk.Text(roleFile))), m.Bundle.RKE2.Role, facts)
	if err != nil {
		return id, failure.Input.Errorf("this node cannot be identified, so RKE2 is not started: %w\n%s", err, remedy)
	}
	if !id.Listed && len(listed.Nodes) > 0 {
		m.Warnf("cluster.nodes does not list this machine, whose MACs are %s", cmp.Or(strings.Join(facts.MACs, ", "), "none"))
	}
	return id, ctx.Err()
}

func factsOf(h *host.Host) inventory.Facts {
	facts := h.Facts()
	// Use only /etc/hostname: the kernel's host name is the base's default, the same on every node. The stored name still
	// identifies a node whose network card was replaced.
	facts.Hostname = h.Hostname()
	return facts
}

func (m *machine) provisioned() bool { return m.disk.Text(hostunits.NodeSettings) != "" }

func (m *machine) start(ctx context.Context, plan generation.Plan) error {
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
