package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/controlplane"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/supervisor"
)

func saveSnapshot(ctx context.Context, args []string) error {
	server, err := load(args)
	if err != nil {
		return err
	}
	// RKE2 asks its running server for the snapshot, so it takes none while only etcd is up.
	running, err := net.Dial("tcp", "127.0.0.1:"+supervisor.Port)
	if err != nil {
		return fmt.Errorf("the server is not running: %w", err)
	}
	defer running.Close()
	dir := cmp.Or(server.Config.Text("etcd-snapshot-dir"), server.Config.Data("server/db/snapshots"))
	path, err := server.Etcd().Save(ctx, dir, cmp.Or(server.Config.Text("name"), "on-demand"))
	if err == nil {
		log.Printf("Snapshot %s saved.", path)
	}
	return err
}

func restoreSnapshot(ctx context.Context, server controlplane.Server) error {
	snapshot := server.Config.Text("cluster-reset-restore-path")
	switch {
	case server.Peer != "":
		return errors.New("a cluster cannot be reset while a server to join is set")
	case snapshot == "":
		return errors.New("the stand-in resets a cluster only from a snapshot; give --cluster-reset-restore-path")
	}
	err := server.Etcd().Restore(ctx, snapshot)
	if err == nil {
		log.Print("The cluster has been reset. Start RKE2 here, and remove server/db on the other servers before they rejoin.")
	}
	return err
}
