package stream

import "os"

// startWriting does nothing, since macOS has no sync_file_range.
func startWriting(*os.File, int64, int64) {}
