// Package initrd is /init: it finds the node's disk, mounts the root and the data partition,
// and hands over to systemd.
package initrd

import "os"

// IsInit reports whether the kernel started this program from an initrd.
// The entry point of a container is process 1 too, but has another name.
func IsInit() bool { return os.Getpid() == 1 && len(os.Args) > 0 && os.Args[0] == "/init" }
