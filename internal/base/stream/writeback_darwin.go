package stream

import "os"

// macOS has no such call.
func startWriting(*os.File, int64, int64) {}
