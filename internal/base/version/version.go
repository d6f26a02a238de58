// Package version says which release of bundler is running.
package version

import (
	"runtime/debug"
	"slices"
)

// Module is the path of bundler's Go module.
const Module = "github.com/bundler/bundler"

// stamped is set with -ldflags "-X github.com/bundler/bundler/internal/base/version.stamped=v1.2.3".
var stamped string

// String returns the version of bundler, also in a program that uses it as a library.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(slices.Clone(info.Deps), &info.Main) {
			if module.Path == Module && module.Version != "" && module.Version != "(devel)" {
				return module.Version
			}
		}
	}
	return "devel"
}
