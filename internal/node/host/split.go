package host

import (
	"context"
	"fmt"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// RunsAPIServer reports whether a server with the node's present settings has an API server of its own. RKE2 applies
// the manifests and runs the Helm controller only on such a server.
func (h *Host) RunsAPIServer() bool {
	config, _ := ReadConfig(h)
	return config.Runs(rke2.APIServer)
}

// EtcdServers asks the cluster for the version of each server that runs etcd, by the name of its Node.
func (h *Host) EtcdServers(ctx context.Context) (map[string]rke2.Version, error) {
	var nodes struct{ Items []clusterNode }
	if err := h.Kubectl(AsAdmin).Get(ctx, &nodes, "nodes", "-o", "json"); err != nil {
		return nil, fmt.Errorf("cannot list the cluster's nodes: %w", err)
	}
	versions := map[string]rke2.Version{}
	for _, node := range nodes.Items {
		_, etcd := node.Metadata.Labels["node-role.kubernetes.io/etcd"]
		if version, err := rke2.ParseVersion(node.Status.NodeInfo.KubeletVersion); etcd && err == nil {
			versions[node.Metadata.Name] = version
		}
	}
	return versions, nil
}
