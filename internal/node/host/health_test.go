package host

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const readyNode = `{"status": {"nodeInfo": {"bootID": "this-boot", "kubeletVersion": "v1.34.3+rke2r1"},
"conditions": [{"type": "DiskPressure", "status": "False"}, {"type": "Ready", "status": "True", "message": "no CNI"}]}}`

func certificateFor(t *testing.T, name string) string {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func TestHealthyNeedsTheUnitAndANodeThatIsReadyInThisBoot(t *testing.T) {
	const certificate = "/data/agent/client-kubelet.crt"
	edit := func(from, to string) string { return strings.Replace(readyNode, from, to, 1) }
	for name, c := range map[string]struct {
		content      files
		node, broken string
		want         string
	}{
		"ready":            {node: readyNode},
		"a reused build":   {node: edit("rke2r1", "rke2r2")},
		"starting":         {broken: "systemctl", want: "rke2-agent.service is not active: refused"},
		"about to restart": {node: "7 rke2-agent.service restart waiting", want: "has yet to start or stop it"},
		"no API":           {broken: "kubectl", want: "cannot read Node a1: kubectl: refused"},
		"no object":        {node: "hello", want: "no object"},
		"the last boot":    {node: edit("this-boot", "last-boot"), want: "since this boot"},
		"no boot at all":   {node: edit("this-boot", ""), content: files{bootIDFile: ""}, want: "since this boot"},
		"the old kubelet":  {node: edit("34.3", "34.2"), want: "is v1.34.2+rke2r1, not v1.34.3+rke2r1"},
		"the old minor":    {node: edit("34.3", "33.3"), want: "is v1.33.3+rke2r1"},
		"not ready":        {node: edit("True", "False"), want: "not Ready: no CNI"},
		"no condition":     {node: edit(`"Ready"`, `"Other"`), want: "not Ready"},
		"never joined":     {content: files{certificate: ""}, want: "has not joined"},
		"not a node":       {content: files{certificate: certificateFor(t, "admin")}, want: "not a node"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, true, files{
				rke2.ConfigFile: "data-dir: /data\n", bootIDFile: "this-boot\n", certificate: certificateFor(t, "system:node:a1"),
			})
			f.put(c.content)
			f.respond = func(command Command) (string, error) {
				if c.broken != "" && strings.HasSuffix(command.Program, c.broken) {
					return "noise\nrefused\n", errExit
				}
				return c.node, nil
			}
			err := f.Healthy(t.Context(), rke2.Agent, rke2.Version{Major: 1, Minor: 34, Patch: 3, Release: 1})
			if c.want != "" {
				says(t, err, c.want)
				return
			}
			must(t, err)
			f.ran("systemctl list-jobs --no-legend --full rke2-agent.service", "systemctl is-active rke2-agent.service",
				"ROOT/data/bin/kubectl --kubeconfig ROOT/data/agent/kubelet.kubeconfig --request-timeout=10s get node a1 -o json")
		})
	}
}

func TestOtherServersAreTheOtherEtcdAndControlPlaneNodes(t *testing.T) {
	const items = `{"items": [
		{"metadata": {"name": "a1", "labels": {"node-role.kubernetes.io/etcd": "true"}}},
		{"metadata": {"name": "e1", "labels": {"node-role.kubernetes.io/etcd": "true"}}},
		{"metadata": {"name": "c1", "labels": {"node-role.kubernetes.io/control-plane": ""}},
			"status": {"addresses": [{"type": "Hostname", "address": "c1"}, {"type": "InternalIP", "address": "2001:db8::1"}]}},
		{"metadata": {"name": "w1"}}]}`
	f := newFixture(t, true, files{layout.DataDir + "/agent/client-kubelet.crt": certificateFor(t, "system:node:a1")})
	f.respond = func(Command) (string, error) { return items, nil }
	if urls, err := f.OtherServers(t.Context()); err != nil || strings.Join(urls, " ") != "https://e1:9345 https://[2001:db8::1]:9345" {
		t.Errorf("got %q, %v", urls, err)
	}
	f.respond = func(Command) (string, error) { return "", errExit }
	_, err := f.OtherServers(t.Context())
	says(t, err, "cannot list", "exit status 1")
}
