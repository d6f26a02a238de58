// Package controlplane runs what only a server has: etcd, the API server and the controllers.
package controlplane

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/agent"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/config"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/etcd"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/pki"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/process"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/supervisor"
)

const localAPI = "https://127.0.0.1:6443"

// Server is the control plane of one node.
type Server struct {
	Config  config.Config
	Node    config.Identity
	Release string
	// Peer is the host of the server to join, or "" on the first server.
	Peer string
}

func (s Server) runs(component string) bool { return s.Config.Text("disable-"+component) != "true" }

// Etcd returns the server's member, or its peer's if it has none.
func (s Server) Etcd() etcd.Member {
	if !s.runs("etcd") {
		return etcd.Member{Identity: config.Identity{Address: s.Peer}}
	}
	return etcd.Member{Identity: s.Node, DB: s.Config.Data("server/db")}
}

func (s Server) tls(name string) string { return s.Config.Data("server/tls/" + name) }

func (s Server) kubeconfig() string { return s.Config.Data("server/cred/admin.kubeconfig") }

// Start starts etcd, the API server and port 9345, and returns the credentials for this node's own kubelet.
func (s Server) Start(ctx context.Context) (none supervisor.Credentials, err error) {
	secrets, err := s.secrets(ctx)
	if err != nil {
		return none, err
	}
	serving, err := secrets.Authority.Server(slices.Concat(
		[]string{s.Node.Name, s.Node.Address, "localhost", "127.0.0.1", "10.43.0.1", "kubernetes.default.svc"}, s.Config.List("tls-san"))...)
	if err != nil {
		return none, err
	}
	if err := s.writeCredentials(secrets, serving); err != nil {
		return none, err
	}
	s.Peer = s.memberBehind(ctx, secrets.Token)
	if err := s.startEtcd(ctx); err != nil {
		return none, err
	}
	if err := errors.Join(s.startAPIServer(ctx), supervisor.Serve(secrets, serving, s.Etcd().Servers)); err != nil {
		return none, err
	}
	return secrets.Issue(s.Node)
}

// memberBehind returns Peer or, if that is a floating address at which etcd does not listen, one of etcd's members.
func (s Server) memberBehind(ctx context.Context, token string) string {
	if s.Peer == "" {
		return ""
	}
	members, _ := supervisor.Client{Host: s.Peer, Token: token}.Servers(ctx) // a server with data starts without its peer
	members = slices.DeleteFunc(members, func(address string) bool { return address == s.Node.Address })
	if len(members) == 0 || slices.Contains(members, s.Peer) {
		return s.Peer
	}
	return members[0]
}

// startEtcd starts the server's member. A server without one tells etcd where its API server is.
func (s Server) startEtcd(ctx context.Context) error {
	if s.runs("etcd") {
		return s.Etcd().Start(ctx, s.Release, s.Peer)
	}
	return process.Retry(ctx, "etcd", func(ctx context.Context) error { return s.Etcd().AddAPIServer(ctx, s.Node.Address) })
}

// startAPIServer starts the server's own, or else passes its port on to those of the servers without etcd.
func (s Server) startAPIServer(ctx context.Context) error {
	if s.runs("apiserver") {
		return s.apiServer().Ensure(ctx)
	}
	return agent.ForwardAPI(func() []string {
		hosts, _ := s.Etcd().APIServers(ctx) // the client tries again
		return hosts
	})
}

// writeCredentials makes one user, the administrator, for people and for every controller.
func (s Server) writeCredentials(secrets supervisor.Secrets, serving pki.Pair) error {
	admin, err := secrets.Authority.Client("system:admin", "system:masters")
	if err != nil {
		return err
	}
	return errors.Join(
		secrets.Authority.Write(s.tls("server-ca")), serving.Write(s.tls("serving-kube-apiserver")), admin.Write(s.tls("client-admin")),
		config.Write(s.tls("service.key"), secrets.AccountKey),
		config.Write(s.Config.Data("server/token"), []byte(secrets.Token+"\n")),
		admin.WriteKubeconfig(s.kubeconfig(), localAPI, secrets.Authority.Cert),
		admin.WriteKubeconfig(cmp.Or(s.Config.Text("write-kubeconfig"), "/etc/rancher/rke2/rke2.yaml"), localAPI, secrets.Authority.Cert),
	)
}

func (s Server) static(program string, flags ...string) process.Static {
	return process.Static{Release: s.Release, Argv: slices.Concat([]string{process.Real(program)}, flags, s.Config.Flags(program+"-arg"))}
}

func (s Server) apiServer() process.Static {
	store := "127.0.0.1"
	if !s.runs("etcd") {
		store = s.Peer
	}
	return s.static("kube-apiserver",
		"--etcd-servers="+etcd.ClientURL(store), "--advertise-address="+s.Node.Address, "--service-cluster-ip-range=10.43.0.0/16",
		"--tls-cert-file="+s.tls("serving-kube-apiserver.crt"), "--tls-private-key-file="+s.tls("serving-kube-apiserver.key"),
		"--client-ca-file="+s.tls("server-ca.crt"), "--anonymous-auth=false",
		"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction", "--allow-privileged",
		"--service-account-key-file="+s.tls("service.key"), "--service-account-signing-key-file="+s.tls("service.key"),
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--kubelet-client-certificate="+s.tls("client-admin.crt"), "--kubelet-client-key="+s.tls("client-admin.key"),
		"--kubelet-certificate-authority="+s.tls("server-ca.crt"), "--kubelet-preferred-address-types=InternalIP",
		"--enable-priority-and-fairness=false", "--profiling=false",
		// These spare queries for each kind of object, every minute.
		"--etcd-count-metric-poll-period=0", "--feature-gates=SizeBasedListCostEstimate=false",
	)
}
