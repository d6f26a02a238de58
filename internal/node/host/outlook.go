package host

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	lookupTimeout = 10 * time.Second
	dialTimeout   = 3 * time.Second
)

// Network queries a machine's network.
type Network struct {
	// Addresses lists those that the machine's interfaces hold.
	Addresses func() ([]netip.Addr, error)
	Lookup    func(ctx context.Context, name string) ([]netip.Addr, error)
	// Dial opens a TCP connection and closes it again.
	Dial func(ctx context.Context, to netip.AddrPort) error
}

// ThisNetwork returns the network of the running machine.
func ThisNetwork() Network {
	return Network{
		Addresses: interfaceAddresses,
		Lookup: func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		},
		Dial: func(ctx context.Context, to netip.AddrPort) error {
			connection, err := new(net.Dialer).DialContext(ctx, "tcp", to.String())
			if err != nil {
				return err
			}
			return connection.Close()
		},
	}
}

func interfaceAddresses() (held []netip.Addr, _ error) {
	addresses, err := net.InterfaceAddrs()
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			held = append(held, prefix.Addr())
		}
	}
	return held, err
}

func checkAddresses(config rke2.Config, network Network, f *findings) {
	for _, text := range config["node-ip"].Fields() {
		address, err := netip.ParseAddr(text)
		if err != nil {
			f.refuse("node-ip is %.80q, which is not an IP address; correct it in the profile, or in %s.d", text, rke2.ConfigFile)
			continue
		}
		held, err := network.Addresses()
		if err != nil {
			f.warn("cannot tell whether this machine holds its address %s: %v", address, err)
		} else if !address.IsUnspecified() && !slices.Contains(held, address.Unmap().WithZone("")) {
			f.refuse("this node's address is %s, but its interfaces hold %s; configure that address, correct cluster.nodes or node-ip, or pass --node if this is another node",
				address, listAddresses(held))
		}
	}
}

func listAddresses(addresses []netip.Addr) string {
	const shown = 6
	var names []string
	for _, address := range addresses {
		if address.IsGlobalUnicast() {
			names = append(names, address.String())
		}
	}
	if len(names) > shown {
		names = append(names[:shown], "others")
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// checkJoin refuses a join address that can never work. One that is down is only a warning: nodes start in any order.
func (h *Host) checkJoin(ctx context.Context, config rke2.Config, o Outlook, f *findings) {
	server := config.Last(serverKey)
	if server == "" {
		return
	}
	// A member of a cluster remembers its servers, and a proxy may reach what this machine cannot.
	joined, refuse := h.joined(settingsOf(config)), f.refuse
	if joined || EnvironmentSets(o.Files, o.Role, "HTTPS_PROXY") {
		refuse = f.warn
	}
	name, port, ok := splitServer(server)
	if !ok {
		refuse("the setting server is not a URL such as https://192.0.2.10:9345; correct it in the profile, or in %s.d", rke2.ConfigFile)
		return
	}
	where := net.JoinHostPort(name, strconv.Itoa(int(port)))
	targets, err := o.Network.resolve(ctx, name)
	if err != nil {
		if slices.Contains(o.Changed, "/etc/hosts") || slices.Contains(o.Changed, "/etc/resolv.conf") {
			refuse = f.warn
		}
		refuse("the name in the join address %s does not resolve (%v); add it to DNS or /etc/hosts, or give cluster.server an IP address", where, err)
		return
	}
	unrouted, err := o.Network.reach(ctx, targets, port)
	switch {
	case err == nil:
	case joined:
		f.warn("the join address %s does not answer (%v); this node is in its cluster already, so the run goes on", where, err)
	case o.Network.holdsAll(targets):
		refuse("the join address %s is this machine's own, so the node would wait for itself; pass --node if this is the bootstrap node, or correct cluster.server", where)
	case unrouted && !gatewayLeadsTo(targets, o.Files):
		refuse("this machine has no route to the join address %s; add one, or give the node a gateway in cluster.nodes", where)
	case unrouted:
		f.warn("the join address %s cannot be tried yet, since the route through this node's gateway is added only before RKE2 starts", where)
	default:
		f.warn("the join address %s does not answer yet (%v), and RKE2 will wait for it; if the bootstrap node is up, check the address and any firewall between them", where, err)
	}
}

func splitServer(server string) (name string, port uint16, ok bool) {
	parsed, err := url.Parse(server)
	if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" {
		return "", 0, false
	}
	number, err := strconv.ParseUint(cmp.Or(parsed.Port(), "443"), 10, 16)
	return parsed.Hostname(), uint16(number), err == nil
}

func (n Network) resolve(ctx context.Context, name string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{address.Unmap()}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addresses, err := n.Lookup(ctx, name)
	for i, address := range addresses {
		addresses[i] = address.Unmap()
	}
	return addresses, err
}

// reach tries all the addresses at once, and succeeds if one answers. unrouted says that no route leads to any.
func (n Network) reach(ctx context.Context, targets []netip.Addr, port uint16) (unrouted bool, cause error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	results := make(chan error, len(targets))
	for _, target := range targets {
		go func() { results <- n.Dial(ctx, netip.AddrPortFrom(target, port)) }()
	}
	unrouted = true
	for range targets {
		err := <-results
		if err == nil {
			return false, nil
		}
		if unrouted {
			unrouted, cause = errors.Is(err, syscall.ENETUNREACH), err
		}
	}
	if dial, ok := errors.AsType[*net.OpError](cause); ok {
		cause = dial.Err
	}
	return unrouted, cause
}

func (n Network) holdsAll(targets []netip.Addr) bool {
	held, _ := n.Addresses()
	return !slices.ContainsFunc(targets, func(target netip.Addr) bool { return !target.IsLoopback() && !slices.Contains(held, target) })
}

// gatewayLeadsTo reports whether the bundle's unit will add a default route of a target's family.
func gatewayLeadsTo(targets []netip.Addr, files Files) bool {
	text, _ := files.Read(hostunits.NodeSettings)
	for line := range strings.Lines(text) {
		value, found := strings.CutPrefix(strings.TrimSpace(line), "gateway=")
		if gateway, err := netip.ParseAddr(value); found && err == nil {
			return slices.ContainsFunc(targets, func(target netip.Addr) bool { return target.Is4() == gateway.Is4() })
		}
	}
	return false
}

// EnvironmentSets reports whether RKE2's environment files set the variable (in any letter case), or cannot be read.
func EnvironmentSets(files Files, role rke2.Role, variable string) bool {
	for _, dir := range []string{"/etc/default", "/etc/sysconfig"} {
		text, err := files.Read(dir + "/rke2-" + string(role))
		if err != nil {
			return true
		}
		for line := range strings.Lines(strings.ToUpper(text)) {
			if strings.HasPrefix(strings.TrimSpace(line), variable+"=") {
				return true
			}
		}
	}
	return false
}

// Outlook describes a node as it will be after a switch.
type Outlook struct {
	Role  rke2.Role
	Files Files
	// Changed lists the files that the generation brings with new content.
	Changed []string
	// Unstoppable marks a switch that must go on regardless, and that may run before the network is up. The network is
	// then not checked, and every fault is a warning.
	Unstoppable bool
	// Network is used only if the node is live.
	Network Network
}

// CheckOutlook reports everything that would keep RKE2 from starting or joining after the switch. It writes nothing.
func (h *Host) CheckOutlook(ctx context.Context, o Outlook) (warnings []string, err error) {
	var f findings
	config, err := ReadConfig(o.Files)
	if err != nil {
		f.errors = append(f.errors, err)
	} else {
		if h.Live() && !o.Unstoppable {
			checkAddresses(config, o.Network, &f)
			h.checkJoin(ctx, config, o, &f)
		}
		if family := config.MissingFamily(); family != "" {
			f.refuse("cluster-cidr has an %s network, and node-ip has no such address, so RKE2 would not start; give the node one address for each pod network in cluster.nodes", family)
		}
		h.checkNamedFiles(config, o, &f)
	}
	if o.Unstoppable {
		for _, fault := range f.errors {
			f.warn("%v", fault)
		}
		return f.warnings, nil
	}
	return f.warnings, errors.Join(append(f.errors, ctx.Err())...)
}

// joined reports whether RKE2 has made this node part of a cluster.
func (h *Host) joined(s settings) bool {
	return h.Has(s.DataDir+"/agent/client-kubelet.crt") || h.Has(s.db("etcd/member"))
}

func (h *Host) checkNamedFiles(config rke2.Config, o Outlook, f *findings) {
	var lackedBefore []namedFile
	if present, err := ReadConfig(h); err == nil && h.joined(settingsOf(present)) {
		lackedBefore = missingFiles(present, o.Role, h)
	}
	for _, file := range missingFiles(config, o.Role, o.Files) {
		state := "is not on this node"
		if h.Has(file.path) {
			state = "is removed by this switch"
		}
		report := f.refuse
		// A root that is not live may get the file later, and a node that already runs without it gets no worse.
		if !h.Live() || file.otherwise != "" && slices.Contains(lackedBefore, file) {
			report = f.warn
		}
		report("%s names %s, which %s, so %s; put the file there, add it to the profile's files, or correct the setting",
			file.setting, file.path, state, file.consequence())
	}
}
