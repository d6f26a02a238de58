package deployed

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/node/host"
)

// lookWithSupplied is look for a cluster whose chart also takes values from a Secret, which has the given entries.
func (c *cluster) lookWithSupplied(t *testing.T, entries kube.Fields) *View {
	return Look(&host.Host{Root: t.TempDir(), Run: func(ctx context.Context, command host.Command) ([]byte, error) {
		if slices.ContainsFunc(command.Args, func(arg string) bool { return strings.Contains(arg, "/secrets?fieldSelector") }) {
			secret := kube.Fields{"metadata": kube.Fields{"name": "bundler-values-app"}, "type": "Opaque", "data": entries}
			return []byte(marshal(kube.Fields{"items": []kube.Fields{secret}})), nil
		}
		reply, err := c.run(ctx, command)
		return bytes.Replace(reply, []byte(`"targetNamespace"`), []byte(`"valuesSecrets": [{"name": "bundler-values-app", "keys": ["v"]}], "targetNamespace"`), 1), err
	}})
}

func (v version) with(values string) version {
	v.values = values
	return v
}

func (v version) addonWithSupplied() Addon {
	a := v.addon()
	a.Objects[0].Get("spec").(kube.Fields)["valuesSecrets"] = []kube.Fields{{"name": "bundler-values-app", "keys": []string{"v"}}}
	return a
}

func TestAChartIsWellOnlyWithTheSuppliedValues(t *testing.T) {
	t.Parallel()
	running := deployedAs(v1.with(v1.values + "motto: first-word"))
	refused := try{running.version, statusFailed, `Upgrade "app" failed: first-word and second-word are too short`}
	for _, c := range []struct {
		supplied string
		history  []try
		want     string
	}{
		{"motto: first-word", []try{running}, ""},
		{"motto: second-word", []try{running}, "other values than the bundle"},
		{"motto: second-word", []try{running, refused}, "[removed] and [removed] are too short"},
	} {
		view := (&cluster{wants: v1, history: c.history, job: "Complete"}).lookWithSupplied(t, kube.Fields{"v": []byte(c.supplied)})
		wantProblem(t, view.Inspect(t.Context(), v1.addonWithSupplied()), c.want)
	}
	behind := cluster{wants: v1, history: []try{deployedAs(v1)}, job: "Complete"}
	wantProblem(t, behind.look(t).Inspect(t.Context(), v1.addonWithSupplied()), "not at this bundle's revision")
}

func TestSuppliedValuesAreDroppedOnlyIfTheSecretHasNone(t *testing.T) {
	t.Parallel()
	bare, running := v1.with(""), v1.with("motto: word")
	for supplied, dropped := range map[string]bool{"motto: word": false, "{}": true} {
		c := cluster{wants: bare, history: []try{replaced(running), deployedAs(running)}, job: "Complete"}
		view := c.lookWithSupplied(t, kube.Fields{"v": []byte(supplied)})
		ocitest.Must(0, (&Repairer{Logf: t.Logf}).Repair(t.Context(), view, []Addon{bare.addonWithSupplied()}, now))
		if got := len(c.written) > 0 && c.written[0].Config == nil; got != dropped || !dropped && c.changes != nil {
			t.Errorf("with %s, the keeper did %q", supplied, c.changes)
		}
	}
}

func TestASuppliedSecretIsWellOnceTheClusterHasIt(t *testing.T) {
	t.Parallel()
	for want, text := range map[string]string{
		"":                      "metadata: {namespace: apps, name: bundler-values-app}, type: Opaque, data: {v: d29yZA==}",
		"its entry v is not":    "metadata: {namespace: apps, name: bundler-values-app}, type: Opaque, data: {v: b3RoZXI=}",
		"another type":          "metadata: {namespace: apps, name: bundler-values-app}, type: mine",
		"is not in the cluster": "metadata: {namespace: apps, name: db}",
	} {
		a := Addon{Name: "bundler-secrets", Supplied: true, Objects: ocitest.Must(kube.Parse("secrets", []byte("{apiVersion: v1, kind: Secret, "+text+"}")))}
		wantProblem(t, new(cluster).lookWithSupplied(t, kube.Fields{"v": []byte("word")}).Inspect(t.Context(), a), want)
	}
}
