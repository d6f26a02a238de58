package host

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	db      = layout.DataDir + "/server/db"
	stopAll = "systemctl stop bundler-start.service* rke2-server.service* rke2-agent.service*"
	reset   = "ROOT/usr/bin/rke2 server --cluster-reset --cluster-reset-restore-path=/saved --etcd-s3=false --server="
)

func TestSnapshotKeepsAPrivateCopyOfTheNewFile(t *testing.T) {
	f := newFixture(t, false, files{
		rke2.ConfigFile: "etcd-snapshot-dir: /first\n", rke2.ConfigFile + ".d/50.yml": "\ufeffetcd-snapshot-dir: '/backup'\r\n",
		"backup/up-node-9": "earlier",
	})
	f.respond = func(Command) (string, error) {
		f.put(files{"backup/up-node-2.zip": "state", "backup/weekly-node-3": "scheduled"})
		return "", nil
	}
	path, err := f.Snapshot(t.Context(), rke2.Tarball, "up")
	must(t, err)
	f.ran("ROOT/usr/local/bin/rke2 etcd-snapshot save --name up --data-dir ROOT/var/lib/rancher/rke2 " +
		"--config ROOT/etc/rancher/rke2/config.yaml --etcd-snapshot-dir ROOT/backup")
	must(t, os.RemoveAll(f.Root+"/backup"))
	f.holds(path, "state")
	if info, err := os.Stat(f.Root + snapshotDir + "/up-node-2.zip"); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v, want mode 0600", info, err)
	}
}

func TestNoSnapshotIsAFailureOnlyWithEtcdData(t *testing.T) {
	for reason, result := range map[string]error{"connection refused": errExit, "left no new file": nil} {
		f := newFixture(t, true, files{db + "/snapshots/up-node-1": "earlier"})
		f.respond = func(Command) (string, error) { return "connection refused", result }
		if path, err := f.Snapshot(t.Context(), rke2.RPM, "up"); path != "" || err != nil {
			t.Errorf("a server that never ran gave %q, %v", path, err)
		}
		f.ran("ROOT/usr/bin/rke2 etcd-snapshot save --name up")
		f.put(files{db + "/etcd/member/wal": ""})
		_, err := f.Snapshot(t.Context(), rke2.RPM, "up")
		says(t, err, reason)
	}
}

func TestAnExternalDatastoreIsTheUsersToBackUp(t *testing.T) {
	f := newFixture(t, true, files{rke2.ConfigFile: "datastore-endpoint: postgres://db\n"})
	_, saving := f.Snapshot(t.Context(), rke2.RPM, "up")
	restoring := f.RestoreSnapshot(t.Context(), Restore{Install: rke2.RPM, Snapshot: "/saved"})
	if !errors.Is(saving, ErrExternalDatastore) || !errors.Is(restoring, ErrExternalDatastore) {
		t.Errorf("got %v and %v", saving, restoring)
	}
	f.ran()
}

func TestAnInterruptedRestoreHoldsTheServerUntilARerun(t *testing.T) {
	f := newFixture(t, true, files{"saved": "state"})
	says(t, f.RestoreSnapshot(t.Context(), Restore{Install: rke2.RPM, Snapshot: "/lost"}), "/lost")
	f.ran()
	f.respond = func(command Command) (string, error) {
		if slices.Contains(command.Args, "--cluster-reset") {
			f.put(files{db + "/reset-flag": ""})
			return "cut short", errExit
		}
		return "", nil
	}
	says(t, f.RestoreSnapshot(t.Context(), Restore{Install: rke2.RPM, Snapshot: "/saved"}), "cut short")
	f.ran(stopAll, "ROOT/usr/bin/rke2-killall.sh", reset)
	if !f.Has(hostunits.RestorePending) || !f.Has(holdFile) {
		t.Error("nothing holds the server back")
	}
	f.respond = nil
	must(t, f.RestoreSnapshot(t.Context(), Restore{Install: rke2.RPM, Snapshot: "/saved"}))
	if f.Has(hostunits.RestorePending) || f.Has(holdFile) || f.Has(db+"/reset-flag") {
		t.Error("the interrupted restore left files")
	}
}

func TestARestoreUnderAnotherRootWaitsForTheLiveNode(t *testing.T) {
	f := newFixture(t, false, files{"saved": "state"})
	if err := f.RestoreSnapshot(t.Context(), Restore{Install: rke2.RPM, Snapshot: "/saved"}); !errors.Is(err, ErrRestorePending) {
		t.Fatal(err)
	}
	f.ran()
	f.live = true
	const reload, start = "systemctl daemon-reload", "systemctl restart --no-block bundler-start.service"
	must(t, f.Start(t.Context(), rke2.Server, false))
	f.ran(reload, stopAll, "ROOT/usr/bin/rke2-killall.sh", reset, start)
	must(t, f.Start(t.Context(), rke2.Server, false))
	f.ran(reload, start)
}

func TestOtherServersSetEtcdAsideAndLoseNothing(t *testing.T) {
	f := newFixture(t, false, files{db + "/etcd/wal": "now", db + "/etcd-before-rollback-1/wal": "earlier"})
	for range 2 {
		must(t, f.Rejoin(t.Context(), rke2.Tarball, nil))
	}
	f.holds(db+"/etcd/wal", "")
	f.holds(db+"/etcd-before-rollback-1/wal", "earlier")
	f.holds(db+"/etcd-before-rollback-2/wal", "now")
	f.ran()
}
