package osimage

import (
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/build/osimage/kernel"
	"github.com/bundler/bundler/internal/spec/profile"
)

func describeNetboot(prof *profile.Profile, kern *kernel.Kernel) *diskfile.Netboot {
	isAdmin := func(u profile.User) bool { return len(u.SSHKeys) > 0 && (u.Sudo || u.Name == "root") }
	described := &diskfile.Netboot{RAMDisk: kern.ReadsRAMDisk, Admin: slices.ContainsFunc(prof.OS.Users, isAdmin)}
	for _, waiver := range prof.Waive {
		if check, _, _ := strings.Cut(waiver.Name, "/"); check == "secret" {
			described.Waivers = append(described.Waivers, strings.TrimSuffix(waiver.Name, "/"))
		}
	}
	return described
}
