package build_test

import (
	"debug/elf"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const diskProfile = "rke2: {version: 1.34.3}\nfiles: [{path: /etc/motd, from: motd}]\n"

// diskProject builds a qcow2 into one directory again and again. Its base draws a warning.
type diskProject struct {
	*buildtest.Project
	req build.Request
}

func newDiskProject(t *testing.T) *diskProject {
	p := &diskProject{Project: buildtest.New(t, "rke2: {version: 1.34.3}")}
	p.writeBase("/dev/sda2")
	p.Write("motd", "hello")
	p.Write("bundler-node", string(fakeos.ELF(rke2.AMD64, elf.ET_EXEC)))
	p.SetProfile(diskProfile + "os: {base: ./base.tar, login: none}")
	p.req = build.Request{Dir: t.TempDir(), Formats: []build.Format{"qcow2"}, NodePrograms: []string{filepath.Join(p.Dir, "bundler-node")}}
	return p
}

func (p *diskProject) writeBase(swap string) {
	fstab := fakeos.File("etc/fstab", 0o644, swap+" none swap sw 0 0\n")
	p.Write("base.tar", string(fakeos.Pack(append(fakeos.Members(rke2.AMD64), fstab)...)))
}

func (p *diskProject) disk() string { return filepath.Join(p.req.Dir, "edge-amd64.qcow2") }

// rebuild reports whether the build wrote the disk.
func (p *diskProject) rebuild() (result build.Result, written bool) {
	before, missing := os.Stat(p.disk())
	result, err := p.Run(p.req)
	p.Must(err)
	return result, missing != nil || !os.SameFile(before, ocitest.Must(os.Stat(p.disk())))
}

func TestAnUnchangedRebuildKeepsTheDisksAndSaysTheSame(t *testing.T) {
	t.Parallel()
	p := newDiskProject(t)
	p.req.Formats = []build.Format{"qcow2", "iso"}
	first, _ := p.rebuild()
	warnings := p.Warnings
	if len(warnings) == 0 {
		t.Fatal("the base drew no warning")
	}
	for _, locked := range []bool{false, true} {
		p.req.Locked = locked
		again, written := p.rebuild()
		if written || !slices.Equal(again.Disks, first.Disks) || !reflect.DeepEqual(again.Layouts, first.Layouts) {
			t.Errorf("written %t, and\n%+v\nbecame\n%+v", written, first, again)
		}
		if !slices.Equal(p.Warnings, warnings) {
			t.Errorf("%q became %q", warnings, p.Warnings)
		}
	}
}

func TestAChangedInputBuildsTheDisksAgain(t *testing.T) {
	t.Parallel()
	p := newDiskProject(t)
	site := func(more string) {
		p.Write("sites/a.yaml", "apiVersion: bundler/site/v1\nname: a\ncluster: {nodes: [{name: s1, bootstrap: true, address: 192.0.2.10/24}]}\n"+more)
	}
	const system = "os: {base: ./base.tar, login: none, size: 3GiB, updateKeys: [next.pub]}\n"
	newKey := func() { p.Write("next.pub", string(ocitest.NewSigner(t).PublicKey().PEM())) }
	newKey()
	site("")
	p.rebuild()
	for _, step := range []struct {
		name   string
		change func()
	}{
		{"os", func() { p.SetProfile(diskProfile + system) }},
		{"a file that os names", newKey},
		{"a file of the bundle", func() { p.Write("motd", "HELLO") }},
		{"the base", func() { p.writeBase("/dev/sda3") }},
		{"bundler-node", func() { p.Write("bundler-node", string(fakeos.ELF(rke2.AMD64, elf.ET_DYN))) }},
		{"the key", func() { p.Signer = ocitest.NewSigner(t) }},
		{"the formats", func() { p.req.Formats = append(p.req.Formats, "iso") }},
		{"the sites", func() { p.SetProfile(diskProfile + system + "sites: [sites]") }},
	} {
		step.change()
		if _, written := p.rebuild(); !written {
			t.Errorf("a change of %s left the disk as it was", step.name)
		}
	}
	if _, written := p.rebuild(); written {
		t.Error("a disk with sites is never kept")
	}
	site("rke2: {config: {etcd-snapshot-dir: /usr/snapshots}}")
	_, err := p.Run(p.req)
	expect.Error(t, err, failure.Input, "read-only root")
}

func TestAChangedOutputIsBuiltAgain(t *testing.T) {
	t.Parallel()
	p := newDiskProject(t)
	first, _ := p.rebuild()
	// flip leaves the file's size and modification time as they were.
	flip := func(path string) error {
		info, data := ocitest.Must(os.Stat(path)), ocitest.Must(os.ReadFile(path))
		data[len(data)-1] ^= 1
		p.Must(os.Chmod(path, 0o600))
		p.Must(os.WriteFile(path, data, 0o600))
		return os.Chtimes(path, time.Time{}, info.ModTime())
	}
	blob := filepath.Join(p.req.Dir, "update/blobs/sha256", first.Layouts[1].Root.Digest.Hex())
	chunk := slices.MaxFunc(ocitest.Must(filepath.Glob(filepath.Dir(blob)+"/*")), func(a, b string) int {
		return int(ocitest.Must(os.Stat(a)).Size() - ocitest.Must(os.Stat(b)).Size())
	})
	p.req.Force = true
	for name, change := range map[string]func() error{
		"a bit of the disk":   func() error { return flip(p.disk()) },
		"a truncated disk":    func() error { return os.Truncate(p.disk(), 1<<16) },
		"a deleted disk":      func() error { return os.Remove(p.disk()) },
		"a deleted signature": func() error { return os.Remove(p.disk() + diskfile.Suffix) },
		"a bit of the update": func() error { return flip(chunk) },
		"a deleted chunk":     func() error { return os.Remove(chunk) },
		"a deleted update":    func() error { return os.RemoveAll(filepath.Join(p.req.Dir, "update")) },
	} {
		p.Must(change())
		if _, written := p.rebuild(); !written {
			t.Errorf("the build kept %s", name)
		}
	}
}
