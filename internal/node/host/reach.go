package host

import (
	"context"
	"fmt"
	"regexp"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// refusal matches what kubectl prints when a working API server turns a request down.
var refusal = regexp.MustCompile(`\((NotFound|Forbidden|Unauthorized)\)`)

// ReachAPI fails unless a working API server answers this node.
func (h *Host) ReachAPI(ctx context.Context) error {
	name, err := h.NodeName()
	if err != nil {
		return err
	}
	if _, err := h.Kubectl(AsNode).Run(ctx, nil, "get", "node", name, "-o", "json"); err != nil && !refusal.MatchString(err.Error()) {
		return err
	}
	return nil
}

// CutOff says that the node lacks an API server for a reason that may lie outside it.
type CutOff struct {
	// NoQuorum means that the node has an API server of its own, which cannot work until etcd has a quorum.
	NoQuorum bool
	// Cause is how that showed.
	Cause error
}

func (c *CutOff) Error() string {
	if c.NoQuorum {
		return fmt.Sprintf("etcd has no quorum, so the API server cannot be reached (%v)", c.Cause)
	}
	return fmt.Sprintf("the API server cannot be reached (%v)", c.Cause)
}

func (c *CutOff) Unwrap() error { return c.Cause }

// Explain wraps the failure of a health check in a CutOff, if the rest of the cluster or the network may be to blame.
func (h *Host) Explain(ctx context.Context, role rke2.Role, unhealthy error) error {
	ownAPI := role == rke2.Server && h.RunsAPIServer() && h.RunsEtcd()
	if unhealthy == nil || ownAPI && !h.lacksQuorum(ctx) || h.ReachAPI(ctx) == nil {
		return unhealthy
	}
	return &CutOff{NoQuorum: ownAPI, Cause: unhealthy}
}

var leaderMetric = regexp.MustCompile(`^etcd_server_has_leader ([01])$`)

// lacksQuorum reports whether this server's etcd depends on other members, and has no leader.
func (h *Host) lacksQuorum(ctx context.Context) bool {
	cluster, err := h.EtcdAtRest()
	if err == nil || !h.Live() {
		return len(cluster.Members) > 1
	}
	// The health check may have used up the time, and this request has a timeout of its own.
	return ReportsNoLeader(context.WithoutCancel(ctx), etcdMetrics)
}

// ReportsNoLeader reports whether the metrics of a running etcd say that it has no leader.
func ReportsNoLeader(ctx context.Context, metrics string) bool {
	return findMetric(ctx, metrics, leaderMetric) == "0"
}

// BootID identifies the present boot. It is "" for a node that is not running.
func (h *Host) BootID() string { return h.Chroot().Text(bootIDFile) }
