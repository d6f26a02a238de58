package rollout

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/base/failure"
)

// AccountDir is where a pod finds its service account.
const AccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

// maxReply fits a list of 5,000 nodes, the most that Kubernetes supports, at 50 KiB each.
const maxReply = 256 << 20

// APIClient sends requests to the Kubernetes API server as the pod's service account.
type APIClient struct {
	url, account, namespace string
	client                  *http.Client
}

// NewAPIClient returns a client for the pod's own cluster, which logs in with the service account in dir.
func NewAPIClient(dir string) (*APIClient, error) {
	const remedy = "this command is for the Jobs of `bundler plans`"
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, failure.Input.Errorf("KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set; %s", remedy)
	}
	namespace, err := os.ReadFile(filepath.Join(dir, "namespace"))
	if err != nil {
		return nil, failure.Input.Errorf("the pod has no service account: %w; %s", err, remedy)
	}
	authorities, err := os.ReadFile(filepath.Join(dir, "ca.crt"))
	roots := x509.NewCertPool()
	if err != nil || !roots.AppendCertsFromPEM(authorities) {
		return nil, failure.Input.Errorf("the service account in %s has no ca.crt with a certificate; %s", dir, remedy)
	}
	// A reused connection could lead to a server that is rebooting.
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	return &APIClient{
		url: "https://" + net.JoinHostPort(host, port), account: dir, namespace: strings.TrimSpace(string(namespace)),
		client: &http.Client{Transport: transport, Timeout: 30 * time.Second},
	}, nil
}

func get[T any](ctx context.Context, c *APIClient, path string) (reply T, err error) {
	err = c.call(ctx, http.MethodGet, path, "", &reply)
	return reply, err
}

func (c *APIClient) patch(ctx context.Context, path, change string) error {
	return c.call(ctx, http.MethodPatch, path+"?fieldManager="+fieldManager, change, &struct{}{})
}

func (c *APIClient) call(ctx context.Context, method, path, change string, reply any) error {
	// The token is read for each request, because the kubelet rotates it during a long wait.
	token, err := os.ReadFile(filepath.Join(c.account, "token"))
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, strings.NewReader(change))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	if change != "" {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body := json.NewDecoder(io.LimitReader(response.Body, maxReply))
	if response.StatusCode == http.StatusOK {
		return body.Decode(reply)
	}
	refusal := struct{ Message string }{response.Status}
	_ = body.Decode(&refusal)
	return fmt.Errorf("the API server says: %.300s", refusal.Message)
}
