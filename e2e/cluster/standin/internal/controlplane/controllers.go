package controlplane

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/deploy"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/process"
)

// StartControllers starts them all, and labels the server's Node once there is one. The API server must be ready.
func (s Server) StartControllers(ctx context.Context, helmJobImage string) error {
	api, err := clientcmd.BuildConfigFromFlags("", s.kubeconfig())
	if err != nil {
		return err
	}
	api.QPS = -1
	client, err := kubernetes.NewForConfig(api)
	if err != nil {
		return err
	}
	if s.runs("apiserver") {
		if err := s.startBesideAPIServer(ctx, api, client, helmJobImage); err != nil {
			return err
		}
	}
	go s.removeMembers(ctx, client)
	labels := map[string]string{}
	for component, role := range map[string]string{"apiserver": "control-plane", "etcd": "etcd"} {
		if s.runs(component) {
			labels["node-role.kubernetes.io/"+role] = "true"
		}
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"labels": labels}})
	if err != nil {
		return err
	}
	return process.Retry(ctx, "this server's Node", func(ctx context.Context) error {
		_, err := client.CoreV1().Nodes().Patch(ctx, s.Node.Name, types.MergePatchType, patch, meta.PatchOptions{})
		return err
	})
}

// startBesideAPIServer starts the controllers that a server which runs only etcd goes without.
func (s Server) startBesideAPIServer(ctx context.Context, api *rest.Config, client kubernetes.Interface, helmJobImage string) error {
	err := errors.Join(
		s.startElected(ctx, client, "kube-controller-manager",
			"--root-ca-file="+s.tls("server-ca.crt"), "--service-account-private-key-file="+s.tls("service.key"), "--controller-start-interval=0"),
		s.startElected(ctx, client, "kube-scheduler"),
		process.Keep(s.Config.Data("server/logs/helm-controller.log"), process.Real("rke2"), "helm-controller",
			"--kubeconfig="+s.kubeconfig(), "--node-name="+s.Node.Name, "--default-job-image="+helmJobImage),
	)
	if err != nil {
		return err
	}
	// RKE2 defines its own kinds before it applies any manifest.
	err = process.Retry(ctx, "the definition of HelmCharts", func(ctx context.Context) error {
		return client.Discovery().RESTClient().Get().AbsPath("/apis/helm.cattle.io/v1/helmcharts").Do(ctx).Error()
	})
	if err != nil {
		return err
	}
	return deploy.Start(ctx, api, s.Config.Data("server/manifests"), s.Config.List("disable"))
}

// removeMembers takes a server out of etcd when its Node is deleted.
func (s Server) removeMembers(ctx context.Context, client kubernetes.Interface) {
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		nodes, err := client.CoreV1().Nodes().Watch(ctx, meta.ListOptions{})
		if err != nil {
			continue
		}
		for event := range nodes.ResultChan() {
			if node, ok := event.Object.(meta.Object); ok && event.Type == watch.Deleted {
				_ = s.Etcd().Remove(ctx, node.GetName()) // it fails only when RKE2 stops
			}
		}
	}
}

// startElected starts a program of which only the copy that holds its Lease acts.
func (s Server) startElected(ctx context.Context, client kubernetes.Interface, program string, flags ...string) error {
	static := s.static(program, append(flags, "--kubeconfig="+s.kubeconfig(), "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=400",
		"--leader-elect-lease-duration=25s", "--leader-elect-renew-deadline=20s")...)
	if static.Running(ctx) {
		return nil
	}
	if err := static.Ensure(ctx); err != nil {
		return err
	}
	// If the copy that has just ended was the leader, this saves waiting for its Lease to run out.
	// Should it fail, they only wait.
	hostname, _ := os.Hostname()
	leases := client.CoordinationV1().Leases(meta.NamespaceSystem)
	lease, err := leases.Get(ctx, program, meta.GetOptions{})
	if err == nil && lease.Spec.HolderIdentity != nil && strings.HasPrefix(*lease.Spec.HolderIdentity, hostname+"_") {
		lease.Spec.HolderIdentity = nil
		_, _ = leases.Update(ctx, lease, meta.UpdateOptions{})
	}
	return nil
}
