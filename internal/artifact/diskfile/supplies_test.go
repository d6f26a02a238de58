package diskfile_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"os"
	"testing"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

func TestSuppliesHoldSecretsOfAnyBytesUpToTheirLimit(t *testing.T) {
	t.Parallel()
	many := func(count int) secretspec.Supplied {
		secrets := secretspec.Supplied{}
		for i := range count {
			secrets[fmt.Sprint("s", i)] = bytes.Repeat([]byte{byte(i)}, secretspec.MaxSize/count)
		}
		return secrets
	}
	for _, secrets := range []secretspec.Supplied{nil, {"empty": {}}, many(1), many(1000)} {
		s := ocitest.Must(diskfile.NewSupplies(nil, secrets))
		got, err := s.Secrets()
		if err != nil || !maps.EqualFunc(got, secrets, bytes.Equal) || len(s) != diskfile.SuppliesSize || s.HasSecrets() != (secrets != nil) {
			t.Errorf("%d secrets came back as %d: %v", len(secrets), len(got), err)
		}
	}
	_, err := diskfile.NewSupplies(nil, many(3000))
	expect.Error(t, err, failure.Input, "no room for these 3000 secrets")
}

// The fixtures are from the first release that had sites. They are never made again.
func TestTheFirstSuppliesAndContentsWithSitesStillRead(t *testing.T) {
	t.Parallel()
	const dir = "../../../testdata/v1/disk/"
	s := diskfile.Supplies(ocitest.Must(io.ReadAll(ocitest.Must(gzip.NewReader(bytes.NewReader(ocitest.Must(os.ReadFile(dir + "supplies.bin.gz"))))))))
	if len(s) != diskfile.SuppliesSize || !maps.EqualFunc(ocitest.Must(s.Secrets()), flashtest.Secrets(), bytes.Equal) {
		t.Error("the secrets differ")
	}
	contents := ocitest.Must(diskfile.DecodeContents(ocitest.Must(os.ReadFile(dir + "contents-sites.json"))))
	there, err := contents.AtSite(ocitest.Must(s.Site()))
	if err != nil || !ocitest.Must(there.Find("w1")).Joins || len(there.Bundle.Secrets) != 2 {
		t.Errorf("got %+v, %v", there, err)
	}
}
