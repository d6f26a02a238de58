package serve

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

func TestTheDistributionAPI(t *testing.T) {
	t.Parallel()
	built := withApp(t, 100)
	s, root, absent := start(t, built), string(built.Root.Digest), string(store.BlobOf([]byte("absent")).Digest)
	if got := s.get("/v2/").header.Get(apiHeader); got != apiVersion {
		t.Errorf("the API's version is %q", got)
	}
	for _, reference := range []string{"latest", built.Root.Digest.Short(), root} {
		path := "/v2/bundles/edge/manifests/" + reference
		head := s.do(http.MethodHead, path)
		if s.resolve(path) != built.Root.Digest || head.header.Get("Content-Type") != oci.MediaTypeIndex ||
			head.header.Get("Content-Length") != strconv.FormatInt(built.Root.Size, 10) || head.header.Get("Docker-Content-Digest") != root {
			t.Errorf("%s: HEAD gives %v", path, head.header)
		}
	}
	if a := s.do(http.MethodGet, "/v2/bundles/edge/manifests/latest", "If-None-Match", `"`+root+`"`); a.status != http.StatusNotModified {
		t.Errorf("a client that has the manifest gets %d", a.status)
	}

	// The bundle has a signature and a provenance.
	for query, want := range map[string]int{
		root: 2, absent: 0, root + "?artifactType=text/plain": 0,
		root + "?artifactType=" + url.QueryEscape(sign.MediaType): 2, root + "?artifactType=" + sign.MediaType: 2,
	} {
		path := "/v2/bundles/edge/referrers/" + query
		listed, filtered := decode[oci.Index](s, path).Manifests, s.get(path).header.Get("OCI-Filters-Applied") == "artifactType"
		if listed == nil || len(listed) != want || filtered != strings.Contains(query, "?") || want > 0 && listed[0].ArtifactType != sign.MediaType {
			t.Errorf("%s lists %+v; filtered: %v", query, listed, filtered)
		}
	}

	for path, want := range map[string]refusal{
		"/v2/nothing/manifests/v1":                                   {status: 404, Code: "NAME_UNKNOWN"},
		"/v2/team/app/manifests/v2":                                  {status: 404, Code: "MANIFEST_UNKNOWN"},
		"/v2/team/app/manifests/" + root:                             {status: 404, Code: "MANIFEST_UNKNOWN"},
		"/v2/team/app/blobs/" + string(coreArchive(t, built).Digest): {status: 404, Code: "BLOB_UNKNOWN"},
		"/v2/team/app/blobs/sha256:1":                                {status: 400, Code: "DIGEST_INVALID"},
		"/v2/team/app/referrers/v1":                                  {status: 400, Code: "DIGEST_INVALID"},
		"/v2/team/app/tags/list?n=-1":                                {status: 400, Code: "PAGINATION_NUMBER_INVALID"},
		"/v2/team/app/tags/other":                                    {status: 404, Code: "UNSUPPORTED"},
		"/charts/../index.json":                                      {status: 404, Code: "NAME_UNKNOWN"},
	} {
		s.wantRefusal(s.do(http.MethodGet, path), want.status, want.Code)
	}
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		s.wantRefusal(s.do(method, "/v2/team/app/blobs/uploads/"), http.StatusMethodNotAllowed, "UNSUPPORTED")
	}
}

func TestListsComeInPages(t *testing.T) {
	t.Parallel()
	s := start(t, withApp(t, 100))
	type list struct{ Repositories, Tags []string }
	for path, one := range map[string]string{"/v2/_catalog": "docker.io/" + runtimeRepo, "/v2/bundles/edge/tags/list": "latest"} {
		names := func(path string) []string {
			l := decode[list](s, path)
			return append(l.Repositories, l.Tags...)
		}
		var paged []string
		for next := path + "?n=1"; next != ""; next = strings.Trim(strings.TrimSuffix(s.get(next).header.Get("Link"), `; rel="next"`), "<>") {
			paged = append(paged, names(next)[0])
		}
		if all := names(path); !slices.Equal(paged, all) || !slices.IsSorted(all) || len(all) < 2 || !slices.Contains(all, one) {
			t.Errorf("%s has %v, and its pages %v", path, all, paged)
		}
		if a := s.get(path + "?n=0"); !strings.Contains(string(a.body), "[]") || a.header.Get("Link") != "" {
			t.Errorf("a page of none is %s", a.body)
		}
	}
}

func TestNSChoosesBetweenRegistries(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a bundle")
	}
	t.Parallel()
	p := buildtest.Empty(t)
	refs := []string{"docker.io/library/redis:7", "quay.io/library/redis:7", "quay.io/library/redis:8", "reg.test:5000/blobs/tags:v1", "reg.test/bundles/edge:latest"}
	var digests []store.Digest
	for _, ref := range refs {
		digests = append(digests, p.Registry.Publish(ref, images.Spec{}))
	}
	p.SetProfile(release + "images: {include: [" + strings.Join(refs, ", ") + "]}")
	p.Publish(0)
	built := p.MustBuild()
	s := start(t, built)
	s.get("/v2/_catalog")
	for path, want := range map[string]store.Digest{
		"library/redis/manifests/7?ns=docker.io":                               digests[0],
		"library/redis/manifests/7?ns=registry-1.docker.io":                    digests[0],
		"docker.io/library/redis/manifests/7":                                  digests[0],
		"docker.io/library/redis/manifests/7?ns=docker.io":                     digests[0],
		"library/redis/manifests/7?ns=quay.io":                                 digests[1],
		"library/redis/manifests/" + string(digests[1]):                        digests[1],
		"library/redis/manifests/8":                                            digests[2],
		"library/redis/manifests/8?ns=" + strings.TrimPrefix(s.url, "http://"): digests[2],
		"blobs/tags/manifests/v1?ns=reg.test:5000":                             digests[3],
		"reg.test-5000/blobs/tags/manifests/v1":                                digests[3],
		"bundles/edge/manifests/latest?ns=reg.test":                            digests[4],
		"bundles/edge/manifests/latest":                                        built.Root.Digest,
	} {
		if got := s.resolve("/v2/" + path); got != want {
			t.Errorf("%s is %s, not %s", path, got, want)
		}
	}
	s.wantRefusal(s.do(http.MethodGet, "/v2/library/redis/manifests/8?ns=docker.io"), 404, "MANIFEST_UNKNOWN")
	s.wantRefusal(s.do(http.MethodGet, "/v2/library/redis/manifests/7?ns=ghcr.io"), 404, "NAME_UNKNOWN")
	if a := s.do(http.MethodGet, "/v2/library/redis/manifests/7"); a.status != 404 || !strings.Contains(string(a.body), "docker.io/library/redis or quay.io/library/redis") {
		t.Errorf("a tag that two registries have gives %d: %s", a.status, a.body)
	}
}

func TestBundlesOfOneNameDoNotHideEachOther(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds several bundles")
	}
	t.Parallel()
	build := func(arch, layer string) (*buildtest.Built, store.Digest) {
		p := buildtest.Empty(t)
		digest := p.Registry.Publish(appImage, images.Spec{Layers: []string{layer}})
		p.SetProfile(release + "arch: " + arch + "\nimages: {include: [" + appImage + "]}")
		p.Publish(0)
		return p.MustBuild(), digest
	}
	old, oldApp := build("amd64", "old")
	arm, _ := build("arm64", "new")
	last, app := build("amd64", "new")
	s := start(t, old, arm, last)
	for path, want := range map[string]store.Digest{
		"bundles/edge/manifests/latest":                     last.Root.Digest,
		"bundles/edge/manifests/" + old.Root.Digest.Short(): old.Root.Digest,
		"bundles/edge/manifests/" + arm.Root.Digest.Short(): arm.Root.Digest,
		"team/app/manifests/v1":                             app,
		"team/app/manifests/bundler-" + oldApp.Short():      oldApp,
	} {
		if got := s.resolve("/v2/" + path); got != want {
			t.Errorf("%s is %s, not %s", path, got, want)
		}
	}
	for _, repo := range []string{"team/app/manifests/v1", runtimeRepo + "/manifests/" + runtimeTag} {
		index, name := decode[oci.Index](s, "/v2/"+repo), strings.Split(repo, "/manifests/")[0]
		if len(index.Manifests) != 2 {
			t.Fatalf("%s is %+v", repo, index)
		}
		for _, entry := range index.Manifests {
			config := decode[oci.Manifest](s, "/v2/"+name+"/manifests/"+string(entry.Digest)).Config
			if got := decode[oci.Platform](s, "/v2/"+name+"/blobs/"+string(config.Digest)); got.Architecture != entry.Platform.Architecture {
				t.Errorf("%s gives %s for %s", repo, got.Architecture, entry.Platform.Architecture)
			}
		}
	}
	if !s.log.has("disagree on "+appImage) || s.log.has("disagree on docker.io") {
		t.Errorf("the log is %s", s.log.text)
	}
}

// gated holds back RKE2's archives until open is closed.
type gated struct {
	oci.Signable
	local oci.Local
	open  chan struct{}
}

func (g gated) Section(d oci.Descriptor) (oci.Section, error) { return g.local.Section(d) }

func (g gated) Open(ctx context.Context, d oci.Descriptor) (io.ReadCloser, error) {
	if strings.HasSuffix(d.Annotations[oci.AnnotationTitle], ".tar.zst") {
		select {
		case <-g.open:
		case <-ctx.Done():
		}
	}
	return g.Signable.Open(ctx, d)
}

func TestOnlyRKE2sImagesWaitForItsArchives(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a bundle")
	}
	t.Parallel()
	built := withApp(t, 100)
	gate := gated{built.Source, built.Source.(oci.Local), make(chan struct{})}
	built.Source = gate
	s, waiting := start(t, built), make(chan answer, 1)
	go func() { waiting <- s.do(http.MethodGet, "/v2/"+runtimeRepo+"/manifests/"+runtimeTag) }()

	path, _ := s.layer("team/app", "v1")
	for _, path := range []string{path + "?ns=quay.io", "/v2/bundles/edge/manifests/latest", "/charts/index.yaml"} {
		s.get(path)
	}
	close(gate.open)
	if a := <-waiting; a.status != http.StatusOK {
		t.Errorf("an early request for RKE2's image gets %d: %s", a.status, a.body)
	}
}
