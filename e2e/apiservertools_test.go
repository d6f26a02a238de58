//go:build e2e

package e2e

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
)

// cisAdmission is Pod Security as the CIS profile of RKE2 v1.34.3 sets it.
const cisAdmission = `apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: PodSecurity
  configuration:
    apiVersion: pod-security.admission.config.k8s.io/v1
    kind: PodSecurityConfiguration
    defaults: {enforce: restricted}
    exemptions: {namespaces: [kube-system, cis-operator-system, tigera-operator]}
`

// apiServer is a real kube-apiserver over a real etcd, with no controllers and no nodes.
type apiServer struct {
	url, token string
	// authority is the PEM by which a client knows the server.
	authority string
	client    *http.Client
}

// startAPIServer returns a server that enforces the restricted Pod Security
// level and has the CRDs of RKE2's Helm controller.
func startAPIServer(t testing.TB) *apiServer {
	t.Helper()
	dir := t.TempDir()
	file := func(name string, data []byte) string {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	ports := unusedPorts(t, 3)
	s := &apiServer{url: "https://127.0.0.1:" + ports[0], token: rand.Text()}
	etcd, peer := "http://127.0.0.1:"+ports[1], "http://127.0.0.1:"+ports[2]
	private := ocitest.Must(rsa.GenerateKey(rand.Reader, 2048))
	key := file("accounts.key", pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(private)}))

	startDaemon(t, "etcd", "--data-dir", filepath.Join(dir, "etcd"), "--unsafe-no-fsync", "--log-level", "error",
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	startDaemon(t, "kube-apiserver", "--etcd-servers", etcd, "--cert-dir", dir,
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", ports[0], "--endpoint-reconciler-type", "none",
		"--service-cluster-ip-range", "10.43.0.0/16", "--allow-privileged", "--authorization-mode", "RBAC",
		"--service-account-issuer", s.url, "--service-account-key-file", key, "--service-account-signing-key-file", key,
		"--token-auth-file", file("tokens.csv", []byte(s.token+",admin,admin,system:masters\n")),
		"--admission-control-config-file", file("admission.yaml", []byte(cisAdmission)))

	eventually(t, func() error {
		certificates, err := os.ReadFile(filepath.Join(dir, "apiserver.crt"))
		if err != nil {
			return err
		}
		s.authority = string(certificates)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(certificates)
		s.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}, Timeout: time.Minute}
		return cmp.Or(s.call(http.MethodGet, "/readyz", nil, nil), s.call(http.MethodGet, "/api/v1/namespaces/default", nil, nil))
	})
	s.applyFile(t, "testdata/helm-crds.yaml")
	return s
}

func unusedPorts(t testing.TB, count int) []string {
	t.Helper()
	var ports []string
	for range count {
		listener := ocitest.Must(net.Listen("tcp", "127.0.0.1:0"))
		defer func() { _ = listener.Close() }()
		ports = append(ports, strings.TrimPrefix(listener.Addr().String(), "127.0.0.1:"))
	}
	return ports
}

// startDaemon runs a program until the test ends, and shows its last words if the test fails.
func startDaemon(t testing.TB, program string, args ...string) {
	t.Helper()
	var said bytes.Buffer
	cmd := exec.CommandContext(t.Context(), need(t, program), args...)
	cmd.Stdout, cmd.Stderr = &said, &said
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cmd.Wait(); t.Failed() {
			t.Logf("%s: %v\n%s", program, err, said.Bytes()[max(0, said.Len()-1000):])
		}
	})
}

func eventually(t testing.TB, try func() error) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (s *apiServer) call(method, target string, body kube.Fields, reply any) error {
	var content io.Reader
	if body != nil {
		content = bytes.NewReader(ocitest.Must(json.Marshal(body)))
	}
	request := ocitest.Must(http.NewRequest(method, s.url+target, content))
	request.Header.Set("Authorization", "Bearer "+s.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s: %.1000s", method, target, response.Status, data)
	case err != nil || reply == nil:
		return err
	}
	return json.Unmarshal(data, reply)
}

// collection asks the server where it keeps an object, and waits for a new CRD to be served.
func (s *apiServer) collection(t testing.TB, o kube.Object) (found string) {
	t.Helper()
	api := "/apis/" + o.APIVersion()
	if o.Group() == "" {
		api = "/api/" + o.APIVersion()
	}
	eventually(t, func() error {
		var served struct {
			Resources []struct {
				Name, Kind string
				Namespaced bool
			}
		}
		err := s.call(http.MethodGet, api, nil, &served)
		for _, resource := range served.Resources {
			if resource.Kind == o.Kind() && !strings.Contains(resource.Name, "/") {
				if found = path.Join(api, resource.Name); resource.Namespaced {
					found = path.Join(api, "namespaces", cmp.Or(o.Namespace(), "default"), resource.Name)
				}
				return nil
			}
		}
		return cmp.Or(err, fmt.Errorf("%s does not serve %s", api, o.Kind()))
	})
	return found
}

// put creates or replaces an object, refusing unknown fields, and returns what the server stored.
func (s *apiServer) put(t testing.TB, o kube.Object) (kube.Object, error) {
	t.Helper()
	var old, stored kube.Object
	method, target := http.MethodPost, s.collection(t, o)
	if s.call(http.MethodGet, target+"/"+o.Name(), nil, &old.Fields) == nil {
		method, target = http.MethodPut, target+"/"+o.Name()
		o.Get("metadata").(kube.Fields)["resourceVersion"] = old.Text("metadata", "resourceVersion")
	}
	err := s.call(method, target+"?fieldValidation=Strict", o.Fields, &stored.Fields)
	return stored, err
}

// apply puts each object of a manifest in its order, and returns them as stored.
func (s *apiServer) apply(t testing.TB, name string, manifest []byte) []kube.Object {
	t.Helper()
	objects, err := kube.Parse(name, manifest)
	if err != nil || len(objects) == 0 {
		t.Fatalf("%s holds no objects: %v", name, err)
	}
	for i, o := range objects {
		if objects[i], err = s.put(t, o); err != nil {
			t.Fatalf("%s: %s: %v", name, o, err)
		}
	}
	return objects
}

func (s *apiServer) applyFile(t testing.TB, name string) []kube.Object {
	t.Helper()
	return s.apply(t, name, ocitest.Must(os.ReadFile(name)))
}
