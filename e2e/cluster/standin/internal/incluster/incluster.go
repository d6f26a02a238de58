// Package incluster calls the API server from a pod. With client-go, the programs in images would be ten times their size.
package incluster

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"
)

const accountDir = "/var/run/secrets/kubernetes.io/serviceaccount/"

// Client acts as the pod's service account.
type Client struct {
	http *http.Client
}

// New returns a client that trusts the cluster's authority.
func New() (Client, error) {
	authority, err := os.ReadFile(accountDir + "ca.crt")
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(authority)
	return Client{&http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: pool}}}}, err
}

// Call sends body, if it is not nil, and decodes the answer into reply, if that is not nil. A PATCH is a merge patch.
func (c Client) Call(method, path string, body, reply any) (err error) {
	var data []byte
	if body != nil {
		if data, err = json.Marshal(body); err != nil {
			return err
		}
	}
	server := "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	request, requestErr := http.NewRequest(method, server+path, bytes.NewReader(data))
	token, tokenErr := os.ReadFile(accountDir + "token")
	if err := errors.Join(requestErr, tokenErr); err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+string(token))
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err = io.ReadAll(response.Body)
	switch {
	case err == nil && response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, data)
	case err != nil || reply == nil:
		return err
	}
	return json.Unmarshal(data, reply)
}
