//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestCraneAndCosignTakeTheTreeAsAnOrdinaryImage(t *testing.T) {
	w, ref, registry := newWorkspace(t), startRegistry(t)+"/tree:v1", images.Start(t)
	if err := w.upstream.Release(upstream.Release{Tag: rke2Tag, Arches: []rke2.Arch{rke2.AMD64, rke2.ARM64}, Payload: 2 << 20}); err != nil {
		t.Fatal(err)
	}
	for _, arch := range []rke2.Arch{rke2.AMD64, rke2.ARM64} {
		if err := w.upstream.CNIPlugins("1.7.1", arch, nil); err != nil {
			t.Fatal(err)
		}
	}
	registry.Generate(images.Spec{LayerSize: 2 << 20})
	profile := profileHead + "arch: [amd64, arm64]\ncniPlugins: {version: 1.7.1}\nimages: {include: [redis:7.4]}\n"
	w.run(append(w.buildArgs(profile), "--registry-mirror", registry.Mirror(), "--format", "oci,image")...)
	w.run("push", "out/image", ref)

	run(t, "crane", "validate", "--insecure", "--remote", ref)
	if err := cosignVerify(t, w.path("edge.pub"), ref); err != nil {
		t.Error(err)
	}
	_, stranger := cosignKeyPair(t, "")
	if cosignVerify(t, stranger, ref) == nil {
		t.Error("cosign accepts a key that has not signed")
	}
	w.run("verify", ref, "--key", "edge.pub")

	for _, arch := range []string{"amd64", "arm64"} {
		extracted, exported := w.path("extracted-"+arch), w.path("exported-"+arch)
		w.run("extract", "out/oci", extracted, "--arch", arch)
		run(t, "crane", "export", "--insecure", "--platform", "linux/"+arch, ref, exported+".tar")
		if err := os.Mkdir(exported, 0o755); err != nil {
			t.Fatal(err)
		}
		run(t, "tar", "-xpf", exported+".tar", "-C", exported)
		got, want := buildtest.Node(exported).List(""), buildtest.Node(extracted).List("")
		if got != want || !strings.Contains(got, "/bundler-images.linux-"+arch) {
			t.Errorf("%s: crane exports\n%s\nbut bundler extracts\n%s", arch, got, want)
		}
		run(t, "diff", "-r", extracted, exported)
	}
}
