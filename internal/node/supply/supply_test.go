package supply

import (
	"os"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/pkg/store"
)

var root = store.BlobOf(nil).Digest

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestARecordKeepsOnlyTheLatestSiteFiles(t *testing.T) {
	t.Parallel()
	disk, signer := rootdir.OpenChroot(t.TempDir()), ocitest.NewSigner(t)
	r := New(disk, root)
	for revision := range maxSites + 2 {
		must(t, r.Push(flashtest.Site(t, signer, "berlin", revision), Identity{}))
	}
	must(t, r.Save())
	r = ocitest.Must(Read(disk, root))
	for r.CanRollBack() {
		r.RollBack()
		r.Unfinished = ""
	}
	if got := ocitest.Must(r.File()).Revision; got != 2 {
		t.Errorf("the oldest that it keeps is revision %d", got)
	}
}

// The fixture is from the first release that had sites. It is never made again.
func TestVersion1OfARecordStillReads(t *testing.T) {
	t.Parallel()
	disk := rootdir.OpenChroot(t.TempDir())
	must(t, disk.PutFile(New(disk, root).file.Path, 0o600, ocitest.Must(os.ReadFile("../../../testdata/v1/node/supplies.json"))))
	r := ocitest.Must(Read(disk, root))
	if file := ocitest.Must(r.File()); file.Revision != 2 || !r.Has(file) || r.Unfinished != Renewal || r.Last().Node != "edge" || !r.CanRollBack() {
		t.Errorf("got %+v", r)
	}
}

func TestDamagedWaitingSecretsAreNotQuoted(t *testing.T) {
	t.Parallel()
	disk := rootdir.OpenChroot(t.TempDir())
	must(t, disk.PutFile(secretsPath(root), 0o600, []byte(`{"db": 31337}`)))
	_, err := Waiting(disk, root)
	expect.Error(t, err, failure.Verification, "--secrets")
	if strings.Contains(err.Error(), "31337") {
		t.Error(err)
	}
}
