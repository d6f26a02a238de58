package osimage_test

import (
	"debug/elf"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// builtDisk is what the whole build says of a disk.
type builtDisk struct {
	dir           string
	contents      diskfile.Contents
	update        update.Config
	takesSupplies bool
}

func diskProject(t *testing.T, more string) *buildtest.Project {
	p := buildtest.New(t, "rke2: {version: 1.34.3}")
	p.Write("base.tar", string(fakeos.Tar(rke2.AMD64)))
	p.SetProfile("rke2: {version: 1.34.3}\nos: {base: ./base.tar, login: none}\n" + more)
	return p
}

func writeSite(p *buildtest.Project, name, more string) {
	p.Write("sites/"+name+".yaml", "apiVersion: bundler/site/v1\nname: "+name+"\ncluster: {nodes: [{name: s1, bootstrap: true, address: 192.0.2.10/24}, {name: w1, role: agent}]}\n"+more)
}

func buildDisk(t *testing.T, p *buildtest.Project) (d builtDisk, err error) {
	program := filepath.Join(t.TempDir(), "bundler-node")
	p.Must(os.WriteFile(program, fakeos.ELF(rke2.AMD64, elf.ET_EXEC), 0o755))
	d.dir = t.TempDir()
	result, err := p.Run(build.Request{Dir: d.dir, Formats: []build.Format{build.Format(diskfile.Raw)}, NodePrograms: []string{program}})
	if err != nil {
		return d, err
	}
	file := ocitest.Must(os.Open(result.Disks[0].Path))
	defer file.Close()
	esp := ocitest.Must(gpt.Read(file, result.Disks[0].DriveSize)).Partitions[bootspec.ESP].Reader(file)
	_, err = diskfile.ReadSupplies(esp)
	d.contents, d.takesSupplies = ocitest.Must(diskfile.ReadContents(esp)), err == nil
	last := result.Layouts[len(result.Layouts)-1]
	opened := ocitest.Must(update.Open(t.Context(), ocitest.Must(oci.OpenLayout(last.Dir)), last.Root))
	d.update = ocitest.Must(opened.Platform(t.Context(), rke2.AMD64)).Config
	return d, nil
}

func TestADiskAndItsUpdateDoNotDependOnTheSites(t *testing.T) {
	if testing.Short() {
		t.Skip("builds two disks")
	}
	t.Parallel()
	p := diskProject(t, "sites: [sites]")
	writeSite(p, "berlin", "")
	first := ocitest.Must(buildDisk(t, p))
	writeSite(p, "oslo", "rke2: {config: {tls-san: [oslo.example.com]}, registries: {mirrors: {docker.io: {endpoint: ['https://oslo.example.com']}}}}")
	second := ocitest.Must(buildDisk(t, p))
	if first.update.Root != second.update.Root || string(ocitest.Must(first.contents.Encode())) != string(ocitest.Must(second.contents.Encode())) {
		t.Error("another site changed the disk")
	}
	oslo := ocitest.Must(site.Read(second.dir + "/sites/oslo.site"))
	there, err := first.contents.AtSite(oslo)
	if err != nil || len(there.Nodes) != 2 || there.Nodes[0].Joins || !there.Nodes[1].Joins || oslo.Suits(first.update.Settings) != nil {
		t.Errorf("at the later site, the first disk is %+v, %v", there, err)
	}
	if first.update.Version != 2 || first.contents.Version != 2 || !first.takesSupplies || first.contents.Keys[0] != p.Signer.PublicKey().ID() {
		t.Errorf("the disk is %+v", first)
	}
}

func TestAFormatHasALaterVersionOnlyIfAnOlderProgramWouldMisjudgeIt(t *testing.T) {
	if testing.Short() {
		t.Skip("builds five disks")
	}
	t.Parallel()
	for more, want := range map[string]struct{ update, disk int }{
		"cluster: {nodes: [{name: s1, bootstrap: true}]}":                                                              {1, 1},
		"cluster: {nodes: [{name: s1, bootstrap: true, config: {debug: true}}]}":                                       {2, 1},
		"secrets: [{name: licence, path: /etc/licence}]":                                                               {2, 2},
		"files: [{path: /etc/role, template: true, content: '{{.Node.Role}}'}]":                                        {1, 1},
		"files: [{path: " + rke2.ConfigFile + ".d/a.yaml, template: true, content: 'node-label: [a={{.Node.Role}}]'}]": {2, 1},
	} {
		d, err := buildDisk(t, diskProject(t, more))
		if err != nil || d.update.Version != want.update || d.contents.Version != want.disk || d.takesSupplies != (want.disk == 2) {
			t.Errorf("%s: the update has version %d, and the disk %d: %v", more, d.update.Version, d.contents.Version, err)
		}
	}
}

func TestADiskMustWorkAtEverySiteAndOnEveryNode(t *testing.T) {
	if testing.Short() {
		t.Skip("builds three disks")
	}
	t.Parallel()
	const readOnly = "rke2: {config: {etcd-snapshot-dir: /backup}}\n"
	p := diskProject(t, "sites: [sites]\nsecrets: [{name: ca, path: /etc/supplied-ca.pem}]")
	writeSite(p, "berlin", readOnly)
	writeSite(p, "bern", readOnly)
	writeSite(p, "oslo", "rke2: {"+registry+"}")
	writeSite(p, "paris", "rke2: {"+strings.Replace(registry, "site-ca", "supplied-ca", 1)+"}")
	p.Write("sites/rome.yaml", "apiVersion: bundler/site/v1\nname: rome\ncluster: {nodes: [{name: r1, bootstrap: true, config: {etcd-snapshot-dir: /tmp/etcd}}]}")
	_, err := buildDisk(t, p)
	expect.Error(t, err, failure.Input, "site berlin, bern: ", "disk/output/etcd-snapshot-dir", "site oslo: ", "disk/registry-ca/site.test", "site rome: ", "node r1's config.etcd-snapshot-dir")
	if err != nil && strings.Contains(err.Error(), "paris") {
		t.Errorf("a CA that is a secret was refused: %v", err)
	}

	p = diskProject(t, "sites: [sites]")
	writeSite(p, "berlin", readOnly+"waive: [disk/output/etcd-snapshot-dir]")
	if _, err := buildDisk(t, p); err != nil {
		t.Error(err)
	}
}
