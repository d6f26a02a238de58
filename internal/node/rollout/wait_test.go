package rollout

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/rolloutspec"
)

func TestSplitServersTakeTheirTurnsWithEtcdFirst(t *testing.T) {
	t.Parallel()
	hashes := map[string]string{rolloutspec.StagePlan: "new", rolloutspec.ServersPlan: "new", rolloutspec.ControlPlanePlan: "new"}
	var nodes []nodeObject
	for _, roles := range [][]string{{rolloutspec.EtcdLabel}, {rolloutspec.EtcdLabel, rolloutspec.ControlPlaneLabel}, {rolloutspec.ControlPlaneLabel}, nil} {
		var n nodeObject
		n.Metadata.Name = []string{"etcd", "both", "api", "agent"}[len(nodes)]
		n.Metadata.Labels = map[string]string{planLabel + rolloutspec.StagePlan: "new", planLabel + rolloutspec.ServersPlan: "old"}
		for _, role := range roles {
			n.Metadata.Labels[role] = "true"
		}
		n.Status.Conditions = []condition{{"Ready", "True"}}
		nodes = append(nodes, n)
	}
	expect := func(want ...string) {
		t.Helper()
		var got []string
		for _, tier := range rolloutspec.Tiers {
			_, names, _ := strings.Cut(fmt.Sprint(Turn{Tier: tier, Split: true}.obstacle(nodes, hashes)), ": ")
			got = append(got, names)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the tiers wait for %q, not %q", got, want)
		}
	}
	expect("", "etcd, both", "etcd, both, api")
	nodes[0].Metadata.Labels[planLabel+rolloutspec.ServersPlan] = "new"
	nodes[1].Metadata.Labels[planLabel+rolloutspec.ServersPlan] = disabled
	expect("", "", "api")
	nodes[2].Metadata.Labels[planLabel+rolloutspec.ControlPlanePlan] = "new"
	expect("", "", "")
	nodes[0].Status.Conditions = nil
	expect("etcd", "etcd", "etcd")

	if err := (Turn{Tier: rolloutspec.Servers}).obstacle(nodes, hashes); err == nil || !strings.Contains(err.Error(), "--split-servers") {
		t.Errorf("Plans that leave out a server give %v", err)
	}
}
