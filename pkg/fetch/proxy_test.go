package fetch

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
)

var proxyVariables = []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"}

func setProxies(t *testing.T, assignments ...string) {
	for _, name := range append([]string{"NO_PROXY", "no_proxy"}, proxyVariables...) {
		t.Setenv(name, "")
	}
	for _, assignment := range assignments {
		name, value, _ := strings.Cut(assignment, "=")
		t.Setenv(name, value)
	}
}

func TestAMalformedProxyIsRefusedAndNotQuoted(t *testing.T) {
	for _, name := range proxyVariables {
		for _, value := range []string{
			"http://ops:sesame%zz@proxy.test:3128", "http://ops:sesame#1@proxy.test", "http://ops:1/sesame@proxy.test", "ops:sesame",
			"http://ops:1?sesame@proxy.test", "http://proxy.test:port", "http://proxy.test:99999", "http://proxy.test:", "http://[::1",
			"htp://proxy.test", "socks4://proxy.test", "http//proxy.test", "http:/proxy.test", "http://", "://", ":3128", " ",
			"http://proxy.test:3128 ", `"http://proxy.test:3128"`, "a.test,b.test", "http://proxy.test\r",
		} {
			setProxies(t, name+"="+value)
			_, err := New(nil, Options{})
			if !errors.Is(err, failure.Input) || !strings.HasPrefix(err.Error(), name+" ") || strings.Contains(err.Error(), "sesame") {
				t.Errorf("%s=%q: got %v", name, value, err)
			}
			_, err = New(nil, Options{Offline: true})
			if err != nil {
				t.Errorf("%s=%q, offline: %v", name, value, err)
			}
		}
	}
}

func TestTheEnvironmentChoosesTheProxy(t *testing.T) {
	for _, test := range []struct {
		env  []string
		want string
	}{
		{nil, ""},
		{[]string{"https_proxy=proxy.test:3128"}, "http://proxy.test:3128"},
		{[]string{"HTTPS_PROXY=http://ops:a%2Fb@[::1]:3128/", "https_proxy=other.test"}, "http://ops:a%2Fb@[::1]:3128/"},
		{[]string{"ALL_PROXY=socks5h://proxy.test"}, "socks5h://proxy.test"},
		{[]string{"HTTPS_PROXY=a.test", "HTTP_PROXY=b.test", "all_proxy=socks://unused.test"}, "http://a.test"},
		{[]string{"HTTPS_PROXY=a.test", "NO_PROXY=other.test origin.test"}, ""},
	} {
		setProxies(t, test.env...)
		choose := must(New(nil, Options{})).transport.base.Proxy
		got := ""
		proxy := must(choose(must(http.NewRequest(http.MethodGet, "https://origin.test/x", nil))))
		if proxy != nil {
			got = proxy.String()
		}
		if got != test.want {
			t.Errorf("%v: got %q, want %q", test.env, got, test.want)
		}
	}
}
