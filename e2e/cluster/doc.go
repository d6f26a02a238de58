// Package cluster tests bundler and bundler-node on a real Kubernetes cluster, which a stand-in for RKE2 starts.
// Its tests have the build tag cluster, and `make e2e-cluster` runs them. See docs/internals/test-cluster.md.
package cluster
