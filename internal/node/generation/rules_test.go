package generation

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

func TestRulesRefuseBeforeAnythingIsWritten(t *testing.T) {
	t.Parallel()
	m, movedOn := newMachine(t), pack(t, "1.34.3")
	m.apply(movedOn)
	if m.apply(pack(t, "1.34.3", withFile(manifest, "app"))).Restart {
		t.Error("a restart for a manifest")
	}
	for text, b := range map[string]*buildtest.Built{
		"already moved on":       movedOn,
		"older than this node's": pack(t, "1.34.2"),
		"skip a minor":           pack(t, "1.36.1"),
		"role is server":         pack(t, "1.34.4", func(d *draft) { d.RKE2.Role = rke2.Agent }),
		"method is tarball":      pack(t, "1.34.4", func(d *draft) { d.RKE2.Install, d.RPM = rke2.RPM, &bundle.RPM{OS: rke2.EL9} }),
		"from canal to cilium":   pack(t, "1.34.4", withSetting(cniKey, "cilium")),
		"cluster-cidr":           pack(t, "1.34.4", withSetting(podCIDRKey, "10.0.0.0/16")),
		"its own state":          pack(t, "1.34.4", withFile(stateFile, "{}")),
	} {
		m.refuses(b, failure.Input, text)
	}
	m.AllowOlder = true
	m.refuses(pack(t, "1.32.9"), failure.Input, "skip a minor")
	m.apply(movedOn)
	m.WayBack = RestoreEtcd
	m.refuses(pack(t, "1.33.9"), failure.Input, "none was taken")
}

func TestAServerGoesBackAMinorOnlyWithItsSnapshot(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a whole node several times")
	}
	t.Parallel()
	m, old, next := newMachine(t), pack(t, "1.34.3"), pack(t, "1.35.1")
	m.apply(old)
	m.write(etcdData, "data")
	m.snapshotErr = errors.New("etcd is down")
	_, err := m.try(next)
	expect.Error(t, err, m.snapshotErr, "stays on RKE2 v1.34.3")
	m.wantFile(binary, "rke2 1.34.3")

	m.snapshotErr = nil
	saved := m.do(Activate).To.Snapshot
	m.wantFile(saved, "etcd under rke2 1.34.3")
	m.must(os.Remove(m.at(saved)))
	m.WayBack = RestoreEtcd
	expect.Error(t, rollingBack(m), failure.Input, saved)
	m.write(saved, "from a backup")

	m.apply(pack(t, "1.35.2"), func(o *Options) { o.WayBack = "" })
	if plan := m.apply(old, allowOlder); plan.Restore != saved {
		t.Errorf("got %+v", plan)
	}
	m.wantFile(binary, "rke2 1.34.3")
}

func TestAnAgentNeedsNoSnapshot(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.Role, m.Token = rke2.Agent, []byte("secret")
	m.apply(pack(t, "1.34.3"))
	m.Role = ""
	m.apply(pack(t, "1.35.1"))
	m.do(Rollback)
	if s := m.status(); s.Role != rke2.Agent || s.RKE2.Minor != 34 || len(m.commands) > 0 {
		t.Errorf("got %+v after %q", s, m.commands)
	}
}

func TestAHandMadeNodeIsAdoptedWithCare(t *testing.T) {
	t.Parallel()
	m, b := newMachine(t), pack(t, "1.34.3")
	m.write(rke2.ConfigFile, "\ufefftoken: hunter2\r\ndebug: true\r\n")
	m.refuses(b, failure.Input, "sets token")
	m.Token = []byte("hunter2")
	m.write(rke2.ConfigFile, "server: https://a1:9345\n")
	m.refuses(b, failure.Input, "names a server")
	m.write(rke2.ConfigFile, "token: hunter2\ndebug: true\ncni: canal\n")
	m.write(layout.DataDir+"/data/v1.34.1-rke2r1-0123456789ab/bin/kubelet", "")
	m.must(os.Symlink(layout.DataDir+"/data/v1.34.1-rke2r1-0123456789ab/bin", m.at(layout.DataDir+"/bin")))
	m.refuses(pack(t, "1.36.1"), failure.Input, "skip a minor")
	m.apply(b)
	m.wantWarning("rke2.config: debug")
}

func TestOneBundleServesAnInventoryAndWaitsForAllOfIt(t *testing.T) {
	if testing.Short() {
		t.Skip("sets up and upgrades many nodes")
	}
	t.Parallel()
	const inventory = `
addons: [{name: policy, manifests: [./policy.yaml]}]
cniPlugins: {version: 1.7.1}
cluster:
  nodes:
    - {name: n1, role: server, bootstrap: true, address: 192.0.2.1/24}
    - {name: n2, role: server, address: 192.0.2.2/24}
    - {name: n3, role: server, address: 192.0.2.3/24}
    - {name: n4, role: agent, address: 192.0.2.4/24}
    - {name: n5, role: agent, address: 192.0.2.5/24}`
	project := buildtest.Empty(t)
	project.Write("policy.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: policy}}\n")
	build := func(version string) *buildtest.Built {
		project.SetProfile("rke2: {version: " + version + "+rke2r1}" + inventory)
		project.Publish(0)
		return project.MustBuild()
	}
	first, second := build("v1.34.3"), build("v1.34.4")
	var nodes []*machine
	for i := range 5 {
		m := newMachine(t)
		m.Options.Node, m.Token = fmt.Sprint("n", i+1), []byte("secret")
		m.apply(first)
		nodes = append(nodes, m)
		config, server := m.Read(rke2.ConfigFile), i < 3
		for text, want := range map[string]bool{
			fmt.Sprintf("node-name: n%d\n", i+1): true, fmt.Sprintf("node-ip: 192.0.2.%d\n", i+1): true, "token-file: " + rke2.TokenFile: true,
			"server: https://192.0.2.1:9345": i > 0, "tls-san:": server, "cni:": server,
		} {
			if strings.Contains(config, text) != want {
				t.Errorf("n%d: %q should be %v in\n%s", i+1, text, want, config)
			}
		}
		if units := m.List("/etc/systemd/system/multi-user.target.wants"); strings.Contains(units, "rke2-server") != server || strings.Contains(units, "rke2-agent") == server {
			t.Errorf("n%d enables\n%s", i+1, units)
		}
		manifests := func(m *machine) []string {
			return slices.DeleteFunc(m.tree(false), func(line string) bool { return !strings.HasPrefix(line, layout.ManifestsDir+"/") })
		}
		if got := manifests(m); (len(got) > 0) != server || server && !slices.Equal(got, manifests(nodes[0])) {
			t.Errorf("n%d has the manifests %q", i+1, got)
		}
	}

	gather := func() {
		for _, m := range nodes {
			nodes[0].Peers = append(nodes[0].Peers, m.status())
		}
	}
	for _, m := range nodes[:4] {
		m.apply(second, stageOnly)
		if s := m.status(); s.Digest != first.Root.Digest || s.Staged.Digest != second.Root.Digest || len(s.Drift) > 0 {
			t.Errorf("got %+v", s)
		}
	}
	gather()
	nodes[0].refuses(second, failure.Input, "on n5;")
	_, err := Activate(t.Context(), nodes[0].Options)
	expect.Error(t, err, failure.Input, "on n5;")
	nodes[4].apply(second)
	gather()
	if plan := nodes[0].do(Activate); !plan.Restart || nodes[0].status().Digest != second.Root.Digest {
		t.Errorf("got %+v", plan)
	}
}

func TestStagingAddsOnlyImagesAndKeepsOneGeneration(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a whole node several times")
	}
	t.Parallel()
	m, last := newMachine(t), pack(t, "1.34.5", withFile(manifest, "app"))
	m.apply(pack(t, "1.34.3"))
	m.apply(pack(t, "1.34.4"), stageOnly)
	m.apply(last, stageOnly)
	m.wantGone(manifest)
	m.wantFile(binary, "rke2 1.34.3")
	if got := m.List(layout.ImagesDir); strings.Count(got, ".tar") != 4 {
		t.Errorf("got\n%s", got)
	}
	before := m.tree(true)
	if plan := m.apply(last, stageOnly); !plan.Unchanged {
		t.Errorf("got %+v", plan)
	}
	m.wantTree(before, true)
	m.do(Activate)
	m.wantFile(manifest, "app")
	if got := m.List(layout.ImagesDir); strings.Count(got, ".tar") != 2 {
		t.Errorf("got\n%s", got)
	}
}

func TestFinishingASwitchLeavesAStagedGenerationWaiting(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	err := m.stopAfterCommit(pack(t, "1.34.3"), errCrash)
	expect.Error(t, err, errCrash)
	m.apply(pack(t, "1.34.4"), stageOnly)
	m.do(Activate)
	m.wantFile(binary, "rke2 1.34.3")
	m.do(Activate)
	m.wantFile(binary, "rke2 1.34.4")
}
