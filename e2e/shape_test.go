//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/build/addon/shape"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/format/kube"
)

const shapeFixtures = "../internal/build/addon/shape/testdata/"

// Helm 3 and RKE2's deploy controller both create objects with plain requests.
func TestShapeVerdictsEqualTheAPIServers(t *testing.T) {
	s := startAPIServer(t)
	crds := s.applyFile(t, shapeFixtures+"crd.yaml")
	objects := ocitest.Must(kube.Parse("objects.yaml", ocitest.Must(os.ReadFile(shapeFixtures+"objects.yaml"))))
	installers := map[string]func(kube.Object) error{
		"request": func(o kube.Object) error { return s.call(http.MethodPost, s.collection(t, o), o.Fields, nil) },
		"helm":    s.installerOf(t, need(t, "helm")),
		"helm3":   s.installerOf(t, need(t, "helm3")),
	}
	for name, install := range installers {
		cluster := shape.NewCluster(34, name == "helm", crds)
		for _, o := range objects {
			o = o.InNamespace(fmt.Sprintf("%s-%d", name, o.Line))
			s.apply(t, "namespace", fmt.Appendf(nil, "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", o.Namespace()))
			collection := s.collection(t, o)
			var stored kube.Fields
			err := install(o)
			if err == nil {
				err = s.call(http.MethodGet, collection+"/"+o.Name(), nil, &stored)
			}
			if problems := cluster.Check(o); (len(problems) > 0) != (err != nil || !holdsAll(stored, o.Fields)) {
				t.Errorf("%s, objects.yaml:%d: bundler says %q, but the server says %v and stores %v", name, o.Line, problems, err, stored)
			}
		}
	}
	t.Run("names", s.testNameRules)
}

// installerOf returns a function that installs an object as the only template of a chart.
func (s *apiServer) installerOf(t *testing.T, helm string) func(kube.Object) error {
	dir := t.TempDir()
	write := func(name string, data []byte) {
		if err := (upstream.Site{Dir: dir}).File("file:///"+name, data); err != nil {
			t.Fatal(err)
		}
	}
	write("ca.pem", []byte(s.authority))
	write("chart/Chart.yaml", []byte("apiVersion: v2\nname: app\nversion: 1.0.0\n"))
	return func(o kube.Object) error {
		write("chart/templates/object.yaml", ocitest.Must(kube.Encode([]kube.Object{o})))
		cmd := exec.CommandContext(t.Context(), helm, "install", "app", filepath.Join(dir, "chart"), "--namespace", o.Namespace(),
			"--kube-apiserver", s.url, "--kube-token", s.token, "--kube-ca-file", filepath.Join(dir, "ca.pem"))
		cmd.Env = []string{"HOME=" + dir}
		if said, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, said)
		}
		return nil
	}
}

// holdsAll reports whether stored has every key of written that is not empty, apart from a status.
func holdsAll(stored, written any) bool {
	switch written := written.(type) {
	case nil:
		return true
	case kube.Fields:
		fields, _ := stored.(kube.Fields)
		for key, value := range written {
			if key != "status" && !holdsAll(fields[key], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := stored.([]any)
		return slices.EqualFunc(items, written, holdsAll)
	}
	return stored != nil
}

// testNameRules checks that for no built-in kind bundler refuses a name that the server takes.
func (s *apiServer) testNameRules(t *testing.T) {
	cluster := shape.NewCluster(34, false, nil)
	for _, api := range kube.Builtin(34).Names() {
		slash := strings.LastIndex(api, "/")
		kind := api[slash+1:]
		// Nothing stores these, or has their CRD here.
		if strings.HasPrefix(kind, "v") || strings.HasSuffix(kind, "Review") || slices.Contains([]string{"Binding", "ComponentStatus", "Addon", "ETCDSnapshotFile"}, kind) {
			continue
		}
		for _, name := range []string{"A", "a:b", "a.b", "1a", strings.Repeat("a", 64)} {
			o := parseObject("{apiVersion: %s, kind: %s, metadata: {name: %q}}", api[:slash], kind, name)
			err := s.call(http.MethodPost, s.collection(t, o)+"?dryRun=All", o.Fields, nil)
			// Admission refuses these before their names are validated, and a Job's name is refused as a label of its pods.
			inconclusive := err != nil && (strings.Contains(err.Error(), "403") || kind == "Job")
			if len(cluster.Check(o)) > 0 && !inconclusive && (err == nil || !strings.Contains(err.Error(), "metadata.name")) {
				t.Errorf("bundler refuses %s, but the server says %v", o, err)
			}
		}
	}
}
