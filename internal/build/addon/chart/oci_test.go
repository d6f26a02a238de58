package chart

import (
	"bytes"
	"encoding/base64"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/google/go-containerregistry/pkg/name"
	memory "github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"helm.sh/helm/v4/pkg/provenance"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/fetch"
)

func serve(t *testing.T, handler http.Handler) (host string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func newRegistry() http.Handler { return memory.New(memory.Logger(log.New(io.Discard, "", 0))) }

// push takes the layers as pairs of a media type and content.
func push(t *testing.T, ref string, layers ...string) {
	image := empty.Image
	for i := 0; i < len(layers); i += 2 {
		image = must(mutate.AppendLayers(image, static.NewLayer([]byte(layers[i+1]), types.MediaType(layers[i]))))
	}
	check(t, remote.Write(must(name.ParseReference(ref)), image))
}

func TestChartsUnderOneOCIPrefixResolve(t *testing.T) {
	t.Parallel()
	b, host := newBench(t), serve(t, newRegistry())
	prefix := "oci://" + host + "/charts"
	for _, version := range []string{"1.0.0", "1.0.1", "303.0.1+up0.19.0", "304.0.0-rc1", "20250101"} {
		push(t, host+"/charts/app:"+strings.ReplaceAll(version, "+", "_"), "text/plain", "first", mediaTypeChart, packed(sample("app", version, "", nil)))
	}
	push(t, host+"/charts/old:v2.0.0", mediaTypeLegacyChart, packed(sample("old", "v2.0.0", "", nil)))
	push(t, host+"/charts/image:1.0.0", string(types.OCILayer), "layer")
	for _, c := range [][3]string{
		{"app", "1.0.0", "1.0.0"}, {"app", "303.0.1+up0.19.0", "303.0.1+up0.19.0"}, {"app", "", "303.0.1+up0.19.0"}, {"old", "2.0.0", "v2.0.0"},
	} {
		pinned, chart := b.pin(profile.Chart{Repo: prefix, Name: c[0], Version: c[1]})
		if pinned.Version != c[2] {
			t.Errorf("%v pins %+v", c, pinned)
		}
		contains(t, rendered(t, chart, release(nil)), c[0]+"@"+c[2]+"\n")
	}
	b.refuses(profile.Chart{Repo: prefix, Name: "app", Version: "7.0.0"}, failure.Input, "1.0.1, 1.0.0")
	b.refuses(profile.Chart{Repo: prefix, Name: "image", Version: "1.0.0"}, failure.Input, "not a Helm chart")
	b.refuses(profile.Chart{Repo: prefix, Name: "none", Version: "1.0.0"}, registry.ErrNotFound, "charts/none:1.0.0")

	check(t, b.site.File(repo+"/index.yaml", []byte("entries: {app: [{version: 303.0.1+up0.19.0, urls: ['"+prefix+"/app:303.0.1+up0.19.0']}]}")))
	b.pin(profile.Chart{Repo: repo, Name: "app"})

	_, parent := b.pin(profile.Chart{Local: writeFolder(t, t.TempDir(), sample("top", "1.0.0", "dependencies: [{name: app, version: ^1, repository: '"+prefix+"'}]", nil))})
	contains(t, rendered(t, parent, release(nil)), "app@1.0.1")
}

func TestAMirroredChartKeepsItsNameAndOutlivesAMovedTag(t *testing.T) {
	t.Parallel()
	b, host := newBench(t), serve(t, newRegistry())
	mirror := must(registry.ParseMirror("reg.test=" + host))
	b.newHost(fetch.Options{}, mirror)
	push(t, host+"/c/app:1.0.0", mediaTypeChart, packed(sample("app", "1.0.0", "", nil)))
	wanted := profile.Chart{Repo: "oci://reg.test/c", Name: "app", Version: "1.0.0"}
	pinned, _ := b.pin(wanted)
	push(t, host+"/c/app:1.0.0", mediaTypeChart, packed(sample("app", "6.6.6", "", nil)))
	b.newHost(fetch.Options{}, mirror)
	if again, err := b.locked(wanted, pinned); err != nil || again.URL != "oci://reg.test/c/app:1.0.0" {
		t.Fatalf("got %+v, %v", again, err)
	}
	contains(t, rendered(t, must(Open(b.src.Store, &wanted, pinned)), release(nil)), "app@1.0.0")
}

func TestHelmsRegistryLoginIsUsed(t *testing.T) {
	b, handler := newBench(t), newRegistry()
	push(t, serve(t, handler)+"/c/app:1.0.0", mediaTypeChart, packed(sample("app", "1.0.0", "", nil)))
	host := serve(t, guarded(handler))
	wanted := profile.Chart{Repo: "oci://" + host + "/c", Name: "app"}
	b.refuses(wanted, failure.Network)
	t.Setenv("HELM_REGISTRY_CONFIG", writeFile(t, "c.json", `{"auths": {"`+host+`": {"auth": "`+base64.StdEncoding.EncodeToString([]byte("me:word"))+`"}}}`).Host)
	b.pin(wanted)
}

func TestTagsAreReadPageByPage(t *testing.T) {
	t.Parallel()
	b, handler := newBench(t), newRegistry()
	host := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/tags/list") && r.URL.RawQuery == "" {
			w.Header().Set("Link", `<`+r.URL.Path+`?last=1.0.0>; rel="next"`)
			r.URL.RawQuery = "n=1"
		}
		handler.ServeHTTP(w, r)
	}))
	for _, version := range []string{"1.0.0", "2.0.0"} {
		push(t, host+"/c/app:"+version, mediaTypeChart, packed(sample("app", version, "", nil)))
	}
	if pinned, _ := b.pin(profile.Chart{Repo: "oci://" + host + "/c", Name: "app"}); pinned.Version != "2.0.0" {
		t.Errorf("pinned %s", pinned.Version)
	}
}

func newKey(t *testing.T) (key *openpgp.Entity, binary, armoured string) {
	key = must(openpgp.NewEntity("test", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA}))
	var plain, text bytes.Buffer
	w := must(armor.Encode(&text, openpgp.PublicKeyType, nil))
	check(t, key.Serialize(io.MultiWriter(w, &plain)))
	check(t, w.Close())
	return key, plain.String(), text.String() + "\n"
}

func TestASignedOCIChartNeedsItsOwnKey(t *testing.T) {
	t.Parallel()
	b, host := newBench(t), serve(t, newRegistry())
	key, binary, armoured := newKey(t)
	_, _, stranger := newKey(t)
	content := sample("app", "1.0.0+x", "", nil)
	statement := must((&provenance.Signatory{Entity: key}).ClearSign([]byte(packed(content)), "app-1.0.0+x.tgz", []byte(content["Chart.yaml"])))
	for _, tag := range []string{"1.0.0_x", "2.0.0"} {
		push(t, host+"/c/app:"+tag, mediaTypeProvenance, statement, mediaTypeChart, packed(content))
	}
	push(t, host+"/c/app:3.0.0", mediaTypeChart, packed(content))
	with := func(version, keys string) profile.Chart {
		return profile.Chart{Repo: "oci://" + host + "/c", Name: "app", Version: version, Keyring: writeFile(t, "keys", keys)}
	}
	b.pin(with("1.0.0+x", binary))
	pinned, _ := b.pin(with("1.0.0+x", stranger+armoured))
	_, err := b.locked(with("1.0.0+x", armoured), pinned)
	check(t, err)
	_, err = b.locked(with("1.0.0+x", stranger), pinned)
	refused(t, err, failure.Verification, "no key in keys")
	pinned.Provenance = nil
	_, err = b.locked(with("1.0.0+x", armoured), pinned)
	refused(t, err, errLocked)
	b.refuses(with("2.0.0", armoured), failure.Verification, "in its place")
	b.refuses(with("3.0.0", armoured), failure.Verification, "no provenance file")
	b.refuses(with("1.0.0+x", "junk"), failure.Input, "gpg --export")
}
