package profile_test

import (
	"strings"
	"testing"
)

func TestAutodetectionMustReachTheProvidersTunnel(t *testing.T) {
	for _, c := range []struct{ provider, method, refusal string }{
		{"canal", "first-found", ""},
		{"canal", "interface=eth.*,en.*", ""},
		{"canal", "can-reach=192.0.2.1", "tunnel would ignore can-reach"},
		{"flannel", "can-reach=192.0.2.1", ""},
		{"flannel", "can-reach=gateway.example.com", "can-reach=ADDRESS"},
		{"flannel", "skip-interface=eth0", "flannel cannot use"},
		{"calico", "can-reach=gateway.example.com", ""},
		{"calico", "interface=eth[0-9]{1,2}", "a comma separates patterns"},
	} {
		_, _, err := load(t, minimal+"network: {provider: "+c.provider+", autodetection: '"+c.method+"'}\n")
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s with %s: got %v, want %q", c.provider, c.method, err, c.refusal)
		}
	}
}
