package bootspec

import "regexp"

// NeedsPasswordFile is in a root that, until its first boot has succeeded, lets nobody in without a console password.
// A root with `os.login: none` never has it.
const NeedsPasswordFile = Dir + "/needs-password"

// SSHDropIns is a directory of settings for sshd. They count only if SSHIncludesDropIns matches sshd_config.
const SSHDropIns = "/etc/ssh/sshd_config.d"

var (
	// SSHConfigs lists the places of sshd_config. The first that exists counts.
	SSHConfigs = []string{"/etc/ssh/sshd_config", "/usr/etc/ssh/sshd_config"}
	// SSHIncludesDropIns matches an sshd_config that reads SSHDropIns.
	SSHIncludesDropIns = regexp.MustCompile(`(?mi)^\s*Include\s+"?/etc/ssh/sshd_config\.d/\*\.conf`)
)
