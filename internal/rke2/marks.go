package rke2

// Marks that bundler puts on the objects in a server's manifests.
const (
	// RetryAnnotation is "true" on a HelmChart whose failed install or upgrade is to be tried again.
	// Where the release's Helm controller cannot do that, a service on the servers does.
	RetryAnnotation = "bundler.io/retry"
	// PruneLabel, set to "false", stops RKE2 from deleting an object that has left its file.
	PruneLabel = "objectset.rio.cattle.io/prune"
)
