//go:build e2e

package e2e

import (
	"debug/buildinfo"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/build/sbom"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/sbomtest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/ship/packages"
	"github.com/bundler/bundler/internal/spec/rke2"
)

type sbomResult struct {
	Documents []packages.Document
	Attached  int
}

// sbom runs the command with syft on its PATH, and checks each document against the schema.
func (w *workspace) sbom(bundle, dir string, flags ...string) (result sbomResult) {
	w.t.Helper()
	cmd := w.command(append([]string{"sbom", bundle, "-o", dir, "--json"}, flags...)...)
	// A user's own settings for syft must not narrow the result.
	cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(need(w.t, "syft")), "SYFT_EXCLUDE=**")
	check(w.t, json.Unmarshal([]byte(output(w.t, cmd)), &result))
	for _, doc := range result.Documents {
		if err := sbomtest.Validate(ocitest.Must(os.ReadFile(w.path(dir + "/" + doc.File)))); err != nil {
			w.t.Errorf("%s: %v", doc.File, err)
		}
	}
	return result
}

// listed returns the package URLs, without their qualifiers, in the one document that matches a pattern.
func (w *workspace) listed(pattern string) (purls []string) {
	w.t.Helper()
	found := ocitest.Must(filepath.Glob(w.path(pattern)))
	if len(found) != 1 {
		w.t.Fatalf("%s matches %q", pattern, found)
	}
	for _, component := range sbom.Items(ocitest.Must(sbom.Decode(ocitest.Must(os.ReadFile(found[0])))).Components) {
		purl, _, _ := strings.Cut(component.PackageURL, "?")
		purls = append(purls, strings.ToLower(strings.ReplaceAll(purl, "%2B", "+")))
	}
	return purls
}

// wantModules checks that a document has every module that Go itself finds in a program.
func (w *workspace) wantModules(pattern, program string) {
	w.t.Helper()
	purls, modules := w.listed(pattern), ocitest.Must(buildinfo.ReadFile(program)).Deps
	if len(modules) == 0 {
		w.t.Fatalf("%s has no modules to look for", program)
	}
	for _, module := range modules {
		if want := strings.ToLower("pkg:golang/" + module.Path + "@" + module.Version); !slices.Contains(purls, want) {
			w.t.Errorf("%s lacks %s", pattern, want)
		}
	}
}

func TestSyftListsTheModulesOfRealProgramsAndTheListsTravelSigned(t *testing.T) {
	w, registry := newWorkspace(t), images.Start(t)
	oras := need(t, "oras")
	check(t, w.upstream.Release(upstream.Release{Tag: rke2Tag, Payload: 256 << 10, Program: ocitest.Must(os.ReadFile(oras))}))
	registry.Publish("reg.test/tools/oras:v1", images.Spec{Program: ocitest.Must(os.ReadFile(oras)), Attestation: true})
	gone := registry.Publish("reg.test/tools/gone:v1", images.Spec{})
	build := func(include string) {
		w.run(append(w.buildArgs(profileHead+"images: {include: ["+include+"]}\n"), "--registry-mirror", registry.Mirror())...)
	}
	build("reg.test/tools/oras:v1, reg.test/tools/gone@" + string(gone))
	w.rejects([]string{"sbom", "out", "-o", "sbom"}, "the program syft")

	first := w.sbom("out", "sbom")
	w.wantModules("sbom/image.reg.test_tools_oras_v1.*.amd64.cdx.json", oras)
	w.wantModules("sbom/programs.amd64.cdx.json", oras)
	findings := w.grypeFindings("sbom")
	for _, doc := range first.Documents {
		if holdsOras := doc.Kind == packages.KindPrograms || strings.Contains(doc.Image, "oras"); holdsOras != (findings[doc.File] > 0) {
			t.Errorf("grype has %d findings in %s", findings[doc.File], doc.File)
		}
	}
	var described struct {
		Platforms []struct{ Images []struct{ Ref string } }
	}
	check(t, json.Unmarshal([]byte(w.run("inspect", "out", "--json")), &described))
	own := string(ocitest.Must(os.ReadFile(w.path("sbom/bundle.amd64.cdx.json"))))
	for _, image := range described.Platforms[0].Images {
		i := slices.IndexFunc(first.Documents, func(doc packages.Document) bool { return doc.Image == image.Ref })
		if i < 0 || !strings.Contains(own, first.Documents[i].File) {
			t.Errorf("%s has no document that the bundle's refers to", image.Ref)
		}
	}

	build("reg.test/tools/oras:v1")
	digest := w.digest("out")
	w.write("sbom/mine.cdx.json", own)
	second := w.sbom("out", "sbom", "--attach", "--key", "edge.key")
	if slices.ContainsFunc(second.Documents[1:], func(doc packages.Document) bool { return !doc.Cached }) || second.Attached != len(first.Documents)-1 {
		t.Errorf("after an image was removed: %+v", second)
	}
	if again := w.sbom("out", "fresh", "--attach", "--key", "edge.key", "--cache-dir", t.TempDir()); again.Attached != 0 || w.digest("out") != digest {
		t.Errorf("scanning again attached %d more, and the digest is %s", again.Attached, w.digest("out"))
	}
	build("reg.test/tools/oras:v1")
	w.run("export", "out", "-o", "edge.tar")
	w.run("import", "edge.tar", "site", "--key", "edge.pub")
	w.run("sbom", "site", "-o", "carried", "--attached", "--key", "edge.pub")
	w.shell("rm sbom/mine.cdx.json && diff -r sbom fresh && diff -r sbom carried")
	_, stranger := cosignKeyPair(t, "")
	w.refuses([]string{"sbom", "site", "-o", "carried", "--attached", "--key", stranger}, "this key has attached no SBOM")
	if said := w.run("diff", "edge.tar", "site", "--json"); strings.Contains(said, `"bytes": 0`) {
		t.Errorf("a delta carries the attached documents, but diff says:\n%s", said)
	}

	ref := startRegistry(t) + "/edge:v1"
	w.run("push", "site", ref)
	said := output(t, cosignCommand(t, "", "verify-attestation", "--type", "cyclonedx", "--key", w.path("edge.pub"), "--insecure-ignore-tlog", ref))
	if got := strings.Count(said, `"payloadType"`); got != len(second.Documents) {
		t.Errorf("cosign verified %d SBOMs of %d", got, len(second.Documents))
	}
}

// wantRootListed checks the document of the root that was built into out against dpkg's own list in the base.
func (w *diskWorkspace) wantRootListed(out string) {
	w.t.Helper()
	w.sbom(out, "sbom", "--cache-dir", w.t.TempDir())
	purls := w.listed("sbom/root." + string(rke2.AMD64) + ".cdx.json")
	status := output(w.t, exec.CommandContext(w.t.Context(), "tar", "-xOf", w.path("base.tar"), "--wildcards", "*var/lib/dpkg/status"))
	installed := 0
	for line := range strings.Lines(status) {
		if name, ok := strings.CutPrefix(strings.TrimSpace(line), "Package: "); ok {
			installed++
			if !slices.ContainsFunc(purls, func(purl string) bool { return strings.HasPrefix(purl, "pkg:deb/debian/"+name+"@") }) {
				w.t.Errorf("the root's document lacks the package %s", name)
			}
		}
	}
	if installed == 0 {
		w.t.Fatal("the base lists no package")
	}
	w.wantModules("sbom/root.amd64.cdx.json", w.path("bundler-node"))
}

func TestADisksRootHasItsPackagesListedAndItsImageAttested(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	w.run(w.diskArgs("", "qcow2", "out")...)
	w.wantRootListed("out")
	disk := w.built("out", ".qcow2")
	sum, _, _ := strings.Cut(run(t, "sha256sum", disk), " ")
	statement := w.workspace.run("inspect", "out/update", "--provenance", "--key", "edge.pub")
	for _, want := range []string{sum, filepath.Base(disk), "base.tar", "guest.yaml"} {
		if !strings.Contains(statement, want) {
			t.Errorf("the update's provenance lacks %s:\n%s", want, statement)
		}
	}
	if page := w.workspace.run("inspect", "out/update", "--markdown"); !strings.Contains(page, w.digest("out/oci")) {
		t.Errorf("the update's page does not name its bundle:\n%s", page)
	}
}
