package slot

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// atLowPriority runs do on a thread that yields to the workloads. The kernel derives its I/O priority from its niceness.
func atLowPriority(do func() error) error {
	const niceness = 10
	done := make(chan error)
	go func() {
		// The thread stays locked, so that it ends with this goroutine.
		runtime.LockOSThread()
		_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), niceness) // the work matters more than its priority
		done <- do()
	}()
	return <-done
}
