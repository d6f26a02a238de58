package hostunits

const (
	// RestorePending exists from the moment that an etcd restore is decided until it has succeeded.
	RestorePending = "/var/lib/bundler/restore-pending.json"
	// RestoreHold is a drop-in for the server's unit. It keeps a boot from starting an older RKE2 on a newer one's data.
	RestoreHold = "[Unit]\nConditionPathExists=!" + RestorePending + "\n"
)
