package netboot

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	// Firmware starts its vendor class with one of these, and takes only an offer that has the same.
	httpClass, pxeClass = "HTTPClient", "PXEClient"
	// offerLife is how long a URL is served after it was last offered or read.
	offerLife = 10 * time.Minute
	// attemptTime is longer than firmware repeats one request, so a request after it means that an attempt has failed.
	attemptTime = 65 * time.Second
	// maxStrangers limits the unlisted machines that the log mentions.
	maxStrangers = 100
	maxPacket    = 4096
)

var httpArchs = map[rke2.Arch]iana.Arch{rke2.AMD64: iana.EFI_X86_64_HTTP, rke2.ARM64: iana.EFI_ARM64_HTTP}

// answerAll returns nil when conn is closed after ctx has ended.
func (s *Server) answerAll(ctx context.Context, conn net.PacketConn, web *net.TCPAddr) error {
	// A machine has no address yet, so only a broadcast reaches it.
	everyone := &net.UDPAddr{IP: net.IPv4bcast, Port: dhcpv4.ClientPort}
	packet := make([]byte, maxPacket)
	for {
		n, _, err := conn.ReadFrom(packet)
		select {
		case <-ctx.Done():
			return nil
		default:
		}
		if err != nil {
			return failure.Network.Errorf("reading DHCP requests: %w; check the interface", err)
		}
		offer := s.answer(packet[:n], web)
		if offer == nil {
			continue
		}
		if _, err := conn.WriteTo(offer.ToBytes(), everyone); err != nil {
			s.mutex.Lock()
			s.mention(s.clients[offer.ClientHWAddr.String()], "the offer was not sent: %v; check the interface and this machine's firewall", err)
			s.mutex.Unlock()
		}
	}
}

// answer returns the offer for a packet, or nil if it gets none. web is where the image is served.
func (s *Server) answer(packet []byte, web *net.TCPAddr) *dhcpv4.DHCPv4 {
	request, err := dhcpv4.FromBytes(packet)
	if err != nil || !isFromFirmware(request) {
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	c := s.clients[request.ClientHWAddr.String()]
	byHTTP := strings.HasPrefix(request.ClassIdentifier(), httpClass)
	switch {
	case c == nil:
		s.mentionStranger(request.ClientHWAddr.String())
	case c.state == Downloaded:
		// Firmware that prefers the network would download the image at every boot. With no offer, it tries the drive.
		s.mention(c, "has downloaded the installer already, and gets no second offer; if it did not install, start netboot again")
	case !request.GatewayIPAddr.IsUnspecified():
		s.mention(c, "asks through the DHCP relay %s, which is not supported; run netboot on the machine's own network", request.GatewayIPAddr)
	case !byHTTP:
		s.mention(c, "asks for PXE, which is not supported; unless it tries HTTP next, turn on UEFI HTTP boot over IPv4 in its firmware")
	case !slices.Contains(request.ClientArch(), httpArchs[s.Arch]):
		s.mention(c, "is not an %s machine, but says %.80q; give it the ISO for its architecture", s.Arch, request.ClassIdentifier())
	default:
		return newOffer(request, web.IP, s.offerURL(c, web))
	}
	return nil
}

// isFromFirmware reports whether an Ethernet card's firmware is looking for something to boot.
func isFromFirmware(p *dhcpv4.DHCPv4) bool {
	class := p.ClassIdentifier()
	return p.OpCode == dhcpv4.OpcodeBootRequest && p.MessageType() == dhcpv4.MessageTypeDiscover &&
		p.HWType == iana.HWTypeEthernet && len(p.ClientHWAddr) == macSize &&
		(strings.HasPrefix(class, httpClass) || strings.HasPrefix(class, pxeClass))
}

func (s *Server) mentionStranger(mac string) {
	if s.strangers[mac] || len(s.strangers) == maxStrangers {
		return
	}
	s.strangers[mac] = true
	s.Log.Stepf("%s: is not listed, and gets no answer; to install it, add it with --mac", mac)
	if len(s.strangers) == maxStrangers {
		s.Log.Stepf("no more unlisted machines will be mentioned")
	}
}

// offerURL keeps a URL for as long as it is served, since firmware takes the first of the offers that it has collected.
func (s *Server) offerURL(c *client, web *net.TCPAddr) string {
	now := s.Now()
	switch {
	case c.state == Downloading:
		s.mention(c, "starts again after %s of the download", bytesize.Size(c.sent))
	case c.state == Waiting || now.Sub(c.offeredAt) < attemptTime:
	case c.askedSize:
		s.mention(c, "asked for the installer's size, but did not download it; its firmware may have no room for a RAM disk of %s", bytesize.Size(c.image.Size))
	default:
		s.mention(c, "has not used its offer; check that the site's DHCP server gives it an address and no boot file, that it can reach %s, and that its firmware allows plain HTTP", web)
	}
	if c.state != Offered {
		c.state, c.sent, c.offeredAt, c.askedSize = Offered, 0, now, false
	}
	if !now.Before(c.expires) {
		c.path = "/" + rand.Text() + "/installer.iso"
	}
	c.expires = now.Add(offerLife)
	s.mention(c, "is offered the installer")
	return fmt.Sprintf("http://%s%s", web, c.path)
}

// newOffer leaves the client's address empty, which is what makes the offer a proxy's.
func newOffer(request *dhcpv4.DHCPv4, server net.IP, url string) *dhcpv4.DHCPv4 {
	offer := &dhcpv4.DHCPv4{
		OpCode: dhcpv4.OpcodeBootReply, HWType: request.HWType, TransactionID: request.TransactionID, Flags: request.Flags,
		ClientHWAddr: request.ClientHWAddr, BootFileName: url,
		Options: dhcpv4.OptionsFromList(
			dhcpv4.OptMessageType(dhcpv4.MessageTypeOffer), dhcpv4.OptServerIdentifier(server), dhcpv4.OptClassIdentifier(httpClass)),
	}
	const uuidSize = 17
	if uuid := request.Options.Get(dhcpv4.OptionClientMachineIdentifier); len(uuid) == uuidSize {
		offer.UpdateOption(dhcpv4.OptGeneric(dhcpv4.OptionClientMachineIdentifier, uuid))
	}
	return offer
}
