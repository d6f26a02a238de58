package deployed

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// version is one state of the add-on app, as a bundle has it and as Helm records it.
type version struct {
	chart, defaults, values, manifest string
	// hook lists the events of a hook, and hookKind is its kind.
	hook, hookKind string
}

const (
	web       = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n"
	worker    = "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: worker}\n"
	claim     = "---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\n---\napiVersion: example.com/v1\nkind: Database\nmetadata: {name: db}\n"
	webIsWell = `{"metadata": {"name": "web", "namespace": "apps", "generation": 2}, "spec": {"replicas": 2, "selector": {"matchLabels": {"app": "web"}}},
		"status": {"observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2}}`
)

var (
	v1 = version{chart: "1.0.0", defaults: "tag: one", values: "replicas: 2\n", manifest: web}
	v2 = version{chart: "2.0.0", defaults: "tag: two", values: "replicas: 2\n", manifest: web + worker + claim}
)

func gzipped(write func(io.Writer)) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	write(w)
	ocitest.Must(0, w.Close())
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

func (v version) content() string {
	return gzipped(func(w io.Writer) {
		files := tar.NewWriter(w)
		for _, file := range [][2]string{{"Chart.yaml", "name: app\nversion: " + v.chart}, {"values.yaml", v.defaults}, {"templates/all.yaml", v.manifest}} {
			ocitest.Must(0, files.WriteHeader(&tar.Header{Name: "app/" + file[0], Size: int64(len(file[1]))}))
			ocitest.Must(io.WriteString(files, file[1]))
		}
		ocitest.Must(0, files.Close())
	})
}

func (v version) spec() kube.Fields {
	return kube.Fields{"targetNamespace": "apps", "chartContent": v.content(), "valuesContent": v.values}
}

func (v version) addon() Addon {
	return Addon{Name: "app", Objects: []kube.Object{{Fields: kube.Fields{
		"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "metadata": kube.Fields{"name": "app", "namespace": systemNamespace}, "spec": v.spec(),
	}}}}
}

// try is one run of Helm, and how it ended.
type try struct {
	version
	status, description string
}

func deployedAs(v version) try { return try{v, statusDeployed, "Upgrade complete"} }
func replaced(v version) try   { return try{v, statusSuperseded, "Install complete"} }
func failedAs(v version) try {
	return try{v, statusFailed, `Upgrade "app" failed: the webhook is down`}
}

func (t try) secret(number int, created time.Time) string {
	record := gzipped(func(w io.Writer) {
		ocitest.Must(0, json.NewEncoder(w).Encode(kube.Fields{
			"name": "app", "version": number, "info": kube.Fields{"status": t.status, "description": t.description}, "manifest": t.manifest,
			"config": valuesIn([]byte(t.values)), "hooks": []kube.Fields{{"kind": t.hookKind, "events": strings.Fields(t.hook)}},
			"chart": kube.Fields{
				"metadata": kube.Fields{"name": "app", "version": t.chart}, "values": valuesIn([]byte(t.defaults)),
				"templates": []kube.Fields{{"name": "templates/all.yaml", "data": []byte(t.manifest)}},
			},
		}))
	})
	return marshal(kube.Fields{"metadata": kube.Fields{"uid": fmt.Sprint("record-", number), "creationTimestamp": created}, "data": kube.Fields{"release": []byte(record)}})
}

func marshal(fields kube.Fields) string { return string(ocitest.Must(json.Marshal(fields))) }

// cluster answers for kubectl from fixed lists, and records each change that it is asked for.
type cluster struct {
	wants      version
	policy     string // default: abort
	noRetry    bool
	repairable string
	history    []try
	// apart is the time between the records of the history.
	apart time.Duration
	// pruned is the number of older records that Helm has deleted.
	pruned int
	// job is the Job's condition, if it has one.
	job string
	// lists has further items, by the last part of their path.
	lists map[string]string
	log   string

	changes, patches []string
	written          []*record
}

func (c *cluster) items(resource string) (string, bool) {
	switch resource {
	case "helmcharts":
		spec, annotations := c.wants.spec(), kube.Fields{rke2.RetryAnnotation: fmt.Sprint(!c.noRetry), triesAnnotation: c.repairable, ownerAnnotation: "app"}
		if spec["failurePolicy"] = "abort"; c.policy != "" {
			spec["failurePolicy"] = c.policy
		}
		return marshal(kube.Fields{"metadata": kube.Fields{"name": "app", "namespace": systemNamespace, "annotations": annotations}, "spec": spec}), true
	case "jobs":
		return fmt.Sprintf(`{"metadata": {"name": "helm-install-app", "namespace": "kube-system", "uid": "job"}, "status": {"conditions": [{"type": %q, "status": "True"}]}}`, c.job), true
	case "configmaps":
		return marshal(kube.Fields{"data": kube.Fields{"app.tgz.base64": c.wants.content()}}), true
	case "secrets":
		var secrets []string
		for i, each := range c.history {
			secrets = append(secrets, each.secret(c.pruned+i+1, now.Add(time.Duration(i-len(c.history))*c.apart)))
		}
		return strings.Join(secrets, ","), true
	case "deployments":
		if _, given := c.lists[resource]; !given {
			return webIsWell, true
		}
	}
	items, served := c.lists[resource]
	return items, served
}

func (c *cluster) run(_ context.Context, command host.Command) ([]byte, error) {
	args := command.Args[3:]
	if args[0] != "get" {
		c.changes = append(c.changes, strings.Join(slices.DeleteFunc(slices.Clone(args[:3]), func(arg string) bool { return strings.HasPrefix(arg, "--") }), " "))
		if args[0] == "patch" {
			c.patches = append(c.patches, string(ocitest.Must(io.ReadAll(command.Stdin))))
		} else if command.Stdin != nil {
			var secret struct{ Data struct{ Release []byte } }
			ocitest.Must(0, json.NewDecoder(command.Stdin).Decode(&secret))
			c.written = append(c.written, ocitest.Must(decodeRecord(secret.Data.Release)))
		}
		return nil, nil
	}
	if args[1] != "--raw" {
		return []byte(c.lists[args[1]]), nil
	}
	path, _, _ := strings.Cut(args[2], "?")
	resource := path[strings.LastIndex(path, "/")+1:]
	if resource == "log" {
		return []byte(c.log), nil
	}
	if items, served := c.items(resource); served {
		return []byte(`{"items": [` + items + `]}`), nil
	}
	return []byte("Error from server (NotFound): the server could not find the requested resource"), errors.New("exit status 1")
}

func (c *cluster) look(t *testing.T) *View { return Look(&host.Host{Root: t.TempDir(), Run: c.run}) }

var now = time.Unix(2e9, 0)

func (c *cluster) repair(t *testing.T, m *Repairer, at time.Time) {
	t.Helper()
	m.Logf = t.Logf
	if err := m.Repair(t.Context(), c.look(t), []Addon{c.wants.addon()}, at); err != nil {
		t.Fatal(err)
	}
}

func helmPod(state string) map[string]string {
	return map[string]string{"pods": `{"metadata": {"name": "helm", "ownerReferences": [{"uid": "job"}]}, "status": {"containerStatuses": [{"name": "helm", "state": {"` + state + `": {}}}]}}`}
}
