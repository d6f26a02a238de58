// Package rolloutspec defines the names that a rollout's Plans and the nodes that run them share.
package rolloutspec

import "time"

// The Plans keep their names from one rollout to the next, so that applying one replaces the last.
const (
	StagePlan   = "bundler-stage"
	ServersPlan = "bundler-servers"
	AgentsPlan  = "bundler-agents"
	// ControlPlanePlan is only in a rollout for split servers.
	ControlPlanePlan = "bundler-control-plane"
)

// Tier is the nodes that one Plan activates.
type Tier string

// The tiers. In a rollout for split servers, Servers are those that run etcd, and ControlPlane are the other servers.
// Otherwise Servers are those that run an API server.
const (
	Servers      Tier = "server"
	ControlPlane Tier = "control-plane"
	Agents       Tier = "agent"
)

// Tiers lists the tiers in the order in which they switch. etcd goes first, because its snapshot from before an upgrade
// is a way back only if no newer API server has written to it.
var Tiers = []Tier{Servers, ControlPlane, Agents}

// Plan returns the name of the tier's Plan.
func (t Tier) Plan() string {
	return map[Tier]string{Servers: ServersPlan, ControlPlane: ControlPlanePlan, Agents: AgentsPlan}[t]
}

// DefaultPatience is how long a node has to become healthy after it switches, unless the Plans set a timeout.
const DefaultPatience = 30 * time.Minute

// Labels of a Node.
const (
	OSLabel           = "kubernetes.io/os"
	ControlPlaneLabel = "node-role.kubernetes.io/control-plane"
	EtcdLabel         = "node-role.kubernetes.io/etcd"
)

// The files in a rollout's container image. Beside the program, it has any of the others.
const (
	ProgramFile = "bundler-node"
	BundleFile  = "bundle.tar"
	UpdateFile  = "update.tar"
	// SitesDir holds NAME.site for each site.
	SitesDir = "sites"
)

// AnnotationCarries marks the index of a rollout's image, and describes for people what it rolls out.
const AnnotationCarries = "bundler.rollout.carries"
