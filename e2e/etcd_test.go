//go:build e2e

package e2e

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/pkg/layout"
)

// A disk reads and copies etcd's database with no help from etcd, so etcd itself must vouch for the result.
func TestEtcdRestoresACopyOfItsDatabaseAtRest(t *testing.T) {
	h, ports := ocitest.Must(host.Open(t.TempDir())), unusedPorts(t, 4)
	client, peer, metrics := "http://127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1], "http://127.0.0.1:"+ports[2]
	members := []string{"--initial-advertise-peer-urls", peer, "--initial-cluster", "default=" + peer}
	etcdctl := func(args ...string) string {
		return run(t, "etcdctl", append([]string{"--endpoints", client}, args...)...)
	}
	// serve returns a function that cuts the power.
	serve := func(dir string) func() {
		ctx, kill := context.WithCancel(t.Context())
		cmd := exec.CommandContext(ctx, need(t, "etcd"), append(members, "--data-dir", dir, "--listen-client-urls", client,
			"--advertise-client-urls", client, "--listen-peer-urls", peer, "--listen-metrics-urls", metrics)...)
		check(t, cmd.Start())
		stop := func() { kill(); _ = cmd.Wait() }
		t.Cleanup(stop)
		eventually(t, func() error {
			if host.ReportedEtcdVersion(t.Context(), metrics+"/metrics") == nil {
				return errors.New("etcd reports no version of its cluster")
			}
			return nil
		})
		return stop
	}
	data := h.Root + layout.DataDir + "/server/db/etcd"

	stop := serve(data)
	reported := host.ReportedEtcdVersion(t.Context(), metrics+"/metrics")
	etcdctl("put", "object", "written earlier")
	// etcd commits its database ten times a second, and before it makes a snapshot.
	etcdctl("snapshot", "save", filepath.Join(t.TempDir(), "snapshot"))
	if _, err := h.EtcdAtRest(); err == nil {
		t.Error("the database of a running etcd was read")
	}
	stop()
	if cluster, err := h.EtcdAtRest(); err != nil || !slices.Equal(cluster.Members, []string{"127.0.0.1"}) || !cluster.Version.Equal(reported) || !h.HasEtcdData() {
		t.Fatalf("got %+v, %v; etcd reported %s", cluster, err, reported)
	}

	restored := filepath.Join(t.TempDir(), "restored")
	etcdctl(append([]string{"snapshot", "restore", h.Root + ocitest.Must(h.CopyEtcd("copy")), "--data-dir", restored}, members...)...)
	stop = serve(restored)
	if got := strings.TrimSpace(etcdctl("get", "object", "--print-value-only")); got != "written earlier" {
		t.Errorf("the restored etcd has %q", got)
	}
	stop()

	stop = serve(data)
	etcdctl("member", "add", "second", "--learner", "--peer-urls", "http://127.0.0.1:"+ports[3])
	etcdctl("snapshot", "save", filepath.Join(t.TempDir(), "snapshot"))
	stop()
	if cluster, err := h.EtcdAtRest(); err != nil || len(cluster.Members) != 2 {
		t.Errorf("with a server that is joining, got %+v, %v", cluster, err)
	}
}
