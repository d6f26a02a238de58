package supervisor

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/config"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/pki"
)

// Client asks one server.
type Client struct {
	Host, Token string
}

// Secrets asks for what a new server needs.
func (c Client) Secrets(ctx context.Context) (Secrets, error) {
	return ask[Secrets](ctx, c, "/secrets")
}

// Servers asks for the addresses of all servers.
func (c Client) Servers(ctx context.Context) ([]string, error) {
	return ask[[]string](ctx, c, "/servers")
}

// Credentials asks for those of a node.
func (c Client) Credentials(ctx context.Context, node config.Identity) (Credentials, error) {
	return ask[Credentials](ctx, c, "/credentials?"+url.Values{"name": {node.Name}, "address": {node.Address}}.Encode())
}

// ask believes the authority that the server names, as RKE2 does with a short
// token. The server's certificate must still be for the name by which it is asked.
func ask[T any](ctx context.Context, c Client, path string) (reply T, err error) {
	authority, err := c.get(ctx, &tls.Config{InsecureSkipVerify: true}, "/cacerts", "")
	if err != nil {
		return reply, err
	}
	body, err := c.get(ctx, pki.Trusting(authority), path, Password(c.Token))
	if err == nil {
		err = json.Unmarshal(body, &reply)
	}
	return reply, err
}

func (c Client) get(ctx context.Context, trust *tls.Config, path, password string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+net.JoinHostPort(c.Host, Port)+path, nil)
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth("node", password)
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s: %s", c.Host, response.Status, body)
	}
	return body, err
}
