package generation

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/faultfs"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

const (
	binary   = rke2.Prefix + "/bin/rke2"
	manifest = layout.ManifestsDir + "/app.yaml"
	cilium   = "/opt/cni/bin/cilium-cni"
	bridge   = "/opt/cni/bin/bridge"
	etcdData = layout.DataDir + "/server/db/etcd/member"
)

// draft is a bundle with one entry of each kind, small enough to apply hundreds of times.
type draft struct {
	bundle.Config
	blobs    *store.Store
	contents map[store.Digest]archive.Contents
}

func (d *draft) put(content string) store.Blob {
	return ocitest.Must(d.blobs.Put(strings.NewReader(content)))
}

func (d *draft) add(entries ...layout.Entry) {
	for _, entry := range entries {
		d.Entries = append(d.Entries, bundle.Entry{Entry: entry})
	}
}

func (d *draft) file(name, content string) { d.add(layout.NewFile(name, 0o644, d.put(content))) }

func withFile(name, content string) func(*draft) { return func(d *draft) { d.file(name, content) } }

func withSetting(key, value string) func(*draft) {
	return func(d *draft) { d.RKE2.Config[rke2.Server][key] = rke2.Scalar(value) }
}

func withPlugins(version string) func(*draft) {
	return func(d *draft) {
		cni := layout.CNI{Root: "/opt/cni", Mode: 0o755}
		d.CNI = &bundle.CNI{Root: cni.Root, Version: version}
		d.add(cni.Version(version, []layout.Entry{layout.NewFile("bridge", 0o755, d.put("bridge "+version))})...)
		d.add(cni.Activate(version)...)
	}
}

func pack(t testing.TB, version string, edits ...func(*draft)) *buildtest.Built {
	t.Helper()
	d := &draft{blobs: ocitest.Must(store.Open(t.TempDir())), contents: map[store.Digest]archive.Contents{}}
	defer d.blobs.Close()
	d.Name, d.Arch = "edge", rke2.AMD64
	d.RKE2 = bundle.RKE2{
		Version: ocitest.Must(rke2.ParseVersion(version + "+rke2r1")), Install: rke2.Tarball, Role: rke2.Server,
		Config: map[rke2.Role]rke2.Config{rke2.Server: {cniKey: rke2.Scalar("canal"), ingressKey: rke2.Scalar("ingress-nginx")}},
	}
	d.add(layout.ImageFolders()...)
	d.add(layout.ImageCache(), layout.ImageArchive("core.tar.zst", d.put("images "+version)), layout.NewFile(binary, 0o755, d.put("rke2 "+version)))
	layer := d.put("layer " + version)
	d.Entries = append(d.Entries, bundle.NewTar(layout.ImagesDir+"/addons."+layer.Digest.Short()+".tar", 0o644, []bundle.TarMember{{Name: "layer", Size: layer.Size, Digest: layer.Digest}}))
	for _, edit := range edits {
		edit(d)
	}
	return ocitest.Must(buildtest.Pack(t, d.blobs, []bundle.Part{{Config: d.Config, Contents: d.contents, Lock: []byte("lock"), SBOM: []byte("{}")}}, ocitest.NewSigner(t)))
}

// machine is a node in a folder, whose programs only record that they were run.
type machine struct {
	buildtest.Node
	Options
	t                  testing.TB
	warnings, commands []string
	snapshotErr        error
}

func newMachine(t testing.TB) *machine { return machineAt(t, t.TempDir()) }

func machineAt(t testing.TB, dir string) *machine {
	m := &machine{Node: buildtest.Node(dir), t: t}
	m.Options = Options{Host: ocitest.Must(host.Open(dir)), Arch: rke2.AMD64, Now: time.Unix(1e9, 0)}
	m.Host.Syscalls = faultfs.Unsynced()
	m.Warnf = func(format string, args ...any) { m.warnings = append(m.warnings, fmt.Sprintf(format, args...)) }
	m.Host.Run = func(_ context.Context, command host.Command) ([]byte, error) {
		m.commands = append(m.commands, command.String())
		i := slices.Index(command.Args, "--name")
		if i < 0 || m.snapshotErr != nil {
			return nil, m.snapshotErr
		}
		name := layout.DataDir + "/server/db/snapshots/" + command.Args[i+1] + "-1"
		m.write(name, "etcd under "+m.Read(binary))
		later := time.Now().Add(time.Duration(len(m.commands)) * time.Second)
		return nil, os.Chtimes(m.at(name), later, later)
	}
	return m
}

func (m *machine) at(name string) string { return string(m.Node) + name }

// before has hook run ahead of each change to the machine's files, and fail it. nil removes the hook.
func (m *machine) before(hook func(step string) error) {
	m.Host.Syscalls = faultfs.Unsynced()
	if hook != nil {
		m.Host.Syscalls = faultfs.Before(m.at(""), hook)
	}
}

// stopAfterCommit applies a bundle, and fails the write that would record the switch as finished.
func (m *machine) stopAfterCommit(b *buildtest.Built, cause error) error {
	m.before(func(step string) error {
		if step == "rename "+stateFile && strings.Contains(m.Read(stateFile), `"committed": true`) {
			return cause
		}
		return nil
	})
	defer m.before(nil)
	_, err := m.try(b)
	return err
}

func (m *machine) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) write(name, content string) {
	m.t.Helper()
	m.must(os.MkdirAll(filepath.Dir(m.at(name)), 0o755))
	m.must(os.WriteFile(m.at(name), []byte(content), 0o644))
}

func (m *machine) try(b *buildtest.Built, edits ...func(*Options)) (Plan, error) {
	o := m.Options
	o.Keys = []*sign.PublicKey{b.Key}
	for _, edit := range edits {
		edit(&o)
	}
	m.warnings = nil
	return Apply(m.t.Context(), b.Bundle, o)
}

func (m *machine) apply(b *buildtest.Built, edits ...func(*Options)) Plan {
	m.t.Helper()
	plan, err := m.try(b, edits...)
	m.must(err)
	return plan
}

func (m *machine) do(command func(context.Context, Options) (Plan, error)) Plan {
	m.t.Helper()
	plan, err := command(m.t.Context(), m.Options)
	m.must(err)
	return plan
}

func stageOnly(o *Options)  { o.StageOnly = true }
func allowOlder(o *Options) { o.AllowOlder = true }

func (m *machine) status() Status { return ocitest.Must(ReadStatus(m.t.Context(), m.Host)) }

// refuses also checks that the refusal has changed nothing.
func (m *machine) refuses(b *buildtest.Built, kind error, texts ...string) {
	m.t.Helper()
	before := m.tree(false)
	_, err := m.try(b)
	expect.Error(m.t, err, kind, texts...)
	m.wantTree(before, false)
}

func (m *machine) wantFile(name, want string) {
	m.t.Helper()
	if got := m.Read(name); got != want {
		m.t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (m *machine) wantGone(name string) {
	m.t.Helper()
	if _, err := os.Lstat(m.at(name)); err == nil {
		m.t.Errorf("%s is there:\n%s", name, m.List(name))
	}
}

func (m *machine) wantWarning(text string) {
	m.t.Helper()
	if !strings.Contains(strings.Join(m.warnings, "\n"), text) {
		m.t.Errorf("no warning has %q: %q", text, m.warnings)
	}
}

// tree has a line for each path, with its mode, its content and optionally its time.
func (m *machine) tree(times bool) (lines []string) {
	m.must(filepath.Walk(m.at("/"), func(name string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		link, _ := os.Readlink(name)
		line := fmt.Sprint(strings.TrimPrefix(name, m.at("")), " ", info.Mode(), " ", link)
		if info.Mode().IsRegular() {
			line += store.BlobOf(ocitest.Must(os.ReadFile(name))).Digest.Short()
		}
		if times {
			line += " " + info.ModTime().String()
		}
		lines = append(lines, line)
		return nil
	}))
	return lines
}

func (m *machine) wantTree(want []string, times bool) bool {
	m.t.Helper()
	got := m.tree(times)
	only := func(a, b []string) []string {
		return slices.DeleteFunc(slices.Clone(a), func(line string) bool { return slices.Contains(b, line) })
	}
	if !slices.Equal(got, want) {
		m.t.Errorf("the tree has %q\nand lacks %q", only(got, want), only(want, got))
		return false
	}
	return true
}

// clone copies the machine, much faster than setting up another.
func (m *machine) clone(t testing.TB) *machine {
	other := newMachine(t)
	other.Token = m.Token
	other.must(filepath.Walk(m.at("/"), func(name string, info fs.FileInfo, err error) error {
		target := other.at(strings.TrimPrefix(name, m.at("")))
		switch {
		case err != nil:
		case info.IsDir():
			err = os.MkdirAll(target, 0o700)
		case info.Mode().IsRegular():
			err = os.WriteFile(target, ocitest.Must(os.ReadFile(name)), 0o600)
		default:
			return os.Symlink(ocitest.Must(os.Readlink(name)), target)
		}
		if err != nil {
			return err
		}
		return os.Chmod(target, info.Mode())
	}))
	return other
}
