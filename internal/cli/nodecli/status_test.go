package nodecli

import (
	"errors"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/slot"
	"github.com/bundler/bundler/internal/node/volume"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

func TestCheckFailsForWhatOnlyADiskCanHaveWrong(t *testing.T) {
	t.Parallel()
	h := ocitest.Must(host.Open(t.TempDir()))
	active := generation.Status{Summary: generation.Summary{Generation: 1, Digest: "sha256:1"}}
	good := nodeStatus{Status: active, Disk: &slot.Status{Staged: &slot.Root{}}, Volumes: []volume.Status{{Path: "/data", Mounted: true, Device: "/dev/sdb"}}}
	if err := good.check(h); err != nil {
		t.Errorf("a disk with only a staged root fails: %v", err)
	}
	fails := func(s nodeStatus, text string) {
		t.Helper()
		if err := s.check(h); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	}
	fails(nodeStatus{Status: active, Disk: &slot.Status{Hidden: []string{"/etc/motd"}}}, "/etc/motd")
	fails(nodeStatus{Status: active, diskErr: errors.New("no ESP")}, "cannot tell")
	fails(nodeStatus{Status: active, volumesErr: errors.New("damaged")}, "the record of its volumes")
	fails(nodeStatus{Status: active, Volumes: []volume.Status{{Path: "/data", Problem: "no drive"}}}, "/data is not mounted: no drive")
	fails(nodeStatus{Status: active, Volumes: []volume.Status{{Path: "/data", Mounted: true}}}, "/data is gone")
	if err := h.Chroot().PutFile(bootspec.NoticeFile, 0o644, []byte("the secret db is missing")); err != nil {
		t.Fatal(err)
	}
	fails(good, "first boot failed: the secret db is missing")
}
