//go:build cluster

package cluster

import (
	"fmt"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// The releases of RKE2 that the stand-in plays.
const (
	// helm3Release has Helm 3, and an image cache that loses pins.
	helm3Release = "v1.34.3+rke2r1"
	// helm4Release has Helm 4, but neither retry nor forceConflicts.
	helm4Release = "v1.34.9+rke2r1"
	// retryRelease has both, and an image cache that keeps pins.
	retryRelease = "v1.34.10+rke2r1"
	// gzipRelease is like retryRelease, with gzip layers in its image archive.
	gzipRelease = "v1.34.11+rke2r1"
	// nextMinorRelease is like retryRelease, one minor version on.
	nextMinorRelease = "v1.35.7+rke2r1"
)

// helmJobs holds, for each release, the tag of its klipper-helm and the Helm in that.
var helmJobs = map[string]struct{ tag, helm string }{
	helm3Release:     {"v0.9.12-build20251215", "helm3"},
	helm4Release:     {"v0.11.1-build20260615", "helm"},
	retryRelease:     {"v0.13.3", "helm"},
	gzipRelease:      {"v0.13.3", "helm"},
	nextMinorRelease: {"v0.13.3", "helm"},
}

// standinDir is where a host has the stand-in and the real programs. They are not in the bundle, which keeps that small.
const standinDir = "/opt/standin"

// killAll stops RKE2, the units that stand in for its static pods, and all pods.
const killAll = `#!/bin/sh
systemctl stop 'rke2-server.service*' 'rke2-agent.service*' 'static-*.service'
find /sys/fs/cgroup -path '*/kubepods/*' -name cgroup.procs -exec cat {} + | sort -u | xargs -r kill -KILL 2>/dev/null
pgrep -x containerd-shim | xargs -r kill -KILL
cut -d ' ' -f 2 /proc/self/mounts | grep -E '^/(run/k3s|var/lib/kubelet/pods|run/netns/cni-)' | sort -r | xargs -r umount -l
rm -rf /run/k3s /run/netns/cni-* /run/cni /run/containerd
ip link delete cni0 2>/dev/null
exit 0
`

var (
	publishing sync.Mutex
	published  = map[string]bool{}
)

// publishRelease puts a release on the site, with Debian's CNI plugins, unless it is there already.
func publishRelease(t *testing.T, tag string) {
	t.Helper()
	publishing.Lock()
	defer publishing.Unlock()
	if published[tag] {
		return
	}
	job, known := helmJobs[tag]
	if !known {
		t.Fatalf("the stand-in does not play RKE2 %s; add that release to helmJobs", tag)
	}
	if len(published) == 0 {
		plugins := map[string][]byte{}
		for _, name := range []string{"bridge", "host-local", "loopback"} {
			plugins[name] = readFile(t, "/usr/lib/cni", name)
		}
		check(t, site.CNIPlugins(cniVersion, rke2.AMD64, plugins))
	}
	variables := fmt.Sprintf("STANDIN_RELEASE=%s STANDIN_HELM_JOB_IMAGE=rancher/klipper-helm:%s", tag, job.tag)
	kubernetes := busybox(t)
	kubernetes["release"] = []byte(tag)
	check(t, site.Release(upstream.Release{
		Tag: tag, Sets: []rke2.ImageSet{"core"}, Program: wrapper(variables, "rke2"), KillAll: []byte(killAll), GzipLayers: tag == gzipRelease,
		Runnable: map[string]upstream.Runnable{
			"rke2-runtime":   {Layer: layer{"bin/kubectl": wrapper("", "kubectl"), "bin/ctr": wrapper("", "ctr")}.tar(t)},
			"mirrored-pause": {Layer: busybox(t).tar(t), Config: v1.Config{Entrypoint: []string{"/bin/busybox", "sleep", "inf"}, User: "65535"}},
			// No component runs from this image. A pod can, to show which release it came with.
			"hardened-kubernetes": {Layer: kubernetes.tar(t), Config: v1.Config{Entrypoint: []string{"/bin/busybox", "cat", "/release"}}},
			"klipper-helm": {
				Tag:   job.tag,
				Layer: layer{"usr/bin/helm": readFile(t, setUp, "bin", job.helm), "usr/bin/entry": readFile(t, setUp, "bin/helm-job")}.tar(t),
				Config: v1.Config{
					Entrypoint: []string{"entry"}, User: "1000",
					Env: []string{"PATH=/usr/bin", "HOME=/home/klipper-helm", "GOGC=400", "STANDIN_KLIPPER_HELM=" + job.tag},
				},
			},
		},
	}))
	published[tag] = true
}

// wrapper returns a script that runs one of the programs in standinDir.
func wrapper(variables, program string) []byte {
	return fmt.Appendf(nil, "#!/bin/sh\n%s exec %s/%s \"$@\"\n", variables, standinDir, program)
}
