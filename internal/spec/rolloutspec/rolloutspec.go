// Package rolloutspec holds the names on which the writer of a rollout's Plans and the nodes that run them agree.
package rolloutspec

import "time"

// The Plans keep their names from one rollout to the next, so that applying one replaces the last.
const (
	StagePlan   = "bundler-stage"
	ServersPlan = "bundler-servers"
	AgentsPlan  = "bundler-agents"
)

// DefaultPatience is how long a node has to get healthy after its switch, unless the Plans say otherwise.
const DefaultPatience = 30 * time.Minute

// Labels of a Node.
const (
	OSLabel           = "kubernetes.io/os"
	ControlPlaneLabel = "node-role.kubernetes.io/control-plane"
	EtcdLabel         = "node-role.kubernetes.io/etcd"
)

// The files of the image. The last two are exports, of which it has one or both.
const (
	ProgramFile = "bundler-node"
	BundleFile  = "bundle.tar"
	UpdateFile  = "update.tar"
)

// AnnotationCarries says in words, on the image's index, what it rolls out. It also tells the image from others.
const AnnotationCarries = "bundler.rollout.carries"
