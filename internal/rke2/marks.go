package rke2

// Marks that bundler puts on the objects in a server's manifests.
const (
	// RetryAnnotation is "true" on a HelmChart whose failed install or upgrade is to be tried again.
	// Where the release's Helm controller cannot do that, a service on the servers does.
	RetryAnnotation = "bundler.io/retry"
	// PruneLabel stops RKE2 from deleting an object that has left its file, if it is "false".
	PruneLabel = "objectset.rio.cattle.io/prune"
)
