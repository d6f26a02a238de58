package site_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/pkg/sign"
)

func TestAVersion1SiteFileKeepsItsDigestAndItsMeaning(t *testing.T) {
	t.Parallel()
	const dir = "../../../testdata/v1/site/"
	f := ocitest.Must(site.Read(dir + "berlin.site"))
	if _, err := f.Verify([]*sign.PublicKey{ocitest.Must(sign.LoadPublicKey(t.Context(), dir+"signing.pub"))}); err != nil {
		t.Error(err)
	}
	if f.Digest != "sha256:4bf7eb5880c8c6079151862e15d97dc5eb19fd103b9d0c58915e1fe84bca16af" || f.Name != "berlin" || f.Cluster.Server != "10.1.0.10" ||
		f.Cluster.Nodes[1].Config["kubelet-arg"].Text() != "max-pods=50" || f.Addons["app"].Images[0].Ref != "registry.example.com/app:1.0" || len(f.Files) != 2 {
		t.Errorf("got %+v", f.Site)
	}
	// A build gives a site a new revision whenever its digest changes.
	if again := ocitest.Must(site.New(f.Site)); again.Digest != f.Digest {
		t.Errorf("the same site has the digest %s", again.Digest)
	}
	if !bytes.Equal(ocitest.Must(f.Encode()), ocitest.Must(os.ReadFile(dir+"berlin.site"))) {
		t.Error("the file is written in another way")
	}
}
