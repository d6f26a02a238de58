//go:build e2e

package e2e

import (
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/pkg/layout"
)

func TestAChartAndAPartialIndexOfOneNameSurviveAStrictRegistry(t *testing.T) {
	const repo, image = "https://reg.test", "reg.test/app:1.0.0"
	w, host, source := newWorkspace(t), startRegistry(t), images.Start(t)
	spec := images.Spec{Attestation: true}
	source.Publish(image, spec)
	parts := spec.Parts(image)
	index := parts[len(parts)-1]
	if err := w.upstream.Chart(repo, upstream.AppChart("app", "1.0.0", image)); err != nil {
		t.Fatal(err)
	}
	w.run(append(w.buildArgs(profileHead+"addons: [{name: app, repo: '"+repo+"', chart: app, version: 1.0.0}]\n"), "--registry-mirror", source.Mirror())...)

	ref := host + "/app:1.0.0"
	w.run("push", "out/oci", ref)
	w.write("index.json", string(index.Data))
	said, err := exec.CommandContext(t.Context(), need(t, "oras"), "manifest", "push", "--plain-http", host+"/app:partial", w.path("index.json")).CombinedOutput()
	if err == nil || !strings.Contains(string(said), "blob unknown") {
		t.Fatalf("the registry does not refuse an index that lacks a platform: %v\n%s", err, said)
	}
	w.run("pull", ref, "pulled", "--key", "edge.pub")
	w.run("extract", "pulled", "node")

	chart := ocitest.Must(os.ReadFile(w.upstream.Path(repo + "/charts/app-1.0.0.tgz")))
	if resource := buildtest.Node(w.path("node")).Read(layout.ManifestsDir + "/app.yaml"); !strings.Contains(resource, base64.StdEncoding.EncodeToString(chart)) {
		t.Errorf("the HelmChart lacks the published chart:\n%s", resource)
	}
	archives := ocitest.Must(filepath.Glob(filepath.Join(w.path("node"), layout.ImagesDir, "bundler-images.*")))
	if len(archives) != 1 {
		t.Fatalf("the node's archives are %q", archives)
	}
	if names := run(t, "tar", "-xOf", archives[0], "index.json"); !strings.Contains(names, image) {
		t.Errorf("the archive does not name %s:\n%s", image, names)
	}
	if got := run(t, "tar", "-xOf", archives[0], "blobs/"+strings.Replace(string(index.Digest), ":", "/", 1)); got != string(index.Data) {
		t.Errorf("the image's index became\n%s", got)
	}
}
