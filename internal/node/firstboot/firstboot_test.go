package firstboot

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/baketest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

var agent = bootspec.Personal{Node: "w1", Token: "secret"}

func (g *guest) wantTree(want []string, skip ...string) bool {
	g.t.Helper()
	got := g.tree(skip...)
	only := func(a, b []string) []string {
		return slices.DeleteFunc(slices.Clone(a), func(line string) bool { return slices.Contains(b, line) })
	}
	if !slices.Equal(got, want) {
		g.t.Errorf("the tree has %q\nand lacks %q", only(got, want), only(want, got))
		return false
	}
	return true
}

func TestAnAgentTakesItsNameTokenAndAddress(t *testing.T) {
	t.Parallel()
	g := flash(t, baketest.New(t, "1.34.3").Bake(), agent, macOther)
	writable := []string{"/etc", "/var", "/opt/cni", "/run", "/dev"}
	readOnly := g.tree(writable...)
	g.boot()
	g.wantTree(readOnly, writable...)
	g.want(rke2.ConfigFile, "w1", "https://192.0.2.10:9345", rke2.TokenFile)
	g.want(rke2.TokenFile, "secret\n")
	g.want(hostnameFile, "w1\n")
	g.want(bootspec.HostsFile, "localhost", "192.0.2.10 s1\n192.0.2.20 w1\n")
	g.want(networkdFile, "MACAddress="+macOther, "Address=192.0.2.20/24", "Gateway=192.0.2.1\n")
	g.want(baketest.RoleConf, "role=agent")
	g.want("/opt/cni/bin/bridge", "bridge 1.34.3")
	g.wantNone(manifest, "/var/lib/bundler/pool", "/var/lib/bundler/saved", layout.DataDir+"/bundler-pool")
	if esp := strings.TrimSpace(g.read(espFile)); esp != `{"version":1,"node":"w1"}` || ocitest.Must(os.Stat(g.dir+rke2.TokenFile)).Mode() != 0o600 {
		t.Errorf("the ESP holds %s, or the token's mode is wrong", esp)
	}
	archives := ocitest.Must(filepath.Glob(g.dir + layout.ImagesDir + "/*.tar*"))
	for _, archive := range archives {
		if link, _ := os.Readlink(archive); !strings.HasPrefix(link, "../") || len(ocitest.Must(os.ReadFile(archive))) == 0 {
			t.Errorf("%s links to %q", archive, link)
		}
	}
	if len(archives) != 2 || g.warnings != "" || g.slept > 0 {
		t.Errorf("archives %q, warnings %q, waited %s", archives, g.warnings, g.slept)
	}
}

func TestALaterBootReadsNoContentAndKeepsEdits(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a whole node several times")
	}
	t.Parallel()
	g := flash(t, baketest.New(t, "1.34.3").Bake(), bootspec.Personal{}, macS1)
	g.boot()
	g.write(bootspec.HostsFile, g.read(bootspec.HostsFile)+"192.0.2.99 mine\n")
	g.write(manifest, "edited")
	before := g.tree()
	must(t, os.Rename(g.dir+bootspec.ContentDir, g.dir+"/away"))
	if plan := g.boot(); !plan.Unchanged {
		t.Errorf("the second boot did %+v", plan)
	}
	must(t, os.Rename(g.dir+"/away", g.dir+bootspec.ContentDir))
	g.wantTree(before)

	if status := ocitest.Must(generation.ReadStatus(t.Context(), g.Host)); status.Node != "s1" || len(status.Drift) != 1 || status.Drift[0].Path != manifest {
		t.Errorf("the status is %+v", status)
	}
	g.AtBoot = false
	g.boot()
	g.want(manifest, "app 1.34.3")
	_, err := generation.Rollback(t.Context(), generation.Options{Host: g.Host})
	expect.Error(t, err, failure.Input, "read-only root")
}

func TestTheNodeFollowsItsRootForwardAndBack(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a whole node several times")
	}
	t.Parallel()
	old, next := baketest.New(t, "1.34.3"), baketest.New(t, "1.35.1")
	old.File("", "/etc/site.conf", "baked")
	next.File(rke2.Server, "/etc/site.conf", "for servers")
	g := flash(t, old.Bake(), bootspec.Personal{}, macS1)
	g.boot()
	g.write("/opt/cni/bin/cilium-cni", "cilium")
	for _, d := range []*baketest.Draft{next.Bake(), old} {
		g.reroot(d)
		if plan := g.boot(); plan.To.Digest != d.Digest || plan.Snapshot || plan.Restore != "" {
			t.Errorf("the plan is %+v", plan)
		}
		g.want(manifest, "app "+d.CNI.Version)
		g.want("/opt/cni/bin/bridge", d.CNI.Version)
		g.want("/opt/cni/bin/cilium-cni", "cilium")
		g.want("/etc/site.conf", map[*baketest.Draft]string{old: "baked", next: "for servers"}[d])
		if archives := ocitest.Must(filepath.Glob(g.dir + layout.ImagesDir + "/core*")); len(archives) != 1 || string(ocitest.Must(os.ReadFile(archives[0]))) != "images "+d.CNI.Version {
			t.Errorf("the archives are %q", archives)
		}
	}
}

// fuse ends after a number of looks, one of which comes before each change.
type fuse struct {
	context.Context
	left int
}

func (f *fuse) Err() error {
	if f.left--; f.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestABootThatIsCutAtAnyStepIsFinishedByTheNext(t *testing.T) {
	if testing.Short() {
		t.Skip("replays a whole run for each of its steps")
	}
	t.Parallel()
	old, next := baketest.New(t, "1.34.3").Bake(), baketest.New(t, "1.35.1").Bake()
	for name, setUp := range map[string]func(*guest){
		"first boot":   func(*guest) {},
		"another root": func(g *guest) { g.boot(); g.reroot(next) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			skip := []string{"/etc/machine-id", "/usr"}
			whole := flash(t, old, agent, macOther)
			setUp(whole)
			whole.boot()
			want := whole.tree(skip...)
			for steps := 0; ; steps++ {
				g := flash(t, old, agent, macOther)
				setUp(g)
				_, err := g.try(&fuse{t.Context(), steps})
				if err == nil && steps > 20 {
					return
				} else if !errors.Is(err, context.Canceled) {
					t.Fatalf("step %d gave %v", steps, err)
				}
				g.wantNone(bootspec.ReadyFile)
				if g.boot(); !g.wantTree(want, skip...) {
					t.Fatalf("after a cut at step %d", steps)
				}
				must(t, os.RemoveAll(g.dir))
			}
		})
	}
}

func TestAWipeThatWasTornIsDoneAgain(t *testing.T) {
	t.Parallel()
	g := flash(t, baketest.New(t, "1.34.3").Bake(), agent, macOther)
	g.boot()
	g.personalise([]byte(g.read(espFile)[:bootspec.PersonalSize-5] + `ret"}`))
	if g.boot(); strings.TrimSpace(g.read(espFile)) != `{"version":1,"node":"w1"}` {
		t.Errorf("the ESP holds %q", strings.Fields(g.read(espFile)))
	}
}

func TestANodeThatCannotStartSaysWhyAndCanBePutRight(t *testing.T) {
	if testing.Short() {
		t.Skip("sets up and upgrades many nodes")
	}
	t.Parallel()
	d := baketest.New(t, "1.34.3").Bake()
	for want, personal := range map[string]string{
		"has no token":                  `{"version":1,"node":"w1"}`,
		"--role agent or --role server": `{"version":1,"token":"wrong"}`,
		`no node "w7"`:                  `{"version":1,"node":"w7","token":"wrong"}`,
		"not valid JSON":                `{`,
	} {
		g := flash(t, d, bootspec.Personal{}, macOther)
		g.personalise([]byte(personal + strings.Repeat(" ", bootspec.PersonalSize-len(personal))))
		_, err := g.try(t.Context())
		expect.Error(t, err, failure.Input, want, "bundler-node first-boot")
		g.wantNone(bootspec.ReadyFile, rke2.ConfigFile)
		g.want("/etc/issue.d/bundler.issue", want)

		g.Node, g.Token, g.AtBoot = "w1", []byte("secret"), false
		if g.boot(); g.read(bootspec.NoticeFile) != "" {
			t.Errorf("the login prompt still says %q", g.read(bootspec.NoticeFile))
		}
		g.Node, g.Token = "s1", nil
		_, err = g.try(t.Context())
		expect.Error(t, err, failure.Input, "cannot change to server")
		g.want(hostnameFile, "w1")

		g.Node, g.AtBoot = "", true
		if plan := g.boot(); !plan.Unchanged || plan.To.Node != "w1" {
			t.Errorf("%s: the next boot did %+v", want, plan)
		}
		g.want(rke2.TokenFile, "secret")
	}
}

func TestADiskThatWasFlashedToJoinNeverStartsACluster(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a whole node several times")
	}
	t.Parallel()
	d := baketest.New(t, "1.34.3")
	d.Cluster.Nodes = append(d.Cluster.Nodes, inventory.Node{Name: "s2", Role: rke2.Server})
	g := flash(t, d.Bake(), bootspec.Personal{Node: "s1", Token: "secret", Join: true}, macOther)
	for range 2 {
		if plan := g.boot(); !plan.Joins {
			t.Errorf("the plan is %+v", plan)
		}
		g.want(rke2.ConfigFile, "server: https://s2:9345")
	}
}

func TestADiskThatHasLostEtcdHoldsRKE2BackAndSaysSo(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a whole node several times")
	}
	t.Parallel()
	const log = layout.DataDir + "/server/db/etcd/member/wal/0.wal"
	g := flash(t, baketest.New(t, "1.34.3").Bake(), bootspec.Personal{Node: "s1"}, macOther)
	g.boot()
	g.write(log, "data")
	g.boot()
	must(t, errors.Join(os.Remove(g.dir+log), os.Remove(g.dir+bootspec.ReadyFile)))
	if _, err := g.try(t.Context()); err == nil {
		t.Fatal("first boot let RKE2 start")
	}
	g.wantNone(bootspec.ReadyFile)
	g.want("/etc/issue.d/bundler.issue", "has lost it", "first-boot --new-cluster")
	g.Start, g.AtBoot = generation.NewCluster, false
	g.boot()
	g.want(bootspec.ReadyFile, "sha256:")
}

func TestAClockThatIsOlderThanTheBaseIsWarnedOf(t *testing.T) {
	t.Parallel()
	d := baketest.New(t, "1.34.3")
	d.Root.Lstat("usr").ModTime = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
	g := flash(t, d.Bake(), agent, macOther)
	g.write(hardwareClock, "1000000000\n")
	g.boot()
	baketest.WantText(t, "the warnings", g.warnings, "the clock says 2001-09-09, and this disk is from 2025-01-01")
	g.write(hardwareClock, "1800000000\n")
	if g.boot(); g.warnings != "" {
		t.Errorf("a good clock gave %q", g.warnings)
	}
}

func TestTheWaitForPortsIsBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("sets up and upgrades many nodes")
	}
	t.Parallel()
	d := baketest.New(t, "1.34.3").Bake()
	late := flash(t, d, bootspec.Personal{}, macOther)
	late.later = func() { late.plug("eth1", macS1) }
	if plan := late.boot(); plan.To.Node != "s1" {
		t.Errorf("a late port gave %+v", plan.To)
	}
	late.want(networkdFile, macS1)

	stranger := flash(t, d, bootspec.Personal{Token: "secret", Role: rke2.Server}, macOther)
	if plan := stranger.boot(); !plan.Joins || stranger.slept != portWait {
		t.Errorf("after %s: %+v", stranger.slept, plan)
	}
	baketest.WantText(t, "the warnings", stranger.warnings, "does not list this machine", macOther)
	if stranger.boot(); stranger.slept > 0 {
		t.Errorf("the second boot waited %s", stranger.slept)
	}

	bare := flash(t, d, agent)
	bare.boot()
	baketest.WantText(t, "the warnings", bare.warnings, "no wired port")
}

func TestWithNoMACTheAddressStaysOnThePortThatHadALink(t *testing.T) {
	t.Parallel()
	d := baketest.New(t, "1.34.3")
	d.BaseFiles(baketest.VendorUnits+"/NetworkManager.service", baketest.Wanted)
	g := flash(t, d.Bake(), agent, "52:54:00:00:00:01", "52:54:00:00:00:02", macOther)
	g.write(netClass+"eth1/wireless", "")
	g.write(netClass+"eth1/carrier", "1\n")
	g.later = func() { g.write(netClass+"eth2/carrier", "1\n") }
	g.boot()
	g.write(netClass+"eth0/carrier", "1\n")
	g.boot()
	g.want(keyFile, "mac-address="+macOther, "[ipv4]\nmethod=manual\naddress1=192.0.2.20/24\nroute1=0.0.0.0/0,192.0.2.1,0\nroute1_options=onlink=true\n")
}

func TestCopiesOfOneDiskGetDifferentNames(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a whole node several times")
	}
	t.Parallel()
	d := baketest.New(t, "1.34.3")
	d.Cluster = inventory.Inventory{}
	a, b := flash(t, d.Bake(), bootspec.Personal{}), flash(t, d, bootspec.Personal{})
	a.boot()
	b.boot()
	if name := a.Host.Hostname(); name == b.Host.Hostname() || !inventory.IsDNSName(name) {
		t.Errorf("the names are %q and %q", name, b.Host.Hostname())
	}
	a.want(bootspec.HostsFile, "127.0.1.1 "+a.Host.Hostname()+"\n")
}

func TestVersion1OfTheSettingsStillBoots(t *testing.T) {
	t.Parallel()
	g := flash(t, baketest.New(t, "1.34.3").Bake(), bootspec.Personal{}, macS1)
	stored := string(ocitest.Must(os.ReadFile("../../../testdata/v1/disk/settings.json")))
	g.write(bootspec.SettingsFile, stored)
	g.boot()
	g.want(manifest, "app 1.34.3")
	g.want(hostunits.NodeSettings, "role=server\naddress=192.0.2.10\n")
	for text, want := range map[string]string{`{"version":3,"bundle":[]}`: "version 3", stored[:100]: "damaged"} {
		g.write(bootspec.SettingsFile, text)
		if _, err := readSettings(rootdir.OpenChroot(g.dir)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNameServersFromDHCPReachResolvConf(t *testing.T) {
	t.Parallel()
	g := flash(t, baketest.New(t, "1.34.3").Bake(), bootspec.Personal{})
	g.write("/run/systemd/netif/state", "OPER_STATE=routable\nDNS=192.0.2.53 2001:db8::53\nDOMAINS=example.com\n")
	cmd := exec.CommandContext(t.Context(), "sh", g.dir+bootspec.Dir+"/resolv.sh")
	cmd.Env = append(os.Environ(), "BUNDLER_ROOT="+g.dir)
	must(t, cmd.Run())
	g.want("/etc/resolv.conf", "nameserver 192.0.2.53\nnameserver 2001:db8::53\nsearch example.com\n")
}

func TestWritableFoldersAreResolvedThroughTheBasesLinks(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a whole node several times")
	}
	t.Parallel()
	d := baketest.New(t, "1.34.3")
	for name, target := range map[string]string{"/opt": "var/opt", "/home": "var/home", "/root": "/var/roothome", "/usr/local": "../var/usrlocal", "/srv": "data"} {
		d.BaseLink(name, target)
	}
	d.Writable = []string{"/srv/claims/x", "/srv/claims", "/data-2", "/etc/site"}
	d.Bake().Want(bootspec.MountsFile, `{"version":1,"writable":["/data-2","/data/claims","/var"]}`)
	if !d.Root.Lstat("/data/claims").IsDir() {
		t.Error("a mount point is missing")
	}
	g := flash(t, d, bootspec.Personal{Node: "s1"}, macS1)
	g.boot()
	g.want("/var/usrlocal/bin/rke2", "rke2 1.34.3")
	g.want("/var/opt/cni/bin/bridge", "bridge 1.34.3")
}

func TestADiskHasNoRepository(t *testing.T) {
	t.Parallel()
	d := baketest.New(t, "1.34.3")
	d.RKE2.Install = rke2.RPM
	d.RPM = &bundle.RPM{Packages: []bundle.Package{{Name: "rke2-server", Path: bundle.RepoDir + "/a.rpm", Roles: []rke2.Role{rke2.Server}}}}
	d.File("", bundle.RepoDir+"/a.rpm", "package")
	d.File("", "/etc/yum.repos.d/bundler.repo", "repo")
	g := flash(t, d.Bake(), bootspec.Personal{Node: "s1"}, macS1)
	if plan := g.boot(); d.Pooled("package") != nil || len(plan.Packages) > 0 {
		t.Errorf("the package is in the pool or the plan: %+v", plan)
	}
	g.wantNone(bundle.RepoDir, "/etc/yum.repos.d")
}
