//go:build !linux

package scratch

import "os"

func openUnnamed(string) (*os.File, bool) { return nil, false }
