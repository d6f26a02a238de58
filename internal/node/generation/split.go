package generation

import (
	"context"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// deploys reports whether this node's RKE2 applies the manifests of its active generation. On a server that runs only
// etcd they lie unused, and the cluster follows those of the other servers.
func (r *run) deploys() bool {
	return r.state.Current != nil && r.state.Current.Role == rke2.Server && r.Host.RunsAPIServer()
}

// checkEtcdGoesFirst keeps a server without etcd from being the first to move up a minor version. Only a server with
// etcd takes a snapshot, and that is a way back only if no newer API server has written before it.
func (r *run) checkEtcdGoesFirst(ctx context.Context, to rke2.Version) error {
	if r.StageOnly || r.Host.JoinAddress() == "" || r.Host.Greet == nil || r.Host.Running(ctx, rke2.Server) != nil {
		return nil //nolint:nilerr // the upgrade may be what repairs a server that is down
	}
	servers, err := r.Host.EtcdServers(ctx)
	if err != nil {
		r.Warnf("%v; unless a server with etcd has been upgraded already, there is no snapshot to go back to", err)
		return ctx.Err()
	}
	for _, version := range servers {
		if version.Minor >= to.Minor {
			return nil
		}
	}
	if len(servers) == 0 {
		return nil
	}
	return failure.Input.Errorf("this server runs no etcd, so it cannot take the snapshot that a way back from RKE2 %s needs; first upgrade %s, which can, and wait until it is healthy",
		to.Series(), words.Either(slices.Sorted(maps.Keys(servers))))
}
