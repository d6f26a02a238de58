package report

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	kubeletLog = layout.DataDir + "/agent/logs/kubelet.log"
	helmLog    = podLogsDir + "/kube-system_helm-install-web-x_1/helm/3.log"
	helmPods   = `{"items": [
		{"metadata": {"namespace": "kube-system", "name": "helm-install-web-x"}, "spec": {"args": ["hunter2"]}, "status": {"phase": "Succeeded", "containerStatuses": [{"restartCount": 3}]}},
		{"metadata": {"namespace": "kube-system", "name": "helm-install-db-y"}, "status": {"phase": "Succeeded"}}]}`
)

// secretFiles gives a node a secret in each place that may hold one. All of them start with "planted".
var secretFiles = map[string]string{
	rke2.TokenFile:                         "planted-a\n",
	"/etc/rancher/node/password":           "planted-b\n",
	layout.DataDir + "/server/token":       "K10" + strings.Repeat("ab", 32) + "::server:planted-c\n",
	layout.DataDir + "/server/cred/passwd": "planted-d,node,node,rke2:agent\n",
	"/etc/default/rke2-server":             "RKE2_TOKEN=planted-e\nHTTPS_PROXY=http://me:planted%2Df@proxy\n",
	"/srv/agent":                           "\ufeffplanted-g",
	rke2.ConfigFile: `# token: planted-h
node-name: a1
agent-token-file: /srv/agent
private-registry: /srv/registries.yaml
datastore-endpoint: postgres://app:planted-i@db/k8s
etcd-s3-access-key: &key planted-j
etcd-s3-folder: *key
etcd-s3-secret-key: >-
  planted-k
etcd-extra-env: [LOGIN=planted-unknown, DB_PASSWORD=planted-l]
agent-token+: [planted-m]
tokn: planted-unknown # planted-unknown
`,
	rke2.RegistriesFile:    "mirrors: {docker.io: {endpoint: [https://mirror]}}\nconfigs: {mirror: {auth: {username: planted-unknown, password: planted-n}, tls: {ca_file: /ca.pem}}}",
	"/srv/registries.yaml": "configs: {r: {auth: {auth: " + base64.StdEncoding.EncodeToString([]byte("me:planted-o")) + "}}}",
}

// chatter is a text that gives away every secret.
func chatter() string {
	text := "a useful line\n"
	for letter := 'a'; letter <= 'o'; letter++ {
		text += fmt.Sprintf("saw planted-%c here\n", letter)
	}
	return text + strings.Join(leaks, "\n") + "\n"
}

func put(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(root+name), 0o755), os.WriteFile(root+name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

// talkativeNode returns a node of which every source says text and, unless err is nil, fails.
func talkativeNode(t *testing.T, text string, err error) Options {
	h := &host.Host{Root: t.TempDir(), Run: func(_ context.Context, command host.Command) ([]byte, error) {
		if i := slices.Index(command.Args, "get"); i >= 0 && !slices.Contains([]string{"nodes", "pods", "jobs", "events"}, command.Args[i+1]) {
			t.Errorf("it ran %s", command)
		}
		if err != nil {
			return []byte("it is down, planted-a"), err
		}
		if slices.Contains(command.Args, "--output=json") {
			return []byte(helmPods), nil
		}
		return []byte(text), nil
	}}
	var entries strings.Builder
	for line := range strings.Lines(text) {
		half := len(line) / 2
		fmt.Fprintf(&entries, "2026-01-01T00:00:00Z stderr P %s\n2026-01-01T00:00:00Z stderr F %s", line[:half], line[half:])
	}
	put(t, h.Root, secretFiles)
	put(t, h.Root, map[string]string{
		layout.DataDir + "/" + string(host.AsAdmin): "planted-unknown",
		kubeletLog: text, layout.DataDir + "/agent/containerd/containerd.log": text, helmLog: entries.String(),
		podLogsDir + "/apps_web-x_2/helm/0.log": "planted-unknown",
	})
	document := func(context.Context) (any, error) {
		return map[string]any{"generation": 2, "switches": []map[string]string{{"cause": text}}}, err
	}
	return Options{Host: h, Version: "bundler-node v1", Now: time.Unix(1e9, 0), Patience: time.Minute, Status: document, Health: document}
}

// unpack makes a report, checks that it holds no secret, and returns its files.
func unpack(t *testing.T, o Options, live bool) map[string]string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.tar.gz")
	ocitest.Must(ocitest.Must(collect(t.Context(), o, live)).Write(path))
	file := ocitest.Must(os.Open(path))
	defer file.Close()
	files := map[string]string{}
	for archive := tar.NewReader(ocitest.Must(gzip.NewReader(file))); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		text := string(ocitest.Must(io.ReadAll(archive)))
		files[strings.TrimPrefix(header.Name, topDir)] = text
		for line := range strings.Lines(text) {
			if strings.Contains(line, "planted") || strings.Contains(line, "hunter2") {
				t.Errorf("%s has a secret in %.300q", header.Name, line)
			}
		}
	}
}

func holds(t *testing.T, files map[string]string, name string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(files[name], text) {
			t.Errorf("%s lacks %q:\n%.2000s", name, text, files[name])
		}
	}
}

func TestEverySourceIsCollectedAndScrubbed(t *testing.T) {
	t.Parallel()
	files := unpack(t, talkativeNode(t, chatter(), nil), true)
	for _, name := range strings.Fields(`status.json history.json health.json host/space.txt host/addresses.txt host/routes.txt host/clock.txt
		logs/bundler.log logs/rke2.log logs/kubelet.log logs/containerd.log cluster/nodes.txt cluster/pods.txt cluster/jobs.txt cluster/events.txt
		helm/kube-system_helm-install-web-x.log helm/kube-system_helm-install-web-x.previous.log`) {
		holds(t, files, name, "a useful line", "saw "+removed+" here")
		if filepath.Ext(name) == ".json" && !json.Valid([]byte(files[name])) {
			t.Errorf("%s is not JSON", name)
		}
	}
	holds(t, files, "config.txt", "node-name: a1", "agent-token-file: /srv/agent", "tokn:", "@db/k8s", "https://mirror", "ca_file: /ca.pem")
	holds(t, files, "host/versions.txt", "bundler-node v1", "2001-09-09")
	if _, ok := files["helm/kube-system_helm-install-db-y.log"]; ok {
		t.Error("it has the log of a Job that succeeded")
	}
}

func TestABrokenNodeStillGivesAReport(t *testing.T) {
	t.Parallel()
	files := unpack(t, talkativeNode(t, chatter(), errors.New("it is down, planted-a\n"+chatter())), true)
	holds(t, files, readme, "- status: it is down", "- health: it is down", "- cluster/pods.txt: kubectl: it is down", "- logs/rke2.log: journalctl: it is down")
	holds(t, files, "helm/kube-system_helm-install-web-x_1.3.log", "a useful line\n")
}

func TestSettingsThatDoNotParseAreLeftOut(t *testing.T) {
	t.Parallel()
	o := talkativeNode(t, "saw planted-z\n", nil)
	put(t, o.Host.Root, map[string]string{rke2.ConfigFile + ".d/broken.yaml": "token: planted-z\nx: [planted-unknown"})
	holds(t, unpack(t, o, true), readme, "broken.yaml is not a YAML map")
}

func TestASourceThatHangsLeavesAGap(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a time limit")
	}
	t.Parallel()
	o := talkativeNode(t, "fine\n", nil)
	o.Patience = 500 * time.Millisecond
	o.Health = func(context.Context) (any, error) { <-t.Context().Done(); return nil, nil }
	o.Host.Run = func(ctx context.Context, _ host.Command) ([]byte, error) { <-ctx.Done(); return nil, ctx.Err() }
	files := unpack(t, o, true)
	holds(t, files, readme, "health: no answer within 500ms")
	holds(t, files, "helm/kube-system_helm-install-web-x_1.3.log", "fine")
}

func TestAnotherRootAsksNothingOfThisMachine(t *testing.T) {
	t.Parallel()
	o := talkativeNode(t, chatter(), nil)
	o.Health = nil
	o.Host.Run = func(_ context.Context, command host.Command) ([]byte, error) {
		if !strings.Contains(command.String(), o.Host.Root) {
			t.Errorf("it ran %s", command)
		}
		return []byte("from the root"), nil
	}
	put(t, o.Host.Root, map[string]string{journalDir + "/id/system.journal": ""})
	files := unpack(t, o, false)
	holds(t, files, readme, "health: only the running machine")
	holds(t, files, "logs/rke2.log", "from the root")
}

func TestALongLogIsCutAtALine(t *testing.T) {
	t.Parallel()
	o := talkativeNode(t, "short\n", nil)
	put(t, o.Host.Root, map[string]string{kubeletLog: "--set a=" + strings.Repeat("hunter2 ", maxFile/4) + "\nthe end\n"})
	if got := unpack(t, o, true)["logs/kubelet.log"]; got != "[earlier lines are left out]\nthe end\n" {
		t.Errorf("the log is %.200q", got)
	}
}

func TestOnlyAReportIsReplaced(t *testing.T) {
	t.Parallel()
	dir, report := t.TempDir(), &Report{}
	put(t, dir, map[string]string{"/notes": "mine", "/empty": "", "/folder/file": ""})
	if err := errors.Join(os.Symlink("empty", dir+"/link"), os.Chmod(dir+"/empty", 0o644)); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"/notes", "/folder", "/link", "/absent/report"} {
		if _, err := report.Write(dir + name); err == nil {
			t.Errorf("%s was written", name)
		}
	}
	for _, name := range []string{"/new", "/new", "/empty"} {
		size := ocitest.Must(report.Write(dir + name))
		if info := ocitest.Must(os.Stat(dir + name)); info.Mode() != 0o600 || info.Size() != size {
			t.Errorf("%s has mode %s and %d bytes", name, info.Mode(), info.Size())
		}
	}
	if entries := ocitest.Must(os.ReadDir(dir)); len(entries) != 5 {
		t.Errorf("the directory holds %v", entries)
	}
}
