package upstream

import (
	"fmt"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// script returns a program that prints a line, which must hold no single quote.
func script(line string) []byte { return []byte("#!/bin/sh\necho '" + line + "'\n") }

func program(tag string, arch rke2.Arch) []byte {
	return script(fmt.Sprintf("rke2 version %s (a stand-in for linux/%s: it runs no cluster)", tag, arch))
}

func unit(role rke2.Role, prefix string) []byte {
	other := rke2.Agent
	if role == rke2.Agent {
		other = rke2.Server
	}
	return fmt.Appendf(nil, `[Unit]
Description=Stand-in for the RKE2 %[1]s
Wants=network-online.target
After=network-online.target
Conflicts=%[2]s

[Service]
Type=notify
EnvironmentFile=-/etc/default/%%N
EnvironmentFile=-/etc/sysconfig/%%N
EnvironmentFile=-%[3]s/lib/systemd/system/%%N.env
ExecStartPre=-/sbin/modprobe br_netfilter
ExecStartPre=-/sbin/modprobe overlay
ExecStart=%[3]s/bin/rke2 %[1]s
TimeoutStartSec=0
Restart=always
RestartSec=5s
KillMode=process
Delegate=yes
LimitNOFILE=1048576

[Install]
WantedBy=multi-user.target
`, role, other.Unit(), prefix)
}

func tarball(binary, killAll []byte) []member {
	return []member{
		directory("bin/"),
		regular("bin/rke2", 0o755, binary),
		regular("bin/rke2-killall.sh", 0o755, killAll),
		regular("bin/rke2-uninstall.sh", 0o755, script("a stand-in: it removes nothing from /usr/local")),
		directory("lib/"),
		directory("lib/systemd/"),
		directory("lib/systemd/system/"),
		regular("lib/systemd/system/rke2-agent.env", 0o644, []byte("HOME=/root\n")),
		regular("lib/systemd/system/rke2-agent.service", 0o644, unit(rke2.Agent, "/usr/local")),
		regular("lib/systemd/system/rke2-server.env", 0o644, []byte("HOME=/root\n")),
		regular("lib/systemd/system/rke2-server.service", 0o644, unit(rke2.Server, "/usr/local")),
		directory("share/"),
		directory("share/rke2/"),
		regular("share/rke2/LICENSE.txt", 0o644, []byte("A stand-in for RKE2's licence.\n")),
		regular("share/rke2/rke2-cis-sysctl.conf", 0o644, []byte(rke2.CISSysctlsContent)),
	}
}
