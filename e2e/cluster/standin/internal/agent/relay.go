package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
)

const relayAddress = "127.0.0.1:6444"

// startRelay passes the kubelet's requests to the API server, under the node's
// certificate. There is only one real kubelet, so the relay writes the claimed
// version into each report of its status. The channel is closed soon after the first.
func startRelay(api *rest.Config, version string) (<-chan struct{}, error) {
	transport, transportErr := rest.TransportFor(api)
	target, urlErr := url.Parse(api.Host)
	listener, listenErr := net.Listen("tcp", relayAddress)
	if err := errors.Join(transportErr, urlErr, listenErr); err != nil {
		return nil, err
	}
	settled := make(chan struct{})
	settle := sync.OnceFunc(func() { time.AfterFunc(3*time.Second, func() { close(settled) }) })
	proxy := &httputil.ReverseProxy{
		Transport: patient{transport}, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			if isStatus, _ := path.Match("/api/v1/nodes/*/status", r.In.URL.Path); isStatus && r.In.Method == http.MethodPatch {
				body := withVersion(r.In.Body, version)
				r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
				settle()
			}
		},
	}
	go func() { log.Fatal(http.Serve(listener, proxy)) }()
	return settled, nil
}

// patient repeats a read while the API server is down or starting. A kubelet that
// saw the errors would back off, and might then learn of a change a minute late.
type patient struct{ http.RoundTripper }

func (p patient) RoundTrip(request *http.Request) (*http.Response, error) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(500 * time.Millisecond) {
		response, err := p.RoundTripper.RoundTrip(request)
		down := err != nil || response.StatusCode == http.StatusTooManyRequests || response.StatusCode >= http.StatusInternalServerError
		if !down || request.Method != http.MethodGet || request.Context().Err() != nil || time.Now().After(deadline) {
			return response, err
		}
		if err == nil {
			_ = response.Body.Close()
		}
	}
}

// withVersion returns nothing for a patch that it cannot read, which the API server then refuses.
func withVersion(body io.Reader, version string) []byte {
	patch := map[string]any{}
	if json.NewDecoder(body).Decode(&patch) != nil || unstructured.SetNestedField(patch, version, "status", "nodeInfo", "kubeletVersion") != nil {
		return nil
	}
	changed, _ := json.Marshal(patch)
	return changed
}
