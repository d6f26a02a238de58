package main

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/dev/standin/etcddb"
)

// version is set by the linker.
var version string

const (
	dataDir = "/var/lib/rancher/rke2"
	// nodeFile is what the cluster knows of this node. Like a real Node, it outlasts a reboot.
	nodeFile = dataDir + "/agent/node.json"
	// neverReady is the kubelet-arg that keeps the Node from getting Ready.
	neverReady = "never-ready"
)

const nodeFormat = `{"metadata": {"name": %q, "labels": {%s}}, "status": {"nodeInfo": {"bootID": %q, "kubeletVersion": %q},
"conditions": [{"type": "Ready", "status": %q, "message": "the stand-in was told so"}]}}
`

func put(name string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return os.WriteFile(name, content, 0o600)
}

// register writes the files that a kubelet would, and installs this program as kubectl.
func register(role string, settings config) error {
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return err
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "system:node:" + cmp.Or(settings.NodeName, hostname)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return err
	}
	labels, ready := "", "True"
	if role == "server" {
		labels = `"node-role.kubernetes.io/etcd": "true"`
	}
	if slices.Contains(settings.KubeletArgs, neverReady) {
		ready = "False"
	}
	const kubectl = dataDir + "/bin/kubectl"
	return errors.Join(
		put(dataDir+"/agent/client-kubelet.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		put(nodeFile, fmt.Appendf(nil, nodeFormat, cmp.Or(settings.NodeName, hostname), labels, strings.TrimSpace(string(bootID)), version, ready)),
		put(kubectl, []byte("#!/bin/sh\nexec /usr/local/bin/guest kubectl \"$@\"\n")), os.Chmod(kubectl, 0o755),
	)
}

func kubectl(args []string) error {
	if slices.Contains(args, "--raw") {
		return list(args[len(args)-1])
	}
	node, err := os.ReadFile(nodeFile)
	if slices.Contains(args, "nodes") {
		node = fmt.Appendf(nil, `{"items": [%s]}`, node)
	}
	fmt.Printf("%s", node)
	return err
}

func saveSnapshot(name string) error {
	return etcddb.Save(etcddb.File, fmt.Sprintf("%s/server/db/snapshots/%s-node-%d", dataDir, name, time.Now().Unix()))
}

// etcd prints the text that stands for all that the cluster stores, or replaces it.
func etcd(text []string) error {
	state, err := etcddb.Read(etcddb.File)
	if err != nil || len(text) == 0 {
		fmt.Println(state.Text)
		return err
	}
	state.Text = text[0]
	return etcddb.Write(etcddb.File, state)
}

// startEtcd gives a server that has no data an empty cluster, or a place in the one that it has joined.
func startEtcd(joined bool) error {
	if _, err := os.Stat(etcddb.File); err == nil {
		return nil
	}
	state := etcddb.State{Members: 2, Version: "3.5.0"}
	if !joined {
		state.Members = 1
		say("started a new cluster")
	}
	return etcddb.Write(etcddb.File, state)
}
