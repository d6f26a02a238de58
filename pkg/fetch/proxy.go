package fetch

import (
	"cmp"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/bundler/bundler/internal/base/failure"
)

var (
	proxySchemes = []string{"http", "https", "socks5", "socks5h"}
	hostName     = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)
)

// proxyFromEnvironment replaces http.ProxyFromEnvironment, which silently connects without a proxy if a variable is
// malformed or only ALL_PROXY is set.
func proxyFromEnvironment() (func(*http.Request) (*url.URL, error), error) {
	secure, err := proxyIn("HTTPS_PROXY")
	if err != nil {
		return nil, err
	}
	plain, err := proxyIn("HTTP_PROXY")
	if err != nil {
		return nil, err
	}
	fallback, err := proxyIn("ALL_PROXY")
	if err != nil && (secure == "" || plain == "") {
		return nil, err
	}
	exempt := strings.Fields(cmp.Or(os.Getenv("NO_PROXY"), os.Getenv("no_proxy")))
	config := httpproxy.Config{
		HTTPSProxy: cmp.Or(secure, fallback), HTTPProxy: cmp.Or(plain, fallback),
		NoProxy: strings.Join(exempt, ","), CGI: os.Getenv("REQUEST_METHOD") != "",
	}
	choose := config.ProxyFunc()
	return func(req *http.Request) (*url.URL, error) { return choose(req.URL) }, nil
}

// proxyIn validates a variable in upper and lower case, and returns the URL in the first that is set.
func proxyIn(variable string) (proxy string, err error) {
	for _, name := range []string{variable, strings.ToLower(variable)} {
		value := os.Getenv(name)
		if value == "" {
			continue
		}
		if !strings.Contains(value, "://") {
			value = "http://" + value
		}
		if fault := proxyFault(value); fault != "" {
			// No part of the value is quoted, since any part of a malformed one may be the password.
			return "", failure.Input.Errorf("%s is not a proxy's address: %s; write it as http://proxy.example.com:3128 or http://USER:PASSWORD@HOST:PORT, with the password percent-encoded, or unset it to connect directly", name, fault)
		}
		proxy = cmp.Or(proxy, value)
	}
	return proxy, nil
}

// proxyFault says what is wrong with a proxy's URL, or returns "".
func proxyFault(text string) string {
	proxy, err := url.Parse(text)
	switch {
	case err != nil:
		return "it cannot be read as a URL"
	case !slices.Contains(proxySchemes, proxy.Scheme):
		return "its scheme is none of " + strings.Join(proxySchemes, ", ")
	case strings.Trim(proxy.Path, "/") != "" || strings.ContainsAny(text, "?#"):
		return "it goes on after the host and port"
	case !isHost(proxy.Hostname()):
		return "it has no valid host"
	case strings.HasSuffix(proxy.Host, ":") || !isPort(cmp.Or(proxy.Port(), "80")):
		return "its port is not a number from 1 to 65535"
	}
	return ""
}

func isHost(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil || hostName.MatchString(text)
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}
