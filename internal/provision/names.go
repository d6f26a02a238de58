package provision

const (
	hostsFile  = "/etc/hosts"
	hostsBegin = "# bundler writes these lines at each boot. Add your own below them.\n"
	hostsEnd   = "# End of bundler's lines.\n"
	readyFile  = "/run/bundler/provisioned"
)
