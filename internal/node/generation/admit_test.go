package generation

import (
	"context"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

func withThreeServers(d *draft) {
	d.Cluster = inventory.Inventory{Server: "s1", Nodes: []inventory.Node{
		{Name: "s1", Role: rke2.Server, Bootstrap: true}, {Name: "s2", Role: rke2.Server}, {Name: "s3", Role: rke2.Server},
	}}
}

// newServer returns a machine with a token, at which no other server answers yet.
func newServer(t *testing.T, name string) *machine {
	m := newMachine(t)
	m.Options.Node, m.Token = name, []byte("secret")
	m.hears("")
	return m
}

// hears has a server answer at this host alone.
func (m *machine) hears(name string) {
	m.Host.Greet = func(_ context.Context, url string) error {
		if url == inventory.JoinURL(name) {
			return nil
		}
		return syscall.ECONNREFUSED
	}
}

func (m *machine) admit(start Start) error {
	return Admit(m.t.Context(), Options{Host: m.Host, Start: start})
}

func (m *machine) wantJoining(file, name string) {
	m.t.Helper()
	if text := m.Read(file); !strings.Contains(text, "server: "+inventory.JoinURL(name)+"\n") {
		m.t.Errorf("%s does not join at %s:\n%s", file, name, text)
	}
}

func TestABootstrapNodeJoinsAClusterThatAnswersAtApply(t *testing.T) {
	t.Parallel()
	m, b := newServer(t, "s1"), pack(t, "1.34.3", withThreeServers)
	m.hears("s3")
	m.Token = nil
	m.refuses(b, failure.Input, "has no token")
	m.Token, m.Start = []byte("secret"), NewCluster
	m.refuses(b, failure.Input, "would make a second cluster")
	m.Start = ""
	if plan := m.apply(b); !plan.Joins || plan.Bootstrap {
		t.Errorf("the plan is %+v", plan)
	}
	m.hears("")
	m.apply(pack(t, "1.34.4", withThreeServers))
	m.wantJoining(rke2.ConfigFile, "s2")
}

func TestAServerWithNoDataJoinsWhicheverServerAnswersAtItsStart(t *testing.T) {
	if testing.Short() {
		t.Skip("a bootstrap node gets a copy of the test binary")
	}
	t.Parallel()
	b := pack(t, "1.34.3", withThreeServers)
	for _, name := range []string{"s1", "s2"} {
		m := newServer(t, name)
		m.apply(b)
		m.must(m.admit(""))
		m.wantGone(host.JoinDropIn)
		m.hears("s3")
		m.must(m.admit(""))
		m.wantJoining(host.JoinDropIn, "s3")

		// Having seen its cluster, it waits for it.
		m.hears("")
		m.must(m.admit(""))
		m.wantJoining(host.JoinDropIn, "s3")
		if plan := m.apply(b); !plan.Unchanged {
			t.Errorf("%s: the plan is %+v", name, plan)
		}
	}

	m := newServer(t, "s1")
	m.Token = nil
	m.apply(b)
	m.hears("s2")
	if err := m.admit(""); err == nil || !strings.Contains(err.Error(), "has no token") {
		t.Errorf("with no token, got %v", err)
	}
	m.write(etcdData, "data")
	m.must(m.admit(""))
	m.wantGone(host.JoinDropIn)
}

func TestTheBootstrapNodeAsksAgainWhileItsNetworkIsDown(t *testing.T) {
	if testing.Short() {
		t.Skip("a bootstrap node gets a copy of the test binary")
	}
	t.Parallel()
	m := newServer(t, "s1")
	m.apply(pack(t, "1.34.3", withThreeServers))
	down := true
	m.Host.Greet = func(_ context.Context, url string) error {
		if url != inventory.JoinURL("s2") {
			return syscall.ECONNREFUSED
		}
		if down {
			down = false
			return syscall.ENETUNREACH
		}
		return nil
	}
	synctest.Test(t, func(t *testing.T) { m.must(Admit(t.Context(), Options{Host: m.Host})) })
	m.wantJoining(host.JoinDropIn, "s2")
}

func TestAServerThatHasLostItsDataIsHeldBack(t *testing.T) {
	if testing.Short() {
		t.Skip("a bootstrap node gets a copy of the test binary")
	}
	t.Parallel()
	const db = layout.DataDir + "/server/db/"
	b := pack(t, "1.34.3", withThreeServers)
	for lost, start := range map[string]Start{"etcd": NewCluster, "etcd/member": Join, "etcd/member/wal/0.wal": Join, "etcd/member/snap/db": NewCluster} {
		m := newServer(t, "s1")
		m.apply(b)
		for _, name := range []string{"name", "config", "member/wal/0.wal", "member/snap/db"} {
			m.write(db+"etcd/"+name, "data")
		}
		m.must(m.admit(""))
		m.must(os.RemoveAll(m.at(db + lost)))
		for range 2 {
			expect.Error(t, m.admit(""), host.ErrEtcdLost, "RKE2 is not started", "admit --join", "--new-cluster")
		}
		if drift := m.status().Drift; len(drift) != 1 || !strings.Contains(drift[0].Problem, "has lost it") {
			t.Errorf("without %s, the drift is %v", lost, drift)
		}

		m.must(m.admit(start))
		m.must(m.admit(""))
		m.wantGone(db + "etcd")
		if lost != "etcd" {
			m.wantFile(db+"etcd-damaged-1/name", "data")
		}
		if m.Host.SentToJoin() != (start == Join) {
			t.Errorf("after --%s, the drop-in is %q", start, m.Read(host.JoinDropIn))
		}
	}

	m := newServer(t, "s1")
	m.apply(b)
	m.write(layout.DataDir+"/server/tls/etcd/server-ca.crt", "")
	expect.Error(t, m.admit(""), host.ErrEtcdLost)
}

func TestAReleaseThatFailsKeepsTheHold(t *testing.T) {
	if testing.Short() {
		t.Skip("a bootstrap node gets a copy of the test binary")
	}
	t.Parallel()
	m := newServer(t, "s1")
	m.Token = nil
	m.apply(pack(t, "1.34.3", withThreeServers))
	m.write(etcdData, "data")
	m.must(m.admit(""))
	m.must(os.Remove(m.at(etcdData)))
	if err := m.admit(Join); err == nil || !strings.Contains(err.Error(), "has no token") {
		t.Errorf("got %v", err)
	}
	m.hears("s2")
	expect.Error(t, m.admit(NewCluster), failure.Input, "second cluster")
	expect.Error(t, m.admit(""), host.ErrEtcdLost)
}

func TestTheDropInHidesNoLaterToken(t *testing.T) {
	if testing.Short() {
		t.Skip("a bootstrap node gets a copy of the test binary")
	}
	t.Parallel()
	m, b := newServer(t, "s1"), pack(t, "1.34.3", withThreeServers)
	m.Token = nil
	m.apply(b)
	m.write(layout.DataDir+"/server/token", "made by RKE2")
	m.must(m.admit(Join))
	m.write(etcdData, "data")
	m.Token, m.Reconfigure = []byte("rotated"), true
	m.apply(b)
	m.must(m.admit(""))
	m.wantJoining(host.JoinDropIn, "s2")
	if text := m.Read(host.JoinDropIn); strings.Contains(text, "token") {
		t.Errorf("the drop-in is\n%s", text)
	}
}

func TestAnUnfinishedSwitchTakesNoOtherTokenUnasked(t *testing.T) {
	if testing.Short() {
		t.Skip("a bootstrap node gets a copy of the test binary")
	}
	t.Parallel()
	m, b := newServer(t, "s1"), pack(t, "1.34.3", withThreeServers)
	err := m.stopAfterCommit(b, errCrash)
	expect.Error(t, err, errCrash)
	m.Token = []byte("another")
	m.refuses(b, failure.Input, "the token", "--reconfigure")
}

func TestAServerOfTheFirstReleaseAsksItsPeersByName(t *testing.T) {
	if testing.Short() {
		t.Skip("a bootstrap node gets a copy of the test binary")
	}
	t.Parallel()
	m, next := newServer(t, "s1"), pack(t, "1.35.1", withThreeServers)
	m.apply(pack(t, "1.34.3", withThreeServers))
	m.write(etcdData, "data")
	m.apply(next)
	m.write(stateFile, strings.ReplaceAll(m.Read(stateFile), `"servers"`, `"unknown"`))
	m.WayBack = RestoreEtcd
	m.hears("s2")
	expect.Error(t, rollingBack(m), failure.Input, "a server answers at https://s2:9345")
	m.WayBack = Rejoin
	m.must(rollingBack(m))
	m.wantJoining(host.JoinDropIn, "s2")
}

func TestAReinstallOnAMachineThatHadDataJoinsOrStartsAfresh(t *testing.T) {
	if testing.Short() {
		t.Skip("a bootstrap node gets a copy of the test binary")
	}
	t.Parallel()
	m, b := newServer(t, "s1"), pack(t, "1.34.3", withThreeServers)
	uninstall := func(folders ...string) {
		m.write(etcdData, "data")
		m.must(m.admit(""))
		for _, name := range folders {
			m.must(os.RemoveAll(m.at(name)))
		}
	}
	m.apply(b)
	uninstall("/var/lib/rancher", "/etc/rancher", "/var/lib/bundler")
	expect.Error(t, m.admit(""), host.ErrEtcdLost)
	m.apply(b)
	m.must(m.admit(""))

	uninstall("/var/lib/rancher", "/etc/rancher")
	m.hears("s2")
	m.apply(b)
	m.must(m.admit(""))
	m.wantJoining(rke2.ConfigFile, "s2")
}

func TestARestoreIsRefusedWhileAnotherServerAnswers(t *testing.T) {
	t.Parallel()
	m := newServer(t, "s2")
	m.apply(pack(t, "1.34.3", withThreeServers))
	m.write(etcdData, "data")
	m.apply(pack(t, "1.35.1", withThreeServers))
	m.WayBack = RestoreEtcd
	m.hears("s3")
	before := m.tree(false)
	expect.Error(t, rollingBack(m), failure.Input, "a server answers at https://s3:9345")
	m.wantTree(before, false)
	m.hears("")
	m.must(rollingBack(m))
	if pending := m.Read("/var/lib/bundler/restore-pending.json"); !strings.Contains(pending, "https://s3:9345") {
		t.Errorf("the restore would not ask again:\n%s", pending)
	}
}

func TestASwitchThatTheFirstReleaseBeganKeepsItsWayBack(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]WayBack{"cni": RestoreEtcd, serverKey: Rejoin} {
		begun := &intent{To: &generation{content: content{Keys: []string{keys}}}, Restore: "/saved"}
		begun.migrate()
		if begun.WayBack != want || (begun.Restore != "") != (want == RestoreEtcd) {
			t.Errorf("with the key %s, got %+v", keys, begun)
		}
	}
}
