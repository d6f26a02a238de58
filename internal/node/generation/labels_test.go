package generation

import (
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	appsLabel        = rke2.LabelManifestPrefix + "apps"
	retiredAppsLabel = retiredLabelsDir + "/" + appsLabel + ".yaml"
	labelledApps     = "{apiVersion: v1, kind: Namespace, metadata: {name: apps, annotations: {" + rke2.LabelledForAnnotation + ": app}}}"
)

func (m *machine) wantUnlabelled(want ...string) {
	m.t.Helper()
	if got, err := RemoveLabels(m.t.Context(), m.Host); err != nil || !slices.Equal(got, want) {
		m.t.Errorf("took back the levels of %q, with %v; want %q", got, err, want)
	}
}

func TestALabelThatLeavesTheBundleIsTakenBackOnce(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.apply(pack(t, "1.34.3", withManifest("app", configMap)))
	if plan := m.apply(pack(t, "1.34.3", withManifest("app", configMap), withManifest(appsLabel, labelledApps))); len(plan.Addons) != 1 {
		t.Errorf("the label counts as an add-on: %v", plan.Addons)
	}
	m.wantUnlabelled()
	m.do(Rollback)
	m.wantUnlabelled("apps")
	m.wantUnlabelled()
}

func TestALabelThatReturnsInTimeStays(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.apply(pack(t, "1.34.3", withManifest("app", configMap), withManifest(appsLabel, labelledApps)))
	m.apply(pack(t, "1.34.3", withManifest("app", configMap)))
	m.wantFile(retiredAppsLabel, labelledApps)
	m.do(Rollback)
	m.wantGone(retiredAppsLabel)
	m.wantUnlabelled()
}

func TestAnAddonThatGoesOnRunningKeepsItsLabel(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.apply(pack(t, "1.34.3", withManifest("app", configMap), withManifest(appsLabel, labelledApps)))
	m.apply(pack(t, "1.34.3"))
	m.wantUnlabelled()
	m.apply(pack(t, "1.34.3", withManifest("app", configMap)))
	m.wantUnlabelled("apps")
}
