package addon_test

import (
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
)

func TestAChartThatRunsAwayOnlyOnUpgradeIsRefused(t *testing.T) {
	t.Parallel()
	p := project(t)
	writeChart(p, "app", `{{ if .Release.IsUpgrade }}{{ repeat 9999999999 "#" }}{{ end }}`)
	p.SetProfile(release + "addons: [{name: web, chart: ./app}]")
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "add-on web", "app/templates/0.yaml", "does not finish rendering")
}
