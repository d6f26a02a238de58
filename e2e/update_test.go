//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// chartWorkspace has a chart that runs the image of its values. Version 1 is built in the directory v1.
type chartWorkspace struct{ *diskWorkspace }

func newChartWorkspace(t testing.TB) chartWorkspace {
	w := chartWorkspace{newDiskWorkspace(t, rke2.AMD64)}
	check(t, os.MkdirAll(w.path("app/templates"), 0o755))
	w.write("app/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n")
	w.write("app/templates/pod.yaml", `apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  containers: [{name: main, image: "registry.example.com/app:{{ .Values.tag }}", args: ["{{ .Values.greeting }}"]}]
`)
	for _, tag := range []string{"v1", "v2"} {
		w.registry.Publish("registry.example.com/app:"+tag, images.Spec{Arches: []string{"amd64"}, Layers: []string{"system", "runtime", tag}, LayerSize: 4 << 20})
	}
	w.build("v1", "tag: v1, greeting: hello", "")
	return w
}

func (w chartWorkspace) build(out, values, more string) {
	w.t.Helper()
	w.buildForSecureBoot(fmt.Sprintf("addons: [{name: app, chart: ./app, namespace: apps, values: {%s}}]\n%s", values, more), out)
}

func (w chartWorkspace) rootSize(out string) int64 {
	w.t.Helper()
	var report artifact.UpdateReport
	check(w.t, json.Unmarshal([]byte(w.workspace.run("inspect", out+"/update", "--json")), &report))
	return report.Platforms[0].RootSize
}

// delta writes out.tar, and returns its size and that of the root.
func (w chartWorkspace) delta(out string) (size, root float64) {
	w.t.Helper()
	w.run("export", out+"/update", "--since", "v1", "-o", out+".tar")
	return float64(ocitest.Must(os.Stat(w.path(out + ".tar"))).Size()), float64(w.rootSize(out))
}

// installed returns a disk's root filesystem and kernel image, as a node that runs from it has them.
func (w chartWorkspace) installed(out string) (root, image *io.SectionReader) {
	w.t.Helper()
	raw := w.built(out, ".raw")
	disk, slot := partitionOf(w.t, raw, bootspec.RootA)
	run(w.t, "mcopy", "-i", cutOut(w.t, raw, bootspec.ESP), "::"+uki.EntryPath(1, 0), w.path(out+".efi"))
	file := ocitest.Must(os.Open(w.path(out + ".efi")))
	w.t.Cleanup(func() { check(w.t, file.Close()) })
	return io.NewSectionReader(disk, slot.Offset, w.rootSize(out)), io.NewSectionReader(file, 0, ocitest.Must(file.Stat()).Size())
}

func TestAChangedValueGivesAnUpdateUnderATwentiethOfTheRoot(t *testing.T) {
	w := newChartWorkspace(t)
	w.build("v2", "tag: v1, greeting: good morning to you all", "")
	size, root := w.delta("v2")
	t.Logf("the delta has %.0f bytes, and the root %.0f: %.2f%%", size, root, 100*size/root)
	if size >= root/20 {
		t.Error("that is 5% or more")
	}

	w.run("export", "v2/update", "--since", "v1", "--patch", "--scratch-dir", ".", "-o", "patch.tar")
	patched := float64(ocitest.Must(os.Stat(w.path("patch.tar"))).Size())
	t.Logf("the patch has %.0f bytes", patched)
	if patched >= size/10 {
		t.Error("that is a tenth of the delta or more")
	}
	if out := w.workspace.run("verify", "patch.tar", "--base", "v1", "--key", "edge.pub"); strings.Contains(out, "not checked") {
		t.Errorf("verify has not followed the patch:\n%s", out)
	}

	w.run("verify", "v2.tar", "--base", "v1", "--key", "edge.pub")
	carried := ocitest.Must(artifact.Open(t.Context(), w.path("v2.tar"), nil))
	next := ocitest.Must(ocitest.Must(carried.Update()).Platform(t.Context(), rke2.AMD64))
	oldRoot, oldImage := w.installed("v1")
	check(t, next.Borrow(t.Context(), oldRoot, oldImage))
	var got, want store.Hasher
	check(t, next.WriteRoot(t.Context(), &got))
	ocitest.Must(got.Write(ocitest.Must(next.ReadImage(t.Context()))))
	newRoot, newImage := w.installed("v2")
	ocitest.Must(io.Copy(&want, io.MultiReader(newRoot, newImage)))
	if got.Blob() != want.Blob() {
		t.Error("the delta and the old disk do not add up to the new disk's root and kernel image")
	}
}
