// Package firstgc delays a program's first garbage collection. Import it for that effect.
//
// Initializing Helm's and Kubernetes' packages allocates about 10 MiB that stay in use. The collector would scan them
// several times before main runs, which is a large part of the CPU time of a short command.
package firstgc

import (
	"os"
	"runtime"
	"runtime/debug"
)

// percent lets the heap reach 16 MiB, since the runtime scales its minimum of 4 MiB by it.
const percent = 400

func init() {
	if os.Getenv("GOGC") != "" {
		return
	}
	// The first collection frees this object, which restores the usual setting. It holds a pointer so that the
	// allocator does not pack it with others.
	runtime.AddCleanup(new(*byte), func(usual int) { debug.SetGCPercent(usual) }, debug.SetGCPercent(percent))
}
