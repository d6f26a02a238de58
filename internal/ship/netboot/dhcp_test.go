package netboot

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/bundler/bundler/internal/dev/netboottest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestAnOfferNamesTheImageAndGivesNoAddress(t *testing.T) {
	t.Parallel()
	r, uuid := newRig(t), bytes.Repeat([]byte{7}, 17)
	request := netboottest.Discover(s1, dhcpv4.WithGeneric(dhcpv4.OptionClientMachineIdentifier, uuid))
	offer := ocitest.Must(dhcpv4.FromBytes(r.answer(request.ToBytes(), r.web).ToBytes()))
	if offer.OpCode != dhcpv4.OpcodeBootReply || offer.MessageType() != dhcpv4.MessageTypeOffer || offer.TransactionID != request.TransactionID ||
		offer.ClientHWAddr.String() != s1 || !offer.IsBroadcast() || offer.ClassIdentifier() != "HTTPClient" || !offer.ServerIdentifier().Equal(r.web.IP) ||
		!bytes.Equal(offer.Options.Get(dhcpv4.OptionClientMachineIdentifier), uuid) ||
		!offer.YourIPAddr.IsUnspecified() || offer.Options.Has(dhcpv4.OptionIPAddressLeaseTime) ||
		!regexp.MustCompile(`^http://192\.0\.2\.5:8067/\w{26}/installer\.iso$`).MatchString(offer.BootFileName) {
		t.Error(offer.Summary())
	}
	if again, another := r.ask(s1), r.ask(a1); again != offer.BootFileName || another == again || another == "" {
		t.Errorf("after %s, the same machine is offered %s and another %s", offer.BootFileName, again, another)
	}
	r.Arch = rke2.ARM64
	if r.ask(s1) != "" || r.ask(s1, netboottest.As("HTTPClient", iana.EFI_ARM64_HTTP)) == "" {
		t.Error("an arm64 image is not offered to arm64 machines alone")
	}
}

func TestOnlyAListedMachineThatBootsByHTTPIsAnswered(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for name, c := range map[string]struct {
		mac  string
		edit dhcpv4.Modifier
		said string
	}{
		"unlisted":         {other, func(*dhcpv4.DHCPv4) {}, other + ": is not listed"},
		"PXE":              {s1, netboottest.As("PXEClient", iana.EFI_X86_64), "s1 (" + s1 + "): asks for PXE"},
		"BIOS":             {a1, netboottest.As("PXEClient", iana.INTEL_X86PC), "turn on UEFI HTTP boot"},
		"arm64":            {s1, netboottest.As("HTTPClient", iana.EFI_ARM64_HTTP), "is not an amd64 machine"},
		"no architecture":  {a1, dhcpv4.WithoutOption(dhcpv4.OptionClientSystemArchitectureType), "is not an amd64 machine"},
		"relayed":          {s1, dhcpv4.WithGatewayIP(net.IPv4(192, 0, 2, 1)), "DHCP relay 192.0.2.1"},
		"a running system": {s1, dhcpv4.WithoutOption(dhcpv4.OptionClassIdentifier), ""},
		"a request":        {s1, dhcpv4.WithMessageType(dhcpv4.MessageTypeRequest), ""},
		"a reply":          {s1, func(p *dhcpv4.DHCPv4) { p.OpCode = dhcpv4.OpcodeBootReply }, ""},
		"InfiniBand":       {s1, dhcpv4.WithHWType(iana.HWTypeInfiniband), ""},
	} {
		for _, said := range []string{c.said, ""} {
			if url := r.ask(c.mac, c.edit); url != "" {
				t.Errorf("%s is offered %s", name, url)
			}
			r.expectSaid(said)
		}
	}
}

func TestTheLogMentionsOnlySoManyUnlistedMachines(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for i := range 2 * maxStrangers {
		r.ask(fmt.Sprintf("52:54:00:00:01:%02x", i))
	}
	if said := r.said(); strings.Count(said, "\n") != maxStrangers+1 || !strings.HasSuffix(said, "will be mentioned\n") {
		t.Error(said)
	}
}

func TestAMachineThatAsksAgainIsToldWhereItStopped(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	url := r.ask(s1)
	r.expectSaid("is offered")
	r.ask(s1)
	r.expectSaid("")
	for _, c := range []struct{ method, part, want string }{
		{"", "", "has not used its offer"},
		{http.MethodHead, "", "no room for a RAM disk of 40.0 MiB"},
		{http.MethodGet, "bytes=0-1048575", "starts again after 1.0 MiB"},
	} {
		if c.method != "" {
			r.fetch(c.method, url, c.part)
		}
		r.now = r.now.Add(attemptTime)
		if r.ask(s1) != url {
			t.Error("the offer has changed")
		}
		r.expectSaid(c.want)
	}
}

func FuzzAnswer(f *testing.F) {
	r := newRig(f)
	for _, p := range []*dhcpv4.DHCPv4{netboottest.Discover(s1), netboottest.Discover(other), netboottest.Discover(a1, netboottest.As("PXEClient", 7)), netboottest.Discover(a1, netboottest.As("HTTPClient\x1b[2J\n", 19))} {
		packet := p.ToBytes()
		for _, size := range []int{0, 34, 240, 243, 250, len(packet)} {
			f.Add(packet[:size])
		}
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		offer := r.answer(packet, r.web)
		if said := r.said(); strings.ContainsAny(said, "\x1b\r") {
			t.Errorf("the log has %q", said)
		}
		if offer == nil {
			return
		}
		sent := ocitest.Must(dhcpv4.FromBytes(offer.ToBytes()))
		if mac := sent.ClientHWAddr.String(); mac != s1 && mac != a1 || !sent.YourIPAddr.IsUnspecified() || len(offer.ToBytes()) > 576 {
			t.Error(sent.Summary())
		}
	})
}
