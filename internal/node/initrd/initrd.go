// Package initrd is a disk's /init: it finds the disk, mounts the root and the data partition, and starts systemd.
package initrd

import "os"

// IsInit reports whether the kernel started this program from an initrd.
// The entry point of a container is process 1 too, but has another name.
func IsInit() bool { return os.Getpid() == 1 && len(os.Args) > 0 && os.Args[0] == "/init" }
