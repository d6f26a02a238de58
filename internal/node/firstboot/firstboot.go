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
	// Node, Role and Token replace what the disk was flashed with, for good.
	Node  string
	Role  rke2.Role
	Token []byte
	// Start and Reconfigure are as in node.Options.
	Start       generation.Start
	Reconfigure bool
	// AtBoot says that systemd has yet to start the network and RKE2.
	// Otherwise FirstBoot repairs the node's files, and starts both itself.
	AtBoot bool
	// Arrive, if not nil, deals with a change of root before anything else is done.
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

// FirstBoot gives a node its identity and its network, and makes the root's bundle the
// active one. It runs at every boot, and may be cut short at any point.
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
		// A name that is refused must not take a working node off its address.
		trial := adoption
		trial.DryRun = true
		if _, err := generation.Adopt(ctx, carried, trial); err != nil {
			return plan, err
		}
	}
	// The network comes first, so that a node which is refused below can be reached.
	if err := m.setName(id); err != nil {
		return plan, err
	}
	if err := m.setAddress(ctx, id); err != nil {
		return plan, err
	}
	// A new node that is refused has applied nothing, so it can still take any name and role.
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

// checkClock reads the hardware's clock, since systemd has moved an early system clock up to its own build date.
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
	// The kernel's is the base's default, the same on every node. This one
	// keeps a node its identity when the port with its MAC is replaced.
	facts.Hostname = h.Hostname()
	return facts
}

func (m *machine) provisioned() bool { return m.disk.Text(hostunits.NodeSettings) != "" }

func (m *machine) start(ctx context.Context, plan generation.Plan) error {
	if !m.AtBoot {
		// The run at boot may have failed, which is now put right.
		m.try(ctx, "systemctl", "reset-failed", bootspec.FirstBootUnit)
		return m.Host.Start(ctx, plan.To.Role, plan.Restart)
	}
	// Units are copies where only one role gets them, or where the base keeps /usr/local in /var.
	if slices.ContainsFunc(plan.Changes, func(c generation.Change) bool {
		return strings.Contains(c.Path, "/systemd/system/") && !strings.Contains(c.Path, ".wants/")
	}) {
		m.try(ctx, "systemctl", "daemon-reload")
	}
	return nil
}

// try runs a program that the node can do without, and none for a root that is not this machine's.
func (m *machine) try(ctx context.Context, program string, args ...string) {
	if !m.Host.Live() {
		return
	}
	if err := m.Host.Do(ctx, program, args...); err != nil {
		m.Warnf("%v", err)
	}
}

// await counts its pauses and reads no clock, which may jump during a boot.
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
