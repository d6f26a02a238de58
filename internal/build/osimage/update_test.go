package osimage_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/build/osimage"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestAnUpdateTellsWhatANodeJudgesBeforeItWrites(t *testing.T) {
	t.Parallel()
	const dropIn = rke2.ConfigFile + ".d/domain.yaml"
	project := buildtest.Empty(t)
	project.Write("app/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.10.0}")
	project.Write("app/templates/map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}")
	project.SetProfile("rke2: {version: v1.34.3+rke2r1}\naddons: [{name: app, chart: ./app}]\nfiles: [{path: " + dropIn + ", content: 'cluster-domain: edge.local'}]")
	project.Publish(0)
	built := project.MustBuild()
	if got := osimage.ChartsOf(built.Lock); !maps.Equal(got, map[string]string{"app": "shop 1.10.0"}) {
		t.Errorf("the charts are %v", got)
	}
	got, err := osimage.DropInsOf(t.Context(), ocitest.Must(built.Platform(t.Context(), rke2.AMD64)))
	if want := []update.DropIn{{Path: dropIn, Text: "cluster-domain: edge.local"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("the drop-ins are %v, %v", got, err)
	}
}
