package osimage_test

import (
	"archive/tar"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
)

func TestAVolumeIsCheckedAgainstTheBase(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it builds five bundles")
	}
	t.Parallel()
	const volume = "volumes: [{path: /backup, disk: {serial: a}}]"
	if err := (draft{os: volume, rke2: "config: {etcd-snapshot-dir: /backup/etcd}"}).assemble(t, ""); err != nil {
		t.Errorf("RKE2 may not write to a volume: %v", err)
	}
	expect.Error(t, draft{os: volume, more: "files: [{path: /backup, content: x}]"}.assemble(t, ""), failure.Input, "the bundle has a file at /backup")
	for want, with := range map[string][]fakeos.Member{
		"would hide the base's /backup/old/file": holding("backup/old/file", ""),
		"through a symbolic link to /var":        {{Header: tar.Header{Name: "backup", Typeflag: tar.TypeSymlink, Linkname: "var"}}},
		"waive: disk/volume/backup":              holding("etc/fstab", "LABEL=x /backup/x ext4 nofail 0 2\n"),
	} {
		expect.Error(t, draft{os: volume, with: with}.assemble(t, ""), failure.Input, want)
	}
}
