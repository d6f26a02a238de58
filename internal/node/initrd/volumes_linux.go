package initrd

import (
	"errors"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// coverVolumes mounts an empty, read-only filesystem where each volume belongs, so that nothing is written to the data
// partition in its place. bundler-volumes.service mounts the volume on top. It returns the mount points of both.
func coverVolumes(mounts bootspec.Mounts) (dirs []string) {
	var record bootspec.VolumeRecord
	// The service reports a record that cannot be read.
	err := readJSON(newRoot, bootspec.VolumesFile, bootspec.Version, &record)
	if errors.Is(err, fs.ErrNotExist) && len(mounts.Volumes) == 0 {
		return nil
	}
	err = os.MkdirAll(bootspec.VolumesDir, 0o700)
	for _, dir := range mounts.VolumePaths(record) {
		err = errors.Join(err, mount("bundler-no-volume", newRoot+dir, "tmpfs", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV, "mode=0755,size=4k"))
		dirs = append(dirs, dir, path.Join(bootspec.VolumesDir, bootspec.VolumeLabel(dir)))
	}
	if err != nil {
		logf(levelWarning, "warning: %v", err)
	}
	return dirs
}
