package agent

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/config"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/imagestore"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/process"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/supervisor"
)

// AwaitAPI writes the node's credentials, and waits until the API server is ready. It returns the kubelet's way there.
func (a Agent) AwaitAPI(ctx context.Context, c supervisor.Credentials) (*rest.Config, error) {
	err := errors.Join(
		config.Write(a.path("client-ca.crt"), c.Authority),
		c.Kubelet.Write(a.path("client-kubelet")), c.Serving.Write(a.path("serving-kubelet")),
		c.Kubelet.WriteKubeconfig(a.path("kubelet.kubeconfig"), "https://"+localAPI, c.Authority),
		c.Proxy.WriteKubeconfig(a.path("kubeproxy.kubeconfig"), "https://"+localAPI, c.Authority),
		c.Kubelet.WriteKubeconfig(a.path("relay.kubeconfig"), "http://"+relayAddress, nil),
	)
	if err != nil {
		return nil, err
	}
	api, err := clientcmd.BuildConfigFromFlags("", a.path("kubelet.kubeconfig"))
	if err != nil {
		return nil, err
	}
	client, err := discovery.NewDiscoveryClientForConfig(api)
	if err != nil {
		return nil, err
	}
	return api, process.Retry(ctx, "the API server", func(ctx context.Context) error {
		return client.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
}

// StartKubelet starts the kubelet and kube-proxy.
func (a Agent) StartKubelet(ctx context.Context, api *rest.Config, store imagestore.Store) error {
	settled, err := startRelay(api, a.Release.KubeletVersion())
	if err != nil {
		return err
	}
	dropIns := a.path("etc/kubelet.conf.d")
	if err := errors.Join(store.ServeCRI(imageSocket, settled), config.WriteJSON(dropIns+"/00-rke2-defaults.conf", a.kubeletSettings())); err != nil {
		return err
	}
	kubelet := []string{
		process.Real("kubelet"), "--config-dir=" + dropIns, "--kubeconfig=" + a.path("relay.kubeconfig"),
		"--hostname-override=" + a.Node.Name, "--node-ip=" + a.Node.Address, "--node-labels=" + strings.Join(a.Config.List("node-label"), ","),
	}
	if taints := a.Config.List("node-taint"); len(taints) > 0 {
		kubelet = append(kubelet, "--register-with-taints="+strings.Join(taints, ","))
	}
	// The size of the conntrack table is global, so kube-proxy must leave it alone.
	proxy := process.Static{Release: a.Release.String(), Argv: slices.Concat([]string{
		process.Real("kube-proxy"), "--kubeconfig=" + a.path("kubeproxy.kubeconfig"), "--hostname-override=" + a.Node.Name,
		"--cluster-cidr=" + podNetwork, "--conntrack-max-per-core=0", "--oom-score-adj=0",
	}, a.Config.Flags("kube-proxy-arg"))}
	return errors.Join(process.Keep(a.path("logs/kubelet.log"), append(kubelet, a.Config.Flags("kubelet-arg")...)...), proxy.Ensure(ctx))
}

func (a Agent) kubeletSettings() map[string]any {
	type fields = map[string]any
	return fields{
		"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
		"containerRuntimeEndpoint": "unix://" + containerdSocket, "imageServiceEndpoint": "unix://" + imageSocket,
		"tlsCertFile": a.path("serving-kubelet.crt"), "tlsPrivateKeyFile": a.path("serving-kubelet.key"),
		"authentication": fields{"x509": fields{"clientCAFile": a.path("client-ca.crt")}},
		"clusterDNS":     []string{"10.43.0.10"}, "clusterDomain": "cluster.local",
		"cgroupDriver": "cgroupfs", "failSwapOn": false, "oomScoreAdj": 0,
		// The disk is the machine's, so how full it is must change nothing unless a test sets thresholds.
		"imageGCHighThresholdPercent": 100, "evictionHard": fields{"nodefs.available": "0%", "imagefs.available": "0%"},
		// Tests should not wait minutes for a container to be tried again.
		"featureGates":     fields{"KubeletCrashLoopBackOffMax": true},
		"crashLoopBackOff": fields{"maxContainerRestartPeriod": "5s"},
		"syncFrequency":    "10s",
	}
}
