package discover_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/imageref"
)

func scan(t testing.TB, manifest string) (discover.Result, error) {
	t.Helper()
	objects, err := kube.Parse("app.yaml", []byte(manifest))
	if err != nil {
		t.Fatal(err)
	}
	return discover.Objects(objects)
}

// expect compares sets of references, where a ? marks a guess.
func expect(t *testing.T, found []discover.Found, want ...string) {
	t.Helper()
	var got []string
	for _, f := range found {
		if f.Guessed {
			f.Ref = "?" + f.Ref
		}
		got = append(got, f.Ref)
	}
	slices.Sort(got)
	slices.Sort(want)
	if got = slices.Compact(got); !slices.Equal(got, want) {
		t.Errorf("found %q\nwant  %q", got, want)
	}
}

func shapes(t testing.TB) []txtar.File {
	archive, err := txtar.ParseFile("testdata/shapes.txtar")
	if err != nil {
		t.Fatal(err)
	}
	return archive.Files
}

func pod(image string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {containers: [{name: c, image: %q}]}\n", image)
}

func holder(kind, section, content string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: %s\nmetadata: {name: h}\n%s: {entry: %q}\n", kind, section, content)
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func zipped(text string) string {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func TestEachShapeGivesItsImagesAndNoOthers(t *testing.T) {
	t.Parallel()
	for _, file := range shapes(t) {
		t.Run(file.Name, func(t *testing.T) {
			var want []string
			for line := range strings.Lines(string(file.Data)) {
				if refs, ok := strings.CutPrefix(line, "# want"); ok {
					want = append(want, strings.Fields(refs)...)
				}
			}
			result, err := scan(t, string(file.Data))
			if err != nil {
				t.Fatal(err)
			}
			expect(t, result.Found, want...)
		})
	}
}

func TestAPackedImageIsFoundWithItsPlace(t *testing.T) {
	t.Parallel()
	result, err := scan(t, holder("ConfigMap", "binaryData", encoded(zipped(pod("reg.test/a")))))
	want := discover.Found{
		Ref: "reg.test/a:latest", Object: "ConfigMap/h", Field: "binaryData.entry > Pod/p > spec.containers[0].image",
		Container: "c", PullPolicy: "Always",
	}
	if err != nil || !slices.Equal(result.Found, []discover.Found{want}) {
		t.Errorf("got %+v, %v", result.Found, err)
	}
}

func TestATestHookIsOnlyListed(t *testing.T) {
	t.Parallel()
	hook := strings.NewReplacer("{name: p}", "{annotations: {helm.sh/hook: test}}")
	result, err := scan(t, hook.Replace(pod("reg.test/a:1")+"---\n"+pod("")))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, result.Found)
	expect(t, result.Skipped, "reg.test/a:1")
}

func TestWhatCannotBePulledOrSearchedIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("searches large manifests")
	}
	t.Parallel()
	deep := pod("reg.test/a:1")
	for range 10 {
		deep = encoded(deep)
	}
	for want, manifest := range map[string]string{
		"has no image":       pod(""),
		"a tag is":           pod("reg.test/a:"),
		"lower-case":         pod("$(IMAGE)"),
		"remove the scheme":  pod("oci://reg.test/a:1"),
		"%%REPO%% and %%P%%": holder("ConfigMap", "data", pod("%%REPO%%/%%P%%a:1")),
		"more than 64 MiB":   holder("ConfigMap", "binaryData", encoded(zipped(strings.Repeat("a", kube.MaxSize+1)))),
		"damaged":            holder("ConfigMap", "binaryData", encoded(zipped(pod("a"))[:30])),
		"more than 8 deep":   holder("ConfigMap", "data", deep),
		"deeper than 200":    holder("ConfigMap", "data", strings.Repeat("[", 300)+strings.Repeat("]", 300)),
	} {
		if _, err := scan(t, manifest); !errors.Is(err, failure.Input) || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "app.yaml: ") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestASecretGivesUpOnlyImages(t *testing.T) {
	t.Parallel()
	for _, content := range []string{
		"hunter2: {image: 'reg.test/a:1'}\ntoken: reg.test/hunter2:1\nlogin: {repository: a.test/hunter2, tag: 1}\n",
		"image = \"reg.test/a:1\"\nkey = *hunter2\nreg.test/hunter2:1\n",
	} {
		result, err := scan(t, holder("Secret", "data", encoded(content)))
		expect(t, result.Found, "reg.test/a:1")
		if all := fmt.Sprint(result, err); strings.Contains(all, "hunter2") {
			t.Errorf("leaked: %s", all)
		}
	}
}

func TestChartAnnotationsAreGuesses(t *testing.T) {
	t.Parallel()
	expect(t, discover.Annotations("c", map[string]string{
		"artifacthub.io/images": "- name: a\n  image: reg.test/a:1\n",
		"helm.sh/images":        "- image: acme/b:2\n  name: b\n",
		"images":                "reg.test/c:3, acme/d:4",
		"example":               "reg.test/no:1",
	}), "?reg.test/a:1", "?docker.io/acme/b:2", "?reg.test/c:3", "?docker.io/acme/d:4")
}

func TestValuesGiveOnlyCompleteReferences(t *testing.T) {
	t.Parallel()
	digest := "sha256:" + strings.Repeat("a", 64)
	expect(t, discover.Values(kube.Fields{
		"a": kube.Fields{"image": "reg.test/a:1"},
		"b": kube.Fields{"image": kube.Fields{"repository": "acme/b", "tag": 2}},
		"c": kube.Fields{"registry": "reg.test", "image": "c", "digest": digest},
		"d": kube.Fields{"image": kube.Fields{"repository": "reg.test/d", "tag": ""}},
		"e": kube.Fields{"image": "reg.test/e"},
	}), "reg.test/a:1", "?docker.io/acme/b:2", "reg.test/c@"+digest)
}

func FuzzObjects(f *testing.F) {
	for _, file := range shapes(f) {
		f.Add(file.Data)
	}
	f.Add([]byte(holder("Secret", "data", encoded(zipped(pod("a"))))))
	f.Fuzz(func(t *testing.T, data []byte) {
		objects, _ := kube.Parse("fuzz", data)
		result, _ := discover.Objects(objects)
		for _, found := range result.Found {
			if ref, err := imageref.Parse(found.Ref); err != nil || ref.String() != found.Ref || ref.Tag == "" && ref.Digest == "" {
				t.Errorf("%q is not complete: %v", found.Ref, err)
			}
		}
	})
}

func BenchmarkParseAndDiscover(b *testing.B) {
	unit := holder("ConfigMap", "binaryData", encoded(zipped(pod("reg.test/a:1")))) + "---\n"
	for _, file := range shapes(b) {
		unit += string(file.Data) + "---\n"
	}
	for _, megabytes := range []int{1, 10} {
		manifest := strings.Repeat(unit, megabytes*1e6/len(unit))
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			b.SetBytes(int64(len(manifest)))
			b.ReportAllocs()
			for b.Loop() {
				if result, err := scan(b, manifest); err != nil || len(result.Found) == 0 {
					b.Fatal("found nothing: ", err)
				}
			}
		})
	}
}
