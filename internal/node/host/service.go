package host

import (
	"context"
	"io"
	"math"
	"os"
	"slices"

	"github.com/bundler/bundler/pkg/store"

	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Stop stops RKE2, if the node is live. Pods keep running.
func (h *Host) Stop(ctx context.Context) error {
	if !h.Live() {
		return nil
	}
	// systemctl fails on a name that it does not know, but not on a pattern that matches nothing.
	return h.Do(ctx, "systemctl", "stop", hostunits.StartUnit+"*", rke2.Server.Unit()+"*", rke2.Agent.Unit()+"*")
}

// Reboot has systemd restart the machine, if the node is live.
func (h *Host) Reboot(ctx context.Context) error {
	if !h.Live() {
		return nil
	}
	return h.Do(ctx, "systemctl", "reboot")
}

// Start finishes a pending restore and starts a live node's RKE2. It does not wait, since a server waits for its peers.
func (h *Host) Start(ctx context.Context, role rke2.Role, restart bool) error {
	if !h.Live() {
		return nil
	}
	commands := [][]string{{"systemctl", "daemon-reload"}}
	if h.Has(rke2.CISSysctls) && onPath("sysctl") {
		// Load only this file, since reloading them all would undo what the kubelet and the CNI have set.
		commands = append(commands, []string{"sysctl", "-p", rke2.CISSysctls})
	}
	if h.Has(rke2.EtcdSysusers) && onPath("systemd-sysusers") {
		commands = append(commands, []string{"systemd-sysusers", rke2.EtcdSysusers})
	}
	if h.Has("/sys/fs/selinux/enforce") && onPath("restorecon") {
		s, err := h.settings()
		if err != nil {
			return err
		}
		// Do not relabel the whole data directory, where containers' files have labels of their own.
		labelled := slices.DeleteFunc([]string{
			tarballBinary, rke2.Prefix + "/lib/systemd", "/etc/systemd/system", "/etc/rancher", "/etc/cni", "/opt/cni",
			s.DataDir + "/agent/images", s.DataDir + "/server/manifests",
		}, func(name string) bool { return !h.Has(name) })
		if len(labelled) > 0 {
			commands = append(commands, append([]string{"restorecon", "-R"}, labelled...))
		}
	}
	for _, command := range commands {
		if err := h.Do(ctx, command[0], command[1:]...); err != nil {
			return err
		}
	}
	if err := h.finishPendingRestore(ctx); err != nil {
		return err
	}
	if err := h.Do(ctx, "systemctl", "restart", "--no-block", hostunits.StartUnit); err != nil || !restart {
		return err
	}
	return h.Do(ctx, "systemctl", "try-restart", "--no-block", role.Unit())
}

const (
	// KeeperUnit runs `bundler-node keep`.
	KeeperUnit = "bundler-keeper.service"
	// ownProgram is a copy of the program that last changed the node, which the bundle's units run. It belongs to no
	// generation, since an older program might not read the node's state after a rollback.
	ownProgram  = "/usr/local/lib/bundler/bundler-node"
	thisProgram = "/proc/self/exe"
)

// InstallProgram copies the running program to the node, and reports whether that changed anything.
func (h *Host) InstallProgram() (changed bool, err error) {
	source, err := os.Open(thisProgram)
	if err != nil {
		return false, err
	}
	defer source.Close()
	copyTo := func(w io.Writer) error {
		_, err := io.Copy(w, io.NewSectionReader(source, 0, math.MaxInt64))
		return err
	}
	var running store.Hasher
	if have, err := h.Chroot().Hash(ownProgram); err == nil && copyTo(&running) == nil && have == running.Blob() {
		return false, nil
	}
	return true, h.Chroot().Write(ownProgram, 0o755, copyTo)
}

// RestartKeeper restarts the keeper, if the node is live.
func (h *Host) RestartKeeper(ctx context.Context) error {
	switch {
	case !h.Live():
		return nil
	case h.Has("/etc/systemd/system/" + KeeperUnit):
		return h.Do(ctx, "systemctl", "restart", "--no-block", KeeperUnit)
	}
	// A bundle from the first release has no such unit, so after a rollback to one the keeper runs as a transient unit.
	if err := h.Do(ctx, "systemctl", "stop", KeeperUnit+"*"); err != nil {
		return err
	}
	return h.Do(ctx, "systemd-run", "--unit", KeeperUnit, "--collect", "--no-block", "--property", "Restart=on-failure", ownProgram, "keep")
}
