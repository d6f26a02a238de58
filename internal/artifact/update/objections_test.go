package update_test

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestOnlyWhatNodesMayRefuseIsObjectedTo(t *testing.T) {
	t.Parallel()
	running := platform(t, stored(t), rke2.AMD64).Config
	trusted := []oci.Signer{{KeyID: "another"}, {KeyID: running.Keys[0]}}
	older, newer := running, running
	older.Settings.RKE2.Version = ocitest.Must(rke2.ParseVersion("v1.33.7+rke2r1"))
	newer.Settings.RKE2.Version = ocitest.Must(rke2.ParseVersion("v1.34.4+rke2r1"))
	fleet := newer
	flashtest.WithSites(&fleet.Settings)
	for name, c := range map[string]struct {
		got  []string
		want string
	}{
		"newer":                 {running.Objections(&newer, trusted), ""},
		"a key that has no ID":  {running.Objections(&newer, []oci.Signer{{Legacy: true}}), ""},
		"older":                 {running.Objections(&older, trusted), "v1.33.7+rke2r1, is older"},
		"the same sites":        {fleet.Objections(&fleet, trusted), ""},
		"first sites":           {running.Objections(&fleet, trusted), "upgrade --site`\nit needs the secret licence, backup"},
		"no more sites":         {fleet.Objections(&newer, trusted), "takes --reconfigure"},
		"unsigned":              {running.Objections(&newer, nil), "none of the keys"},
		"signed by another key": {running.Objections(&newer, trusted[:1]), "none of the keys"},
	} {
		if got := strings.Join(c.got, "\n"); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q; want %q", name, got, c.want)
		}
	}
}
