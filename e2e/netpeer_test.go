//go:build e2e && longboot

package e2e

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/bundler/bundler/internal/dev/ocitest"
)

const (
	etherIPv4, etherARP, etherVLAN = 0x0800, 0x0806, 0x8100
	protocolICMP, protocolUDP      = 1, 17

	peerMAC = "52:54:00:00:00:fe"
	// The peer is the router peerIP on every VLAN, and leases leasedIP on leasingVLAN.
	peerIP, leasedIP, leasingVLAN = "192.0.2.1", "203.0.113.50", 50
)

// netPeer plays a switch and a router at the far end of some cables. It answers ARP and DHCP, and can ping.
type netPeer struct {
	cards   []nic
	links   []*net.UnixConn
	replies chan echoReply
	pings   uint16
}

type echoReply struct {
	link           int
	vlan, sequence uint16
}

func newNetPeer(t testing.TB, macs ...string) *netPeer {
	p := &netPeer{replies: make(chan echoReply, 256)}
	for _, mac := range macs {
		card, far := cable(mac, peerMAC)
		link := ocitest.Must(net.ListenUnixgram("unixgram", &net.UnixAddr{Name: far.local}))
		t.Cleanup(func() { check(t, link.Close()) })
		p.cards, p.links = append(p.cards, card), append(p.links, link)
	}
	for i := range p.links {
		go p.listen(i)
	}
	return p
}

func bigEndian(n uint16) []byte { return binary.BigEndian.AppendUint16(nil, n) }

func hardware(mac string) []byte { return ocitest.Must(net.ParseMAC(mac)) }

// send drops the frame if the guest does not take it, as a switch would. VLAN 0 has no tag.
func (p *netPeer) send(link int, to []byte, vlan, kind uint16, payload []byte) {
	frame := slices.Concat(to, hardware(peerMAC))
	if vlan != 0 {
		frame = slices.Concat(frame, bigEndian(etherVLAN), bigEndian(vlan))
	}
	_ = p.links[link].SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = p.links[link].WriteToUnix(slices.Concat(frame, bigEndian(kind), payload), &net.UnixAddr{Net: "unixgram", Name: p.cards[link].local})
}

func (p *netPeer) listen(link int) {
	buffer := make([]byte, 1<<16)
	for {
		n, err := p.links[link].Read(buffer)
		if err != nil {
			return
		}
		// The padding lets a short frame be read as any other.
		frame := append(slices.Clone(buffer[:n]), make([]byte, 64)...)
		from, rest, vlan := frame[6:12], frame[12:], uint16(0)
		if binary.BigEndian.Uint16(rest) == etherVLAN {
			vlan, rest = binary.BigEndian.Uint16(rest[2:])&0xfff, rest[4:]
		}
		switch kind, packet := binary.BigEndian.Uint16(rest), rest[2:]; {
		case kind == etherARP && packet[7] == 1 && net.IP(packet[24:28]).String() == peerIP:
			p.send(link, from, vlan, etherARP, slices.Concat(packet[:7], []byte{2}, hardware(peerMAC), packet[24:28], packet[8:18]))
		case kind == etherIPv4 && packet[9] == protocolICMP && packet[20] == 0:
			p.replies <- echoReply{link, vlan, binary.BigEndian.Uint16(packet[26:])}
		case kind == etherIPv4 && packet[9] == protocolUDP && binary.BigEndian.Uint16(packet[22:]) == dhcpv4.ServerPort && vlan == leasingVLAN:
			p.lease(link, from, packet[28:])
		}
	}
}

func (p *netPeer) lease(link int, client, message []byte) {
	request, err := dhcpv4.FromBytes(message)
	if err != nil {
		return
	}
	answer, server := dhcpv4.MessageTypeAck, net.IPv4(203, 0, 113, 1)
	if request.MessageType() == dhcpv4.MessageTypeDiscover {
		answer = dhcpv4.MessageTypeOffer
	}
	reply := ocitest.Must(dhcpv4.NewReplyFromRequest(request, dhcpv4.WithMessageType(answer), dhcpv4.WithYourIP(net.ParseIP(leasedIP)),
		dhcpv4.WithNetmask(net.CIDRMask(24, 32)), dhcpv4.WithRouter(server), dhcpv4.WithLeaseTime(3600), dhcpv4.WithOption(dhcpv4.OptServerIdentifier(server)),
	)).ToBytes()
	datagram := slices.Concat(bigEndian(dhcpv4.ServerPort), bigEndian(dhcpv4.ClientPort), bigEndian(uint16(8+len(reply))), bigEndian(0), reply)
	p.send(link, client, leasingVLAN, etherIPv4, ipPacket(server.String(), "255.255.255.255", protocolUDP, datagram))
}

// withChecksum fills in the Internet checksum of data, whose length is even, at an offset.
func withChecksum(data []byte, offset int) []byte {
	var sum uint32
	for pair := range slices.Chunk(data, 2) {
		sum += uint32(binary.BigEndian.Uint16(pair))
		sum = sum&0xffff + sum>>16
	}
	binary.BigEndian.PutUint16(data[offset:], ^uint16(sum))
	return data
}

func ipPacket(from, to string, protocol byte, payload []byte) []byte {
	header := slices.Concat([]byte{0x45, 0}, bigEndian(uint16(20+len(payload))), []byte{0, 0, 0, 0, 64, protocol, 0, 0},
		netip.MustParseAddr(from).AsSlice(), netip.MustParseAddr(to).AsSlice())
	return append(withChecksum(header, 10), payload...)
}

// ping sends echo requests on every cable, as a switch floods them, and reports whether the guest answers one on the
// given cable and VLAN.
func (p *netPeer) ping(link int, vlan uint16, mac, address string) bool {
	first := p.pings + 1
	for deadline := time.Now().Add(patience / 4); time.Now().Before(deadline); {
		p.pings++
		echo := withChecksum(slices.Concat([]byte{8, 0, 0, 0, 0, 1}, bigEndian(p.pings), bytes.Repeat([]byte("ping"), 14)), 2)
		for i := range p.links {
			p.send(i, hardware(mac), vlan, etherIPv4, ipPacket(peerIP, address, protocolICMP, echo))
		}
		for pause, waiting := time.After(time.Second), true; waiting; {
			select {
			case reply := <-p.replies:
				if reply.link == link && reply.vlan == vlan && reply.sequence >= first {
					return true
				}
			case <-pause:
				waiting = false
			}
		}
	}
	return false
}
