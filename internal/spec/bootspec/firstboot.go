package bootspec

// FirstBootUnit runs `bundler-node first-boot` at every boot.
const FirstBootUnit = "bundler-first-boot.service"

// Paths that the build fills in the read-only root, for bundler-node to read.
const (
	// SettingsFile holds a disksettings.Settings.
	SettingsFile = Dir + "/settings.json"
	// ContentDir holds each file of the bundle, named by its digest.
	ContentDir = Dir + "/content"
	// KeysDir holds the public keys that the root trusts for its updates.
	KeysDir = Dir + "/keys"
)

// Files that first boot writes, and that the root's units and links name.
const (
	// ReadyFile is the condition on which systemd starts RKE2 in this boot.
	ReadyFile = "/run/bundler/provisioned"
	// NoticeFile is shown above the login prompt on every console. A unit's own output reaches only the last one.
	NoticeFile = "/run/bundler/notice.issue"
)

// First boot rewrites the lines of HostsFile between HostsBegin and HostsEnd, and keeps the others.
const (
	HostsFile  = "/etc/hosts"
	HostsBegin = "# bundler writes these lines at each boot. Add your own below them.\n"
	HostsEnd   = "# End of bundler's lines.\n"
)
