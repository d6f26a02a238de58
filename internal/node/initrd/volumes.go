package initrd

import (
	"path"
	"strings"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// OnDataPartition returns the path by which a running node reaches the data partition's own directory at name, even if
// a volume is mounted over it. It returns "" if name is in no writable directory.
func OnDataPartition(mounts bootspec.Mounts, name string) string {
	dir := mounts.WritableAround(name)
	if dir == "" {
		return ""
	}
	return path.Join(writableCopy(DataDir, dir), strings.TrimPrefix(name, dir))
}
