package scratch

import (
	"os"

	"golang.org/x/sys/unix"
)

// openUnnamed makes a file that never has a name, so that not even a dry run or a kill leaves a trace in dir. Some
// filesystems cannot do that.
func openUnnamed(dir string) (*os.File, bool) {
	file, err := os.OpenFile(dir, os.O_RDWR|os.O_EXCL|unix.O_TMPFILE, 0o600)
	return file, err == nil
}
