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
)

// Login is one of RKE2's kubeconfigs, beneath its data folder.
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

// Kubectl returns the means to reach the cluster's API server.
func (h *Host) Kubectl(login Login) Kubectl { return Kubectl{h, login} }

// Run returns kubectl's standard output. If the server has no such object, the error matches fs.ErrNotExist.
func (k Kubectl) Run(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error) {
	config, err := k.host.inDataDir(string(k.login))
	if err != nil {
		return nil, err
	}
	return k.host.runClient(ctx, Command{
		Program: "kubectl", Args: slices.Concat([]string{"--kubeconfig", config, "--request-timeout=10s"}, args), Stdin: stdin,
		// With no home, as under systemd, kubectl would keep its cache in the working folder.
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
		return nil, clientError(name + ": " + lastWords(printed, err))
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
