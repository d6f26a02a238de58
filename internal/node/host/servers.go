package host

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Answer is the result of Ask.
type Answer struct {
	// Server is the first URL at which a server answered, or "".
	Server string
	// Unsure means that some address neither answered nor refused the connection, as when the network is not up yet.
	Unsure bool
}

// Ask looks for a running RKE2 server at each of the URLs, all at once. A node that is not live asks nobody.
func (h *Host) Ask(ctx context.Context, urls []string) (answer Answer) {
	if h.Greet == nil {
		return answer
	}
	results := make([]error, len(urls))
	var asking sync.WaitGroup
	for i, url := range urls {
		asking.Go(func() { results[i] = h.Greet(ctx, url) })
	}
	asking.Wait()
	for i, err := range results {
		if err == nil {
			return Answer{Server: urls[i]}
		}
		answer.Unsure = answer.Unsure || !errors.Is(err, syscall.ECONNREFUSED)
	}
	return answer
}

// Greet tries a TLS handshake, since a load balancer accepts TCP connections even with no server behind it. It sends no
// secret, so it does not verify the certificate. RKE2 does that when it joins.
func Greet(ctx context.Context, url string) error {
	name, port, ok := splitServer(url)
	if !ok {
		return syscall.ECONNREFUSED
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}
	connection, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(name, strconv.Itoa(int(port))))
	if err == nil {
		_ = connection.Close() // the handshake is all that counts
	}
	return err
}

// JoinAddress returns the server that the node's own settings name, or "".
func (h *Host) JoinAddress() string {
	config, _ := ReadConfig(h)
	return config.Last(serverKey)
}

// OtherServers asks the cluster of this server for the join URLs of all its other servers.
func (h *Host) OtherServers(ctx context.Context) (urls []string, _ error) {
	own, err := h.NodeName()
	if err != nil {
		return nil, err
	}
	var nodes struct{ Items []clusterNode }
	if err := h.Kubectl(AsAdmin).Get(ctx, &nodes, "nodes", "-o", "json"); err != nil {
		return nil, fmt.Errorf("cannot list the cluster's nodes: %w", err)
	}
	for _, node := range nodes.Items {
		_, etcd := node.Metadata.Labels["node-role.kubernetes.io/etcd"]
		_, controlPlane := node.Metadata.Labels["node-role.kubernetes.io/control-plane"]
		if node.Metadata.Name == own || !etcd && !controlPlane {
			continue
		}
		address := node.Metadata.Name
		if i := slices.IndexFunc(node.Status.Addresses, func(a nodeAddress) bool { return a.Type == "InternalIP" }); i >= 0 {
			address = node.Status.Addresses[i].Address
		}
		urls = append(urls, inventory.JoinURL(address))
	}
	return urls, nil
}

// otherMembers returns the join URLs of the other members of an etcd that is not running, as far as its database tells.
func (h *Host) otherMembers() (urls []string) {
	if !h.Live() {
		return nil
	}
	etcd, _ := h.EtcdAtRest()
	own, _ := interfaceAddresses()
	for _, member := range etcd.Members {
		if address, err := netip.ParseAddr(member); err == nil && !slices.Contains(own, address) {
			urls = append(urls, inventory.JoinURL(member))
		}
	}
	return urls
}

// JoinDropIn overrides the join address of a server that has no etcd data. Its name makes RKE2 read it last.
const JoinDropIn = rke2.ConfigFile + ".d/zz-bundler-join.yaml"

// ErrNoToken means that a node must join a cluster, and has no token to do so.
var ErrNoToken = errors.New("this node has no token")

// JoinAt writes JoinDropIn, so that RKE2 joins at the URL when it next starts with no etcd data.
func (h *Host) JoinAt(url string) error {
	config, err := ReadConfig(h)
	if err != nil {
		return err
	}
	added := rke2.Config{serverKey: rke2.Scalar(url)}
	if config.Last("token")+config.Last("token-file") == "" {
		files := []string{rke2.TokenFile, settingsOf(config).DataDir + "/server/token"}
		i := slices.IndexFunc(files, h.Has)
		if i < 0 {
			return ErrNoToken
		}
		added["token-file"] = rke2.Scalar(files[i])
	}
	text := "# bundler wrote this, so that this server joins its cluster and does not start another.\n" + string(added.YAML())
	if old, _ := h.Read(JoinDropIn); old == text {
		return nil
	}
	return h.write(JoinDropIn, text)
}

// SendToJoin is JoinAt for the first URL that answers, or else for the node's own join address, or the first URL.
func (h *Host) SendToJoin(ctx context.Context, urls []string) error {
	if len(urls) == 0 {
		return nil
	}
	own, answered := h.JoinAddress(), h.Ask(ctx, urls).Server
	if answered == "" && h.SentToJoin() {
		return nil
	}
	if url := cmp.Or(answered, own, urls[0]); url != own {
		return h.JoinAt(url)
	}
	return nil
}

// ReviewJoin trims JoinDropIn once a server has its data, so that it hides no later change to the settings. It removes
// the file if the settings name a server, and its token-file if they name a token.
func (h *Host) ReviewJoin() error {
	if h.JoinAddress() != "" {
		return h.ForgetJoin()
	}
	added, err := ParseConfig(JoinDropIn, h.Chroot().Text(JoinDropIn))
	if err != nil || added.Last("token-file") == "" {
		return err
	}
	if err := h.JoinAt(added.Last(serverKey)); !errors.Is(err, ErrNoToken) {
		return err
	}
	return nil
}

// SentToJoin reports whether JoinDropIn exists.
func (h *Host) SentToJoin() bool { return h.Has(JoinDropIn) }

// ForgetJoin undoes JoinAt.
func (h *Host) ForgetJoin() error { return h.Chroot().Remove(JoinDropIn) }
