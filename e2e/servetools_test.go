//go:build e2e

package e2e

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/faults"
)

// serving is a running `bundler serve`.
type serving struct {
	t         testing.TB
	cmd       *exec.Cmd
	url, host string
}

// serve starts the command on a free port of loopback. At the end of the test it must stop cleanly.
func (w *workspace) serve(args ...string) *serving {
	w.t.Helper()
	cmd := exec.Command(w.program, append([]string{"serve", "--listen", "127.0.0.1:0", "--scratch-dir", w.t.TempDir()}, args...)...)
	var said strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = w.dir, w.command().Env, &said
	stdout := ocitest.Must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	s := &serving{t: w.t, cmd: cmd}
	w.t.Cleanup(func() {
		if s.stop(syscall.SIGTERM); w.t.Failed() {
			w.t.Logf("bundler serve said:\n%s", &said)
		}
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		w.t.Fatalf("bundler serve printed no address: %v", err)
	}
	s.url = strings.Fields(line)[1]
	_, s.host, _ = strings.Cut(s.url, "://")
	return s
}

func (s *serving) stop(signal os.Signal) {
	if s.cmd.ProcessState != nil {
		return
	}
	_ = s.cmd.Process.Signal(signal)
	if err := s.cmd.Wait(); err != nil {
		s.t.Errorf("after %v, bundler serve ended with %v", signal, err)
	}
}

// lockedFlags turn on TLS, with a certificate in site.crt, and the login site:sesame.
func (w *workspace) lockedFlags() []string {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	pair := donor.TLS.Certificates[0]
	w.write("site.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})))
	w.write("site.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: ocitest.Must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))})))
	w.write("password", "sesame\n")
	return []string{"--tls-cert", "site.crt", "--tls-key", "site.key", "--username", "site", "--password-file", "password"}
}

// onlyLoopback ends whatever a client sends elsewhere at a proxy with no routes.
func onlyLoopback(t *testing.T) {
	proxy := &faults.Proxy{}
	deadEnd := httptest.NewServer(proxy)
	t.Setenv("HTTPS_PROXY", deadEnd.URL)
	t.Setenv("HTTP_PROXY", deadEnd.URL)
	t.Setenv("NO_PROXY", "127.0.0.1")
	t.Cleanup(func() {
		deadEnd.Close()
		if targets := proxy.Targets(); len(targets) > 0 {
			t.Errorf("a client tried to reach %v", targets)
		}
	})
}
