package firstboot

import (
	"encoding/json"

	"github.com/bundler/bundler/internal/artifact/disksettings"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

func readSettings(disk *rootdir.Chroot) (disksettings.Settings, error) {
	data, err := disk.ReadFile(bootspec.SettingsFile)
	if rootdir.Absent(err) {
		return disksettings.Settings{}, failure.Input.Errorf("this machine has no %s, so it does not run from a disk that bundler built; use apply", bootspec.SettingsFile)
	} else if err != nil {
		return disksettings.Settings{}, failure.Input.Errorf("%w; run this as root", err)
	}
	var s disksettings.Settings
	err = json.Unmarshal(data, &s)
	if s.Version > disksettings.Version {
		return disksettings.Settings{}, failure.Input.Errorf("%s has version %d, but this program reads up to %d; build the disk with a bundler and a bundler-node of one release", bootspec.SettingsFile, s.Version, disksettings.Version)
	}
	if err != nil || s.Version < 1 || s.Digest == "" {
		return disksettings.Settings{}, failure.Verification.Errorf("%s is damaged; flash the disk again", bootspec.SettingsFile)
	}
	return s, nil
}
