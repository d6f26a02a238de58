// Package lab runs test hosts in Linux namespaces. Each host has systemd as
// PID 1 and an address on one bridge, 192.0.2.0/24, that leads nowhere.
//
// A lab is a tree of processes, each of them the test's own program started again:
//
//	keeper       waits for the test to end, however it ends, and then removes everything
//	└─ hub       PID 1 of the namespaces that hold the bridge; when it dies, the kernel ends every host
//	   └─ power  one for each host: boots it, and boots it again when it reboots
//	      └─ init   prepares the host's file systems and becomes systemd
//
// It needs root. It keeps tests apart from each other and from the machine, but it is no security boundary.
package lab
