package imagestore

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/pkg/store"
)

var (
	newer, older, config = store.BlobOf([]byte("new")).Digest, store.BlobOf([]byte("old")).Digest, store.BlobOf([]byte("config")).Digest

	stable, second = "docker.io/library/app:stable", "docker.io/library/app:2"
)

// archiveNamed holds one image under two tags.
func archiveNamed(name string) Archive {
	entry := func(tag string) string {
		return fmt.Sprintf(`{"digest": %q, "annotations": {%q: %q}}`, newer, oci.AnnotationImageName, tag)
	}
	var content bytes.Buffer
	w := tar.NewWriter(&content)
	for _, member := range [][2]string{
		{savedFile, `[{"Config": "blobs/sha256/` + config.Hex() + `", "RepoTags": ["app:stable", "app:2"]}]`},
		{oci.IndexFile, `{"manifests": [` + entry(stable) + "," + entry(second) + `]}`},
		{"blobs/sha256/" + config.Hex(), "config"},
	} {
		ocitest.Must(0, w.WriteHeader(&tar.Header{Name: member[0], Size: int64(len(member[1]))}))
		ocitest.Must(io.WriteString(w, member[1]))
	}
	ocitest.Must(0, w.Close())
	a := Archive{Path: name, Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content.Bytes())), nil }}
	a.Images = a.List()
	return a
}

const ours = "/images/bundler-images.linux-amd64.0123456789ab.tar"

func TestOnlyBundlersOwnArchivesTellADigest(t *testing.T) {
	t.Parallel()
	for name, digest := range map[string]store.Digest{ours: newer, "/images/theirs.tar": ""} {
		if got, want := archiveNamed(name).Images, []Image{{stable, digest, config}, {second, digest, config}}; !slices.Equal(got, want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAReferenceWithADigestIsLookedUpWithoutItsTag(t *testing.T) {
	t.Parallel()
	for reference, want := range map[string]string{
		"app": "docker.io/library/app:latest", "reg.test/app:1@" + string(newer): "reg.test/app@" + string(newer), "Not One": "",
	} {
		if got := NameOf(reference); got != want {
			t.Errorf("%s: got %q", reference, got)
		}
	}
}

// containerd answers for ctr.
type containerd map[string]entry

func (c containerd) open(t *testing.T) *Store {
	return ocitest.Must(Open(t.Context(), &host.Host{Root: t.TempDir(), Run: func(_ context.Context, command host.Command) ([]byte, error) {
		args, printed := command.Args[5:], "REF TYPE DIGEST SIZE PLATFORMS LABELS\n"
		switch args[0] {
		case "import":
			for _, image := range ocitest.Must(List(command.Stdin, ours)) {
				c[image.Name] = entry{image.Digest, c[image.Name].labels}
			}
		case "label":
			e := c[args[1]]
			for _, label := range args[2:] {
				key, value, _ := strings.Cut(label, "=")
				if e.labels = slices.DeleteFunc(e.labels, func(had string) bool { return strings.HasPrefix(had, key+"=") }); value != "" {
					e.labels = append(e.labels, label)
				}
			}
			c[args[1]] = e
			return []byte(strings.Join(e.labels, ",") + "\n"), nil
		}
		for _, name := range slices.Sorted(maps.Keys(c)) {
			printed += fmt.Sprintf("%s type %s 1.2 MiB linux/amd64 %s\n", name, c[name].digest, strings.Join(append([]string{"-"}, c[name].labels...), ","))
		}
		return []byte(printed), nil
	}}))
}

func TestSupplyChangesOnlyTheNamesThatItIsGiven(t *testing.T) {
	t.Parallel()
	c, a := containerd{stable: {digest: older}}, archiveNamed(ours)
	s := c.open(t)
	if got := []string{s.Problem(a.Images[0]), s.Problem(a.Images[1])}; !strings.Contains(got[0], older.Short()+", not "+newer.Short()) || !strings.Contains(got[1], "lacks") {
		t.Errorf("the problems are %q", got)
	}
	staged := a
	staged.Images = a.Images[1:]
	for _, step := range []struct {
		given   Archive
		changed []string
		stable  store.Digest
	}{{staged, []string{second}, older}, {a, []string{stable}, newer}, {a, nil, newer}} {
		changed, err := s.Supply(t.Context(), []Archive{step.given})
		if err != nil || !slices.Equal(changed, step.changed) || c[stable].digest != step.stable || !c[second].has(pinLabel) {
			t.Errorf("changed %v, %v, and left %v", changed, err, c)
		}
	}
}

func TestAKeptImageHasAPinThatRKE2DoesNotClearUntilItIsGivenUp(t *testing.T) {
	t.Parallel()
	c := containerd{stable: {older, []string{pinLabel + "=" + pinned, rke2Label + "=" + pinned}}}
	for _, kept := range [][]Image{{{Name: stable}, {Name: "missing"}}, nil} {
		ocitest.Must(0, c.open(t).Keep(t.Context(), kept))
		if e := c[stable]; !e.has(pinLabel) || e.has(rke2Label) != (kept == nil) || len(c) != 1 {
			t.Errorf("keeping %v left %v", kept, c)
		}
	}
}
