//go:build cluster

package cluster

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"
)

const describeCluster = `kubectl() { command kubectl --request-timeout=10s "$@"; }
kubectl get nodes -o wide || exit
kubectl get pods,jobs -A -o wide
kubectl get secrets -A -l owner=helm -L status
helm list --short | while read -r name; do helm history "$name"; done
kubectl get events -A --field-selector type=Warning,reason!=CgroupV1 --sort-by=.lastTimestamp | tail -n 20
kubectl logs -n kube-system -l helmcharts.helm.cattle.io/chart --prefix --tail=10
kubectl logs -n system-upgrade -l upgrade.cattle.io/plan --all-containers --ignore-errors --prefix --tail=8`

// describeHost leaves out what the programs say on every test host.
const describeHost = `journalctl --no-pager --no-hostname -u 'rke2-*' -u 'bundler-*' |
	grep -vE 'modprobe|modules-load|level=info|TLS handshake error|systemd\[1\]: (Starting|Finished|This usually|.*(Deactivated|left-over|remains running))' | tail -n 20
systemctl list-units --no-legend --plain --all 'static-*' | grep -v running
journalctl --no-pager --no-hostname -u 'static-*' | grep -E '\]: (Error|F[0-9]{4}|panic)|Main process exited' | tail -n 5
grep -s '^[EF][0-9]' /var/lib/rancher/rke2/agent/logs/kubelet.log | grep -vE 'oomparser|eviction|checkpoint|Skipping pod sync|RuntimeConfig|rlimit' | tail -n 5`

// diagnose logs the state of the cluster, and the last words of each host.
func (c *cluster) diagnose() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for i, n := range c.nodes {
		script := describeHost
		if i == 0 {
			script = "(" + describeCluster + ")\n" + script
		}
		result, err := n.Run(ctx, "sh", "-c", "{ "+script+"; } 2>&1 | cut -c 1-330")
		if err != nil {
			result.Stdout += err.Error()
		}
		c.t.Logf("as %s sees it:\n%s", n.Name, result.Stdout)
	}
}

// linger keeps the hosts up for as long as BUNDLER_TEST_KEEP says, such as 20m, so that someone can look at them.
func (c *cluster) linger() {
	keep, err := time.ParseDuration(os.Getenv("BUNDLER_TEST_KEEP"))
	if err != nil {
		return
	}
	for _, n := range c.nodes {
		script := c.media("on-" + n.Name)
		check(c.t, os.WriteFile(script, fmt.Appendf(nil, "#!/bin/sh\nexec %s \"$@\"\n", strings.Join(n.Enter(), " ")), 0o755))
		fmt.Printf("To run a command on %s: %s COMMAND\n", n.Name, script)
	}
	hold := c.media("hold")
	check(c.t, os.WriteFile(hold, nil, 0o644))
	fmt.Printf("The hosts stay up for %s, or until you remove %s\n", keep, hold)
	for end := time.Now().Add(keep); err == nil && time.Now().Before(end); time.Sleep(time.Second) {
		_, err = os.Stat(hold)
	}
}
