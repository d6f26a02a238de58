package firstboot

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestAnEditOfASitesFileOrASecretIsDriftOnADisk(t *testing.T) {
	t.Parallel()
	d, signer := fleetDisk(t)
	g := flashWith(t, d, "edge", supplied(flashtest.Site(t, signer, "berlin", 1, ownRegistries), flashtest.Secrets()))
	g.boot()
	g.AtBoot = false
	check := func() error { return ocitest.Must(generation.ReadStatus(t.Context(), g.Host)).Check() }
	must(t, check())
	for _, name := range []string{rke2.ConfigFile, rke2.RegistriesFile, etcTemplate, flashtest.Licence} {
		g.write(name, g.read(name)+"\n# edited\n")
		if err := check(); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("after an edit of %s, the check gives %v", name, err)
		}
		g.boot()
		must(t, check())
	}
}
