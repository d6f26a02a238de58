package cli

import (
	"crypto/tls"
	"net"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/cli/progress"
	"github.com/bundler/bundler/internal/ship/serve"
)

func TestServeWarnsOfWhatTheNetworkCanRead(t *testing.T) {
	login, certificate := &serve.Login{User: "site", Password: "sesame"}, &tls.Certificate{}
	for _, test := range []struct {
		ip     net.IP
		server serve.Server
		want   string
	}{
		{net.IPv6loopback, serve.Server{}, ""},
		{net.IPv4zero, serve.Server{}, "--username"},
		{net.IPv6unspecified, serve.Server{Certificate: certificate}, "--username"},
		{net.IPv4zero, serve.Server{Login: login}, "--tls-cert"},
		{net.IPv4zero, serve.Server{Login: login, Certificate: certificate}, ""},
	} {
		var said strings.Builder
		warnOfExposure(&cmdutil.Console{Reporter: progress.New(&said)}, test.server, &net.TCPAddr{IP: test.ip})
		if !strings.Contains(said.String(), test.want) || (said.Len() == 0) != (test.want == "") {
			t.Errorf("on %v with %+v it says %q, want %q", test.ip, test.server, said.String(), test.want)
		}
	}
}
