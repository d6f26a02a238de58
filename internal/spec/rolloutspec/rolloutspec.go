// Package rolloutspec defines the names that a rollout's Plans and the nodes that run them share.
package rolloutspec

import "time"

// The Plans keep their names from one rollout to the next, so that applying one replaces the last.
const (
	StagePlan   = "bundler-stage"
	ServersPlan = "bundler-servers"
	AgentsPlan  = "bundler-agents"
)

// DefaultPatience is how long a node has to become healthy after it switches, unless the Plans set a timeout.
const DefaultPatience = 30 * time.Minute

// Labels of a Node.
const (
	OSLabel           = "kubernetes.io/os"
	ControlPlaneLabel = "node-role.kubernetes.io/control-plane"
	EtcdLabel         = "node-role.kubernetes.io/etcd"
)

// The files in a rollout's container image. It has the export of a bundle, of an update, or of both.
const (
	ProgramFile = "bundler-node"
	BundleFile  = "bundle.tar"
	UpdateFile  = "update.tar"
)

// AnnotationCarries marks the index of a rollout's image, and describes for people what it rolls out.
const AnnotationCarries = "bundler.rollout.carries"
