package nodecli

import (
	"os"
	"os/signal"
	"syscall"
)

// outliveTerminal lets a change finish when the SSH connection that started it drops,
// since whoever started it may have no way back in to run it again.
func outliveTerminal() {
	// Ignored, not caught, so that the package manager inherits that.
	signal.Ignore(syscall.SIGHUP)
	// Caught, not ignored, so that a pipe in a package's script works as usual.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
}
