package fetch

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
)

const (
	connectTimeout = 10 * time.Second
	// maxCAFile is far above a whole system's trust store.
	maxCAFile = 4 << 20
)

type transport struct {
	base      *http.Transport
	offline   bool
	userAgent string
	idle      time.Duration
}

func newTransport(o Options) (*transport, error) {
	roots, err := loadAuthorities(o.CAFiles)
	if err != nil {
		return nil, err
	}
	if o.Proxy == nil && !o.Offline {
		o.Proxy, err = proxyFromEnvironment()
	}
	if err != nil {
		return nil, err
	}
	// Under HTTP/2, all downloads and their retries would share one connection, with its bandwidth cap and its stalls.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &transport{offline: o.Offline, userAgent: o.UserAgent, idle: o.IdleTimeout, base: &http.Transport{
		Proxy:                  o.Proxy,
		OnProxyConnectResponse: checkTunnel,
		DialContext:            dial,
		TLSClientConfig:        &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout:    o.IdleTimeout,
		Protocols:              &protocols,
		DisableCompression:     true, // a .tar.gz served as Content-Encoding: gzip must keep its digest
		MaxIdleConnsPerHost:    o.Jobs + maxLanes,
		IdleConnTimeout:        time.Minute,
	}}, nil
}

// loadAuthorities returns nil if there are no files, which makes crypto/tls use the system's certificates.
func loadAuthorities(files []string) (*x509.CertPool, error) {
	if len(files) == 0 {
		return nil, nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	for _, file := range files {
		data, err := textfile.ReadFile(file, maxCAFile)
		if err != nil {
			return nil, failure.Input.Errorf("cannot read the CA file: %w", err)
		}
		// Files joined with cat can have a byte-order mark before each certificate, which would then be skipped.
		if !pool.AppendCertsFromPEM(bytes.ReplaceAll(data, []byte("\ufeff"), nil)) {
			return nil, failure.Input.Errorf("the CA file %s holds no PEM certificate; if it is in DER form, convert it with: openssl x509 -inform der", file)
		}
	}
	return pool, nil
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, unreachable{err}
	}
	return conn, nil
}

func checkTunnel(_ context.Context, proxy *url.URL, req *http.Request, resp *http.Response) error {
	if resp.StatusCode == http.StatusOK {
		return nil
	}
	// This is not a *StatusError, which callers would take for the server's own response.
	err := fmt.Errorf("the proxy %s answered %d %s when asked for %s", proxy.Host, resp.StatusCode, http.StatusText(resp.StatusCode), req.Host)
	if (&StatusError{Code: resp.StatusCode}).temporary() {
		return transient{err}
	}
	return failure.Network.Errorf("%w; check HTTPS_PROXY, its credentials, and NO_PROXY", err)
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.offline {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, failure.Network.Errorf("cannot reach %s: %w", req.URL.Host, ErrOffline)
	}
	w := newWatch(req.Context(), t.idle)
	out := req.Clone(w.ctx)
	out.Header.Set("User-Agent", t.userAgent)
	if req.Body != nil && req.Body != http.NoBody {
		out.Body = upload{req.Body, w}
		if req.GetBody != nil {
			out.GetBody = func() (io.ReadCloser, error) {
				body, err := req.GetBody()
				return upload{body, w}, err
			}
		}
	}
	resp, err := t.base.RoundTrip(out)
	sourceErr := w.answered()
	if err != nil {
		defer w.cancel(nil)
		if sourceErr != nil {
			return nil, sourceErr
		}
		return nil, w.explain(err)
	}
	resp.Request = req
	resp.Body = &watchedBody{ReadCloser: resp.Body, watch: w}
	return resp, nil
}

// classify marks a connection's error as a network failure, and as transient unless it would surely recur.
func classify(err error) error {
	if _, known := failure.KindOf(err); known {
		return err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
			return failure.Network.Errorf("%w; if a private authority signed it, name its certificate with --ca-file", err)
		}
		return failure.Network.Mark(err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return failure.Network.Errorf("%w; the server may speak plain http", err)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" { // a TLS alert
		return failure.Network.Mark(err)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		// The cause is not wrapped, so that no reader takes it for the end of the content.
		return transient{errors.New("the connection was closed early")}
	}
	return transient{err}
}
