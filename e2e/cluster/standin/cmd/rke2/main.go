// Rke2 stands in for RKE2's program on a test host, and starts real components from /opt/standin.
//
//	rke2 server|agent
//	rke2 server --cluster-reset --cluster-reset-restore-path=FILE
//	rke2 etcd-snapshot save [--name NAME]
//	rke2 token rotate --token OLD --new-token NEW
//	rke2 --version
//
// What RKE2 has compiled in, this takes from its environment: STANDIN_RELEASE is
// the release that it claims to be, and STANDIN_HELM_JOB_IMAGE the image of its Helm Jobs.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	helmcontroller "github.com/k3s-io/helm-controller/pkg/app"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/release"
)

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	err := run(ctx, os.Args[1:])
	stopped := ctx.Err() != nil
	stop()
	if err != nil && !stopped {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return errors.New("give a command: server, agent, etcd-snapshot or token")
	}
	// A server starts this as a process of its own, since it exits when it loses its Lease.
	if args[0] == "helm-controller" {
		err := errors.Join(os.Setenv("CATTLE_ELECTION_LEASE_DURATION", "25s"), os.Setenv("CATTLE_ELECTION_RENEW_DEADLINE", "20s"))
		return errors.Join(err, helmcontroller.New().RunContext(ctx, args))
	}
	claimed, err := release.Parse(os.Getenv("STANDIN_RELEASE"))
	if err != nil {
		return fmt.Errorf("STANDIN_RELEASE: %w", err)
	}
	switch {
	case args[0] == "--version" || args[0] == "-v":
		fmt.Printf("rke2 version %s (a stand-in)\n", claimed)
		return nil
	case args[0] == "server" || args[0] == "agent":
		return runNode(ctx, claimed, args[0] == "server", args[1:])
	case args[0] == "etcd-snapshot" && len(args) > 1 && args[1] == "save":
		return saveSnapshot(ctx, args[2:])
	case args[0] == "token" && len(args) > 1 && args[1] == "rotate":
		server, err := load(args[2:])
		if err != nil {
			return err
		}
		return server.RotateToken(ctx)
	}
	return fmt.Errorf("the stand-in for RKE2 has no command %q", args)
}
