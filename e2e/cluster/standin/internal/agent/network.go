package agent

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/config"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/process"
)

const podNetwork = "10.42.0.0/16"

const cniConfig = `{"cniVersion": "0.4.0", "name": "standin", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
   "ipam": {"type": "host-local", "subnet": "10.42.%d.0/24", "dataDir": "/run/cni/addresses"}}]}
`

// setUpNetwork stands in for a CNI provider, with the reference plugins that the bundle puts in /opt/cni/bin.
// The pods of the node whose address ends in N have 10.42.N.0/24, and every other node has a route there.
func (a Agent) setUpNetwork(ctx context.Context) error {
	address, err := netip.ParseAddr(a.Node.Address)
	if err != nil || !address.Is4() {
		return fmt.Errorf("the node's address is %q, and the stand-in needs one of IPv4", a.Node.Address)
	}
	own := address.As4()
	var routes []byte
	for n := byte(2); n < 255; n++ {
		if n != own[3] {
			routes = fmt.Appendf(routes, "route replace 10.42.%d.0/24 via %d.%d.%d.%d\n", n, own[0], own[1], own[2], n)
		}
	}
	err = errors.Join(
		config.Write(a.path("etc/routes"), routes),
		config.Write("/etc/cni/net.d/10-standin.conflist", fmt.Appendf(nil, cniConfig, own[3])),
		os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0),
		os.WriteFile("/proc/sys/net/bridge/bridge-nf-call-iptables", []byte("1"), 0),
	)
	if err != nil {
		return err
	}
	_, err = process.Run(ctx, "ip", "-batch", a.path("etc/routes"))
	return err
}
