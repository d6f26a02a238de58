package generation

import (
	"testing"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/pkg/sign"
)

// The files in testdata/v1/patch never change. The patch replaces RKE2's tarball and its image archive.
func TestAPatchOfVersion1StillApplies(t *testing.T) {
	t.Parallel()
	const stored = "../../../testdata/v1/patch/"
	m, key := newMachine(t), ocitest.Must(sign.LoadPublicKey(t.Context(), stored+"key.pub"))
	for _, name := range []string{"old.tar", "patch.tar"} {
		opened := ocitest.Must(artifact.Open(t.Context(), stored+name, nil))
		m.apply(&buildtest.Built{Bundle: ocitest.Must(opened.Bundle()), Key: key})
		m.must(opened.Close())
	}
	if status := m.status(); status.RKE2.String() != "v1.34.4+rke2r1" || status.Check() != nil || m.core().StandsFor.Digest == "" {
		t.Errorf("the node has %s, the archive %+v, and the drift %v", status.RKE2, m.core(), status.Check())
	}
}
