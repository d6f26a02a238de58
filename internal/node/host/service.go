package host

import (
	"context"
	"slices"

	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Stop stops RKE2, if the node is live. Pods keep running.
func (h *Host) Stop(ctx context.Context) error {
	if !h.Live() {
		return nil
	}
	// systemctl fails on a name that it does not know, but not on a pattern that matches nothing.
	return h.run(ctx, "systemctl", "stop", hostunits.StartUnit+"*", rke2.Server.Unit()+"*", rke2.Agent.Unit()+"*")
}

// Reboot has systemd restart the machine, if the node is live.
func (h *Host) Reboot(ctx context.Context) error {
	if !h.Live() {
		return nil
	}
	return h.run(ctx, "systemctl", "reboot")
}

// Start finishes a pending restore and has systemd start RKE2, if the node is live.
// It does not wait: a server is not ready until its peers are, which may be never.
func (h *Host) Start(ctx context.Context, role rke2.Role, restart bool) error {
	if !h.Live() {
		return nil
	}
	commands := []Command{{Program: "systemctl", Args: []string{"daemon-reload"}}}
	if h.Chroot().Has(rke2.CISSysctls) && onPath("sysctl") {
		// Only this file: reloading them all would undo what the kubelet and the CNI have set.
		commands = append(commands, Command{Program: "sysctl", Args: []string{"-p", rke2.CISSysctls}})
	}
	if h.Chroot().Has(rke2.EtcdSysusers) && onPath("systemd-sysusers") {
		commands = append(commands, Command{Program: "systemd-sysusers", Args: []string{rke2.EtcdSysusers}})
	}
	if h.Chroot().Has("/sys/fs/selinux/enforce") && onPath("restorecon") {
		s, err := h.settings()
		if err != nil {
			return err
		}
		// Not all of the data folder: containers' files there carry labels of their own.
		labelled := slices.DeleteFunc([]string{
			tarballBinary, rke2.Prefix + "/lib/systemd", "/etc/systemd/system", "/etc/rancher", "/etc/cni", "/opt/cni",
			s.DataDir + "/agent/images", s.DataDir + "/server/manifests",
		}, func(name string) bool { return !h.Chroot().Has(name) })
		if len(labelled) > 0 {
			commands = append(commands, Command{Program: "restorecon", Args: append([]string{"-R"}, labelled...)})
		}
	}
	for _, command := range commands {
		if _, err := h.output(ctx, command); err != nil {
			return err
		}
	}
	if err := h.finishPendingRestore(ctx); err != nil {
		return err
	}
	if err := h.run(ctx, "systemctl", "restart", "--no-block", hostunits.StartUnit); err != nil || !restart {
		return err
	}
	return h.run(ctx, "systemctl", "try-restart", "--no-block", role.Unit())
}
