package host

import (
	"context"
	"fmt"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"
)

const bootIDFile = "/proc/sys/kernel/random/boot_id"

// clusterNode is the part of a Kubernetes Node that says what it is and how it fares.
type clusterNode struct {
	Metadata struct {
		Name   string
		Labels map[string]string
	}
	Status struct {
		Addresses  []nodeAddress
		Conditions []struct{ Type, Status, Message string }
		NodeInfo   struct{ BootID, KubeletVersion string }
	}
}

type nodeAddress struct{ Type, Address string }

// Running fails unless RKE2 has finished starting in this role.
func (h *Host) Running(ctx context.Context, role rke2.Role) error {
	// Just after a switch, the old process is still active while its restart waits in the queue.
	if printed, _ := h.Run(ctx, Command{Program: "systemctl", Args: []string{"list-jobs", "--no-legend", "--full", role.Unit()}}); strings.Contains(string(printed), role.Unit()) {
		return fmt.Errorf("%s is not active: systemd has yet to start or stop it", role.Unit())
	}
	if printed, err := h.Run(ctx, Command{Program: "systemctl", Args: []string{"is-active", role.Unit()}}); err != nil {
		return fmt.Errorf("%s is not active: %s", role.Unit(), lastWords(printed, err))
	}
	return nil
}

// Healthy looks once whether RKE2 is up and this machine's Node is Ready, in this
// boot and at this version. The error says what is lacking.
func (h *Host) Healthy(ctx context.Context, role rke2.Role, version rke2.Version) error {
	if err := h.Running(ctx, role); err != nil {
		return err
	}
	name, err := h.NodeName()
	if err != nil {
		return err
	}
	var node clusterNode
	if err := h.Kubectl(AsNode).Get(ctx, &node, "node", name, "-o", "json"); err != nil {
		return fmt.Errorf("cannot read Node %s: %w", name, err)
	}
	info := node.Status.NodeInfo
	// A Node stays Ready for a while after its machine has gone down.
	if boot := h.Chroot().Text(bootIDFile); boot == "" || info.BootID != boot {
		return fmt.Errorf("the kubelet has not reported on Node %s since this boot", name)
	}
	// The suffix is that of the kubelet's own build, which a later release of RKE2 may reuse.
	if runs, err := rke2.ParseVersion(info.KubeletVersion); err != nil || runs.Series() != version.Series() || runs.Patch != version.Patch {
		return fmt.Errorf("the kubelet of Node %s is %s, not %s", name, info.KubeletVersion, version.Kubernetes())
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type != "Ready" {
			continue
		}
		if condition.Status == "True" {
			return nil
		}
		return fmt.Errorf("the Node %s is not Ready: %.200s", name, condition.Message)
	}
	return fmt.Errorf("the Node %s is not Ready", name)
}

// lastWords is the last line that a program printed, or else how it failed.
func lastWords(printed []byte, err error) string {
	text := strings.TrimSpace(string(printed))
	if text == "" {
		return err.Error()
	}
	return fmt.Sprintf("%.300s", text[strings.LastIndexByte(text, '\n')+1:])
}
