//go:build e2e

package e2e

import (
	"errors"
	"os/exec"
	"testing"

	"github.com/bundler/bundler/internal/node/host"
)

// A trial excuses a server whose etcd lacks a quorum, so etcd itself must vouch for how that is found out.
func TestEtcdReportsNoLeaderUntilItHasAQuorum(t *testing.T) {
	var urls []string
	for _, port := range unusedPorts(t, 6) {
		urls = append(urls, "http://127.0.0.1:"+port)
	}
	serve := func(name, client, peer, metrics string) {
		cmd := exec.CommandContext(t.Context(), need(t, "etcd"), "--name", name, "--data-dir", t.TempDir(), "--initial-cluster", "a="+urls[1]+",b="+urls[4],
			"--listen-client-urls", client, "--advertise-client-urls", client,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--listen-metrics-urls", metrics)
		check(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test kills it
	}
	metrics := urls[2] + "/metrics"
	serve("a", urls[0], urls[1], urls[2])
	eventually(t, func() error {
		if !host.ReportsNoLeader(t.Context(), metrics) {
			return errors.New("one member of two does not say that it has no leader")
		}
		return nil
	})
	serve("b", urls[3], urls[4], urls[5])
	eventually(t, func() error {
		if host.ReportedEtcdVersion(t.Context(), metrics) == nil || host.ReportsNoLeader(t.Context(), metrics) {
			return errors.New("both members run, and have no leader")
		}
		return nil
	})
}
