//go:build e2e

package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/server4"

	"github.com/bundler/bundler/internal/dev/netboottest"
	"github.com/bundler/bundler/internal/dev/ocitest"
)

func newNetbootWorkspace(t *testing.T) *workspace {
	w, signer := &workspace{t: t, dir: t.TempDir(), program: ocitest.Must(buildBundler())}, ocitest.NewSigner(t)
	netboottest.WriteISO(t, w.path("edge.iso"), signer, netboottest.Options{})
	w.write("edge.pub", string(signer.PublicKey().PEM()))
	return w
}

func (w *workspace) netboot(flags ...string) *exec.Cmd {
	return w.command(append([]string{"netboot", "edge.iso", "--key", "edge.pub"}, flags...)...)
}

// dhcpClient plays the firmware of every machine on one link.
type dhcpClient struct {
	t    *testing.T
	conn *net.UDPConn
	// heard has all that any server has answered.
	heard []*dhcpv4.DHCPv4
}

func newDHCPClient(t *testing.T, n privateNet) *dhcpClient {
	c := &dhcpClient{t: t}
	n.do(func() { c.conn = ocitest.Must(server4.NewIPv4UDPConn("eth0", &net.UDPAddr{Port: dhcpv4.ClientPort})) })
	t.Cleanup(func() { check(t, c.conn.Close()) })
	return c
}

func (c *dhcpClient) send(p *dhcpv4.DHCPv4, to net.IP) {
	ocitest.Must(c.conn.WriteTo(p.ToBytes(), &net.UDPAddr{IP: to, Port: dhcpv4.ServerPort}))
}

func (c *dhcpClient) hear(limit time.Duration) bool {
	packet := make([]byte, 1500)
	check(c.t, c.conn.SetReadDeadline(time.Now().Add(limit)))
	n, err := c.conn.Read(packet)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return false
	}
	check(c.t, err)
	c.heard = append(c.heard, ocitest.Must(dhcpv4.FromBytes(packet[:n])))
	return true
}

// ask repeats a request, as firmware does, until it has an answer that gives an address, or else one that gives none.
func (c *dhcpClient) ask(request *dhcpv4.DHCPv4, to net.IP, withAddress bool) *dhcpv4.DHCPv4 {
	c.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		for c.send(request, to); c.hear(time.Second); {
			if p := c.heard[len(c.heard)-1]; p.TransactionID == request.TransactionID && p.YourIPAddr.IsUnspecified() != withAddress {
				return p
			}
		}
	}
	c.t.Fatalf("no answer to %s", request.Summary())
	return nil
}

func (n privateNet) download(url string) (body []byte, err error) {
	request := ocitest.Must(http.NewRequest(http.MethodGet, url, nil))
	var conn net.Conn
	n.do(func() { conn, err = net.Dial("tcp4", request.URL.Host) })
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	check(n.t, request.Write(conn))
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	check(n.t, err)
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

func TestNetbootAnswersOnlyListedMachinesOnItsInterface(t *testing.T) {
	site, host := newRack(t)
	rack, office := newPrivateNet(t), newPrivateNet(t)
	site.connect("rack", rack)
	site.ip("link set rack master switch")
	host.connect("eth1", office)
	host.ip("address add 198.51.100.5/24 dev eth1")
	office.ip("address add 198.51.100.9/24 dev eth0", "route add default via 198.51.100.5")
	w := newNetbootWorkspace(t)
	server := host.start(w.netboot("--interface", "eth0", "--json"))
	server.await("first-boot --token-file FILE\nlistening on eth0, with HTTP at 192.0.2.5:8067")

	inRack, inOffice := newDHCPClient(t, rack), newDHCPClient(t, office)
	inOffice.send(netboottest.Discover(netboottest.AgentMAC), net.IPv4bcast)
	inRack.ask(netboottest.Discover(netboottest.OtherMAC), net.IPv4bcast, true)
	discover := netboottest.Discover(netboottest.ServerMAC)
	lease := inRack.ask(discover, net.IPv4bcast, true)
	// netboot answers in order, so this offer comes after any for the requests above.
	offer := inRack.ask(discover, net.IPv4bcast, false)
	for _, p := range inRack.heard {
		if p.ServerIdentifier().String() == "192.0.2.5" && (p.ClientHWAddr.String() != netboottest.ServerMAC || !p.YourIPAddr.IsUnspecified()) {
			t.Errorf("netboot sent %s", p.Summary())
		}
	}
	if inOffice.hear(time.Millisecond) {
		t.Errorf("the other interface got %s", inOffice.heard[0].Summary())
	}
	if _, err := office.download(offer.BootFileName); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a download through the other interface gave %v", err)
	}
	rack.ip("address add " + lease.YourIPAddr.String() + "/24 dev eth0")
	if got, err := rack.download(offer.BootFileName); err != nil || !bytes.Equal(got, ocitest.Must(os.ReadFile(w.path("edge.iso")))) {
		t.Errorf("the download has %d bytes, and is not the ISO: %v", len(got), err)
	}
	server.await(netboottest.OtherMAC + `: is not listed(?s:.*)has downloaded the installer`)

	second := host.start(w.netboot("--interface", "eth0"))
	second.wait(4)
	expectIn(t, second.said(), "192.0.2.5:8067 is in use")

	var result struct {
		Machines []struct{ Node, State string }
	}
	check(t, json.Unmarshal([]byte(server.stop(0)), &result))
	if m := result.Machines; len(m) != 2 || m[0].Node != "s1" || m[0].State != "downloaded" || m[1].State != "waiting" {
		t.Errorf("the result is %+v", result)
	}
}

func TestNetbootSharesAMachineWithTheSitesDHCPServer(t *testing.T) {
	host, rack := newPrivateNet(t), newPrivateNet(t)
	host.connect("eth0", rack)
	host.ip("address add 192.0.2.5/24 dev eth0", "address add 192.0.2.6/24 dev eth0")
	w := newNetbootWorkspace(t)
	exclusive := host.startSiteDHCP("eth0")
	refused := host.start(w.netboot("--interface", "eth0"))
	refused.wait(4)
	expectIn(t, refused.said(), "UDP port 67 on eth0 is in use: .*--bind-interfaces")
	check(t, exclusive.cmd.Process.Kill())
	<-exclusive.ended

	host.startSiteDHCP("eth0", "--bind-interfaces")
	server := host.start(w.netboot("--interface", "eth0", "--listen", "192.0.2.6:0", "--until-done"))
	server.await("listening")
	client, discover := newDHCPClient(t, rack), netboottest.Discover(netboottest.ServerMAC)
	if url := client.ask(discover, net.IPv4bcast, false).BootFileName; !strings.HasPrefix(url, "http://192.0.2.6:") {
		t.Errorf("the offer names %s", url)
	}
	lease := client.ask(ocitest.Must(dhcpv4.NewRequestFromOffer(client.ask(discover, net.IPv4bcast, true))), net.IPv4bcast, true)
	rack.ip("address add " + lease.YourIPAddr.String() + "/24 dev eth0")
	// A renewal is sent to one address, so only one of the two programs can get it.
	if got := client.ask(ocitest.Must(dhcpv4.NewRenewFromAck(lease)), lease.ServerIdentifier(), true); got.MessageType() != dhcpv4.MessageTypeAck {
		t.Errorf("the renewal got %s", got.Summary())
	}
	expectIn(t, server.stop(130), ` s1 +offered `, ` a1 +waiting `)
}

func TestNetbootSaysWhyItCannotListen(t *testing.T) {
	host, w := newPrivateNet(t), newNetbootWorkspace(t)
	host.ip("link add eth0 type veth peer name bare", "link add idle type bridge", "link set eth0 up", "link set bare up", "link set lo up",
		"address add 192.0.2.5/24 dev eth0", "address add 169.254.0.7/16 dev bare")
	run(t, "chmod", "-R", "a+rX", filepath.Dir(w.dir), programDir)
	for flags, want := range map[string]string{
		"eth7": `has no interface "eth7"`, "lo": "carries no broadcasts", "idle": "idle is down", "bare": "bare has no IPv4 address",
		"eth0 --listen 192.0.2.6:80": "give --listen 192.0.2.5", "eth0": "run netboot as root",
	} {
		cmd := w.netboot(strings.Fields("--interface " + flags)...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		refused := host.start(cmd)
		refused.wait(2)
		expectIn(t, refused.said(), want)
	}
}
