package profile_test

import (
	"reflect"
	"regexp"
	"testing"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

func TestVolumes(t *testing.T) {
	got := mustLoad(t, minimal+`os: {volumes: [{path: /var/lib/rancher/, disk: {minSize: 1GB}}, {path: /data, disk: {serial: ["S4EV*"]}}]}`).OS.Volumes
	want := []bootspec.Volume{
		{Path: "/data", Disk: bootspec.DriveRule{Serials: []string{"S4EV*"}}}, {Path: "/var/lib/rancher", Disk: bootspec.DriveRule{MinSize: 1e9}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%+v", got)
	}
	const disk = ", disk: {serial: a}}"
	for text, want := range map[string]string{
		"{disk: {serial: a}}": "has no path", "{path: data" + disk: "absolute", "{path: /" + disk: "absolute",
		"{path: /var" + disk: "needs /var/lib/bundler", "{path: /etc/data" + disk: "needs /etc", "{path: /usr" + disk: "needs /usr/bin", "{path: /home" + disk: "logins",
		"{path: /var/lib/rancher/rke2/server/db/etcd" + disk: "use /var/lib/rancher/rke2/server/db",
		"{path: /data}":                                          "does not say which drive",
		"{path: /data, disk: {removable: true}}":                 "does not say which drive",
		"{path: /data, disk: {maxSize: 200MB}}":                  "at least 272",
		"{path: /data, disk: {serial: a, wipe: data}}":           "wipe",
		"{path: /a/b" + disk + ", {path: /a, disk: {serial: b}}": "overlaps the volume at /a/b",
		"{path: /a" + disk + ", {path: /a/, disk: {serial: b}}":  "overlaps the volume at /a",
		"{path: /a" + disk + ", {path: /ab" + disk:               "the same rule",
	} {
		_, _, err := load(t, minimal+"os: {volumes: ["+text+"]}")
		if err == nil || !regexp.MustCompile(`^p\.yaml:4:\d+: os\.volumes[^\n]*`+want+`[^\n]*$`).MatchString(err.Error()) {
			t.Errorf("%s: %v", text, err)
		}
	}
}
