package profile

import (
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/layout"
)

const maxVolumes = 32

var volumesShape = listOf("volumes", "Further drives for data, such as Longhorn's or etcd's. RKE2 starts only once all are mounted.", object("", "",
	text("path", "The directory to mount the drive on, such as /var/lib/longhorn."),
	object("disk", "Chooses the drive, which is formatted only if it is blank. Apart from the system drive, exactly one must match all the keys that are set.", driveKeys...),
))

// beforeVolumes are the directories that a node needs in order to boot to a login while a volume is missing.
var beforeVolumes = []string{
	"/boot", "/dev", "/etc", "/proc", "/root", "/run", "/sys", "/tmp", "/usr/bin", "/usr/lib", "/usr/local/bin", "/usr/local/lib", "/usr/sbin",
	"/var/lib/bundler", "/var/lib/systemd", "/var/log/journal",
}

func readVolumes(system value) (volumes []bootspec.Volume) {
	items := objects(system.Get("volumes"))
	if len(items) > maxVolumes {
		system.Get("volumes").Errorf("%d volumes are listed, and a node can have %d; remove some", len(items), maxVolumes)
		return nil
	}
	for _, item := range items {
		volume := bootspec.Volume{Path: volumePath(item), Disk: volumeRule(item)}
		for _, other := range volumes {
			switch {
			case holds(other.Path, volume.Path) || holds(volume.Path, other.Path):
				item.Get("path").Errorf("%s overlaps the volume at %s; give each volume a directory of its own", volume.Path, other.Path)
			case reflect.DeepEqual(other.Disk, volume.Disk):
				item.Errorf("the volume at %s has the same rule, so neither could tell which drive is its own; narrow both, as by serial or controller", other.Path)
			}
		}
		if volume.Path != "" {
			volumes = append(volumes, volume)
		}
	}
	slices.SortFunc(volumes, func(a, b bootspec.Volume) int { return strings.Compare(a.Path, b.Path) })
	return volumes
}

// holds reports whether name is dir, or lies inside it.
func holds(dir, name string) bool { return dir != "" && strings.HasPrefix(name+"/", dir+"/") }

func volumePath(item value) string {
	const etcd = layout.DataDir + "/server/db/etcd"
	v := item.Get("path")
	if v.Text() == "" {
		item.Errorf("this volume has no path; name the directory to mount it on, such as /var/lib/longhorn")
		return ""
	}
	dir := nodePath(v, "")
	needed := slices.IndexFunc(beforeVolumes, func(name string) bool { return holds(dir, name) || holds(name, dir) })
	switch {
	case needed >= 0:
		v.Errorf("a node needs %s even while a volume is missing; name a directory that holds only data, such as /var/lib/longhorn", beforeVolumes[needed])
	case dir == "/home":
		v.Errorf("a node needs /home for logins even while a volume is missing; name a directory that holds only data, such as /var/lib/longhorn")
	case holds(etcd, dir):
		v.Errorf("RKE2 renames %s when it restores a snapshot, so no volume can be mounted on it or in it; use %s", etcd, path.Dir(etcd))
	default:
		return dir
	}
	return ""
}

func volumeRule(item value) bootspec.DriveRule {
	disk := item.Get("disk")
	rule := driveRule(disk)
	// An empty rule would format whatever blank drive is plugged in next.
	if !slices.ContainsFunc(driveKeys, func(key shape) bool { return key.Key != "removable" && disk.Get(key.Key).IsSet() }) {
		item.Errorf("this volume does not say which drive to use; set a key of disk, as in disk: {serial: S4EV*}")
	}
	if rule.MaxSize > 0 && rule.MaxSize < bootspec.MinVolumeSize {
		disk.Get("maxSize").Errorf("a volume needs a drive of at least %s; raise it", bytesize.Size(bootspec.MinVolumeSize))
	}
	return rule
}
