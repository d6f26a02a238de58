// Package agent runs what every node has: containerd, a network for pods, the kubelet and kube-proxy.
package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/config"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/imagestore"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/process"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/release"
)

const (
	containerdSocket = "/run/k3s/containerd/containerd.sock"
	imageSocket      = "/run/k3s/containerd/images.sock"
)

// Agent is the part of one node that runs pods.
type Agent struct {
	Config  config.Config
	Node    config.Identity
	Release release.Release
}

func (a Agent) path(name string) string { return a.Config.Data("agent/" + name) }

// A test host may lack the right to lower an OOM score, and has no AppArmor of its own.
const containerdConfig = `version = 2
root = %q
state = "/run/k3s/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.internal.v1.restart", "io.containerd.snapshotter.v1.aufs"]
grpc.address = %q
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
restrict_oom_score_adj = true
disable_apparmor = true
enable_unprivileged_ports = true
`

// StartContainerd starts it, and returns when it has imported the images.
func (a Agent) StartContainerd(ctx context.Context) (store imagestore.Store, err error) {
	file := a.path("etc/containerd/config.toml")
	settings := fmt.Appendf(nil, containerdConfig, a.path("containerd"), containerdSocket, imagestore.SandboxImage)
	if err := errors.Join(config.Write(file, settings), a.setUpNetwork(ctx)); err != nil {
		return store, err
	}
	if err := process.Keep(a.path("containerd/containerd.log"), process.Real("containerd"), "--config", file); err != nil {
		return store, err
	}
	err = process.Retry(ctx, "containerd", func(ctx context.Context) (err error) {
		store, err = imagestore.Open(ctx, containerdSocket)
		return err
	})
	if err != nil {
		return store, err
	}
	return store, store.Watch(ctx, a.path("images"), a.Release)
}
