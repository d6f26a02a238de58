package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/url"
	"os"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/agent"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/config"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/controlplane"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/imagestore"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/release"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/supervisor"
)

// load reads the settings. An agent has use for them too, though not for the rest of a Server.
func load(args []string) (server controlplane.Server, err error) {
	if server.Config, err = config.Load(args); err != nil {
		return server, err
	}
	if address := server.Config.Text("server"); address != "" {
		parsed, err := url.Parse(address)
		if err != nil || parsed.Scheme != "https" || parsed.Port() != supervisor.Port {
			return server, fmt.Errorf("server is %q, not https://HOST:%s", address, supervisor.Port)
		}
		server.Peer = parsed.Hostname()
	}
	server.Node, err = server.Config.Identity()
	return server, err
}

// runNode runs a server or an agent until it is told to stop. The kernel then ends containerd and the kubelet, but no pod.
func runNode(ctx context.Context, claimed release.Release, isServer bool, args []string) error {
	server, err := load(args)
	if err != nil {
		return err
	}
	if isServer && server.Config.Text("cluster-reset") == "true" {
		return restoreSnapshot(ctx, server)
	}
	log.Printf("Starting the stand-in for RKE2 %s", claimed)
	server.Release = claimed.String()
	node := agent.Agent{Config: server.Config, Node: server.Node, Release: claimed}
	if err := imagestore.StageRuntime(server.Config.Data(""), claimed); err != nil {
		return err
	}
	join := server.Start
	if !isServer {
		join = func(ctx context.Context) (supervisor.Credentials, error) { return node.Join(ctx, server.Peer) }
	}
	if err := startAgent(ctx, node, join); err != nil {
		return err
	}
	if isServer {
		if err := server.StartControllers(ctx, os.Getenv("STANDIN_HELM_JOB_IMAGE")); err != nil {
			return err
		}
	}
	if err := notifyReady(); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// startAgent imports the images while the node joins its cluster, and starts the kubelet after both.
func startAgent(ctx context.Context, node agent.Agent, join func(context.Context) (supervisor.Credentials, error)) error {
	var store imagestore.Store
	var importing errgroup.Group
	importing.Go(func() (err error) {
		store, err = node.StartContainerd(ctx)
		return err
	})
	credentials, err := join(ctx)
	var api *rest.Config
	if err == nil {
		api, err = node.AwaitAPI(ctx, credentials)
	}
	if err == nil {
		err = importing.Wait()
	}
	if err != nil {
		return err
	}
	return node.StartKubelet(ctx, api, store)
}

func notifyReady() error {
	log.Print("RKE2 is up and running")
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return nil
	}
	systemd, err := net.Dial("unixgram", socket)
	if err != nil {
		return err
	}
	defer systemd.Close()
	_, err = systemd.Write([]byte("READY=1"))
	return err
}
