package secret

import (
	"os"
	"testing"

	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/realdata"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
)

func TestRealChartsPassAsArchivesAndAsFolders(t *testing.T) {
	if testing.Short() {
		t.Skip("searches real charts")
	}
	t.Parallel()
	for _, name := range []string{
		"helm/suse-edge/assets/rancher-turtles/rancher-turtles-0.8.1+up0.19.0.tgz",
		"helm/suse-edge/assets/rancher-turtles-airgap-resources/rancher-turtles-airgap-resources-0.8.1.tgz",
	} {
		loaded := ocitest.Must(chart.Load(ocitest.Must(os.ReadFile(realdata.Path(t, name)))))
		a := profile.Addon{Name: "a", Chart: &profile.Chart{Local: &profile.Path{Name: name}, Values: loaded.Defaults(nil)}}
		c := New(&profile.Profile{}, nil)
		c.values(a, loaded)
		for _, isFolder := range []bool{false, true} {
			if err := c.chartFiles(t.Context(), a, loaded, lock.Chart{Folder: isFolder}); err != nil {
				t.Fatal(err)
			}
		}
		if err := c.Err(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
