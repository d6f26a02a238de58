package compose_test

import (
	"testing"

	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestTheUnitsLearnTheTreesRoleAndTheClustersShape(t *testing.T) {
	t.Parallel()
	built := buildtest.New(t, smallest+`
network: {podCIDR: [10.42.0.0/16, "fd00:42::/56"], serviceCIDR: [10.43.0.0/16, "fd00:43::/112"]}
cluster: {server: rke2.example.com}
`).MustBuild()
	for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
		node := built.Extract(t, rke2.AMD64, role)
		wantText(t, node.Read("/usr/local/lib/bundler/role.conf"), "role="+string(role)+"\n")
		wantText(t, node.Read("/usr/local/lib/bundler/cluster.conf"), "families=4,6\nclustered=yes\n")
	}
}
