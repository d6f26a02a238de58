package host

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// Login is the path of one of RKE2's kubeconfigs, relative to its data directory.
type Login string

// Only a server has AsAdmin. AsNode may read the machine's own Node and its pods.
const (
	AsAdmin Login = "server/cred/admin.kubeconfig"
	AsNode  Login = "agent/kubelet.kubeconfig"
)

// Kubectl is RKE2's own kubectl, with a login.
type Kubectl struct {
	host  *Host
	login Login
}

// Kubectl returns a client for the cluster's API server.
func (h *Host) Kubectl(login Login) Kubectl { return Kubectl{h, login} }

// Run returns kubectl's standard output. If the server has no such object, the error matches fs.ErrNotExist.
func (k Kubectl) Run(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error) {
	config, err := k.host.inDataDir(string(k.login))
	if err != nil {
		return nil, err
	}
	return k.host.runClient(ctx, Command{
		Program: "kubectl", Args: slices.Concat([]string{"--kubeconfig", config, "--request-timeout=10s"}, args), Stdin: stdin,
		// With no home, as under systemd, kubectl would keep its cache in the working directory.
		Env: []string{"KUBECACHEDIR=/run/bundler-kubectl"},
	})
}

// Get decodes the JSON that `kubectl get` prints for args into the value that into points to.
func (k Kubectl) Get(ctx context.Context, into any, args ...string) error {
	printed, err := k.Run(ctx, nil, append([]string{"get"}, args...)...)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(printed, into); err != nil {
		return fmt.Errorf("kubectl printed no object: %w", err)
	}
	return nil
}

const containerdSocket = "/run/k3s/containerd/containerd.sock"

// Ctr runs RKE2's own ctr on the images that the kubelet sees, and returns its standard output.
func (h *Host) Ctr(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error) {
	return h.runClient(ctx, Command{Program: "ctr", Args: slices.Concat([]string{"--address", containerdSocket, "--namespace", "k8s.io"}, args), Stdin: stdin})
}

// ContainerdStarted returns when RKE2's containerd last started. It is zero under
// another root, before the first start in this boot, and where RKE2 uses another runtime.
func (h *Host) ContainerdStarted() time.Time {
	info, _ := h.Chroot().Stat(containerdSocket)
	if info == nil || !h.Live() {
		return time.Time{}
	}
	return info.ModTime()
}

// runClient runs a program that RKE2 has unpacked from its runtime image.
func (h *Host) runClient(ctx context.Context, command Command) ([]byte, error) {
	name := command.Program
	program, err := h.inDataDir("bin/" + name)
	if err != nil {
		return nil, err
	}
	command.Program, command.Parsed = program, true
	printed, err := h.Run(ctx, command)
	if err != nil {
		return nil, clientError(name + ": " + lastLine(printed, err))
	}
	return printed, nil
}

type clientError string

func (e clientError) Error() string { return string(e) }

func (e clientError) Is(target error) bool {
	return target == fs.ErrNotExist && strings.Contains(string(e), "(NotFound)")
}

func (h *Host) inDataDir(name string) (string, error) {
	s, err := h.settings()
	if err != nil {
		return "", err
	}
	return h.Chroot().Resolve(s.DataDir + "/" + name)
}

const bootIDFile = "/proc/sys/kernel/random/boot_id"

// clusterNode holds the fields of a Kubernetes Node that this package reads.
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
		return fmt.Errorf("%s is not active: %s", role.Unit(), lastLine(printed, err))
	}
	return nil
}

// Healthy checks once that RKE2 is up, and that this machine's Node is Ready in this boot and at this version.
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
	if boot := h.BootID(); boot == "" || info.BootID != boot {
		return fmt.Errorf("the kubelet has not reported on Node %s since this boot", name)
	}
	// Ignore the +rke2rN suffix, since a later release of RKE2 may ship the same build of the kubelet.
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

// lastLine returns the last line that a program printed, or its error if it printed nothing.
func lastLine(printed []byte, err error) string {
	text := strings.TrimSpace(string(printed))
	if text == "" {
		return err.Error()
	}
	return fmt.Sprintf("%.300s", text[strings.LastIndexByte(text, '\n')+1:])
}
