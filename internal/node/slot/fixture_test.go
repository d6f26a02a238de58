package slot

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/dev/faultfs"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/etcddb"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/dev/updatetest"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/node/firstboot"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/initrd"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

const (
	espSize, slotSize = 34 << 20, 2 << 20
	addonFile         = layout.ManifestsDir + "/app.yaml"
	pendingRestore    = "/var/lib/bundler/restore-pending.json"
)

var devices = map[bootspec.Partition]string{bootspec.ESP: "/dev/esp", bootspec.RootA: "/dev/a", bootspec.RootB: "/dev/b"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// version is one build of a disk.
type version struct {
	updatetest.Part
	// unhealthy keeps its Node from getting Ready.
	unhealthy bool
	// hangs keeps its kernel from reaching /init, and offline keeps it from reaching the API server.
	hangs, offline bool
	// addon, unless it is "", names the one object of the root's add-on. The cluster refuses one whose name starts with "bad".
	addon  string
	update *update.Update
}

func (v *version) archive() string {
	return fmt.Sprintf("%s/core.%s.tar", layout.ImagesDir, v.Config.Bundle.Hex()[:12])
}

// publisher builds versions, and knows them by their roots.
type publisher struct {
	t        testing.TB
	signer   *sign.Signer
	versions []*version
}

func newPublisher(t testing.TB) *publisher { return &publisher{t: t, signer: ocitest.NewSigner(t)} }

func (p *publisher) build(rke2Version string, changes ...func(*version)) *version {
	seed := byte(len(p.versions) + 1)
	v := &version{Part: updatetest.Part{Root: updatetest.Bytes(seed, 16*bootspec.BlockSize)}}
	v.Config = update.Config{Name: "edge", Arch: rke2.AMD64, Bundle: store.BlobOf([]byte{seed}).Digest}
	v.Config.Settings = bundle.Config{Name: "edge", Arch: rke2.AMD64, RKE2: bundle.RKE2{
		Version: ocitest.Must(rke2.ParseVersion(rke2Version + "+rke2r1")), Install: rke2.Tarball, Role: rke2.Server,
	}}
	for _, edit := range changes {
		edit(v)
	}
	v.Config.Root = updatetest.RootOf(p.t, v.Root)
	if v.Image == nil {
		v.Image = ocitest.Must(uki.Build(uki.Parts{Stub: fakeos.PE(rke2.AMD64), Kernel: []byte("kernel"), Initrd: []byte("initrd"), Version: "6.1", Root: v.Config.Root}))
	}
	v.update = updatetest.Write(p.t, p.t.TempDir(), p.signer, v.Part)
	p.versions = append(p.versions, v)
	return v
}

func unhealthy(v *version) { v.unhealthy = true }

// guest is a node in a folder, with partitions in files. Its boot loader, /init, RKE2 and cluster are made up here.
type guest struct {
	Options
	*publisher
	t       *testing.T
	dir     string
	running *version
	// servers and etcdVersion go into etcd's database when it is next written.
	servers     int
	etcdVersion string
	warnings    string
	boots       int
	// outage, unless it is nil, reports whether the API server is out of every root's reach.
	outage func() bool
	// restored lists the snapshots that etcd went back to.
	restored []string
}

func (p *publisher) flash(t *testing.T, v *version) *guest { return p.flashWith(t, v, nil) }

func (p *publisher) flashWith(t *testing.T, v *version, supplies diskfile.Supplies) *guest {
	g := &guest{publisher: p, t: t, dir: t.TempDir(), servers: 1, etcdVersion: "3.5.0"}
	g.Options = Options{Host: ocitest.Must(host.Open(g.dir))}
	g.Host.Run, g.Host.Syscalls = g.run, faultfs.Unsynced()
	g.Warnf = func(format string, args ...any) { g.warnings += fmt.Sprintf(format+"\n", args...) }
	for name, device := range devices {
		g.write(device, "")
		must(t, os.Truncate(g.dir+device, map[bool]int64{true: espSize, false: slotSize}[name == bootspec.ESP]))
	}
	files := uki.ESP(rke2.AMD64, []byte("loader"), v.Image, 1)
	files[bootspec.PersonalFile] = []byte(`{"version": 1}`)
	if supplies != nil {
		files[bootspec.SuppliesFile] = supplies
	}
	must(t, fat.Write(g.open(bootspec.ESP), fat.Volume{Size: espSize, SectorSize: 512, Label: "ESP", Files: files}))
	slot := g.open(bootspec.RootA)
	ocitest.Must(slot.Write(v.Root))
	ocitest.Must(verity.Build(t.Context(), slot, bytes.NewReader(v.Root), v.Config.Root.Blocks))

	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "system:node:edge"}}
	certificate := &pem.Block{Type: "CERTIFICATE", Bytes: ocitest.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))}
	g.write(layout.DataDir+"/agent/client-kubelet.crt", string(pem.EncodeToMemory(certificate)))
	g.write(bootspec.KeysDir+"/publisher.pub", string(p.signer.PublicKey().PEM()))
	g.write("/etc/hostname", "edge")
	g.write(bootspec.MountsFile, "{}")
	if v.Config.Settings.RKE2.Role == rke2.Server {
		g.setEtcd("state")
	} else {
		g.write(rke2.TokenFile, "secret")
	}
	g.boot()
	return g
}

func (g *guest) open(name bootspec.Partition) *os.File {
	file := ocitest.Must(os.OpenFile(g.dir+devices[name], os.O_RDWR, 0))
	g.t.Cleanup(func() { must(g.t, file.Close()) })
	return file
}

func (g *guest) write(name, content string) {
	must(g.t, os.MkdirAll(filepath.Dir(g.dir+name), 0o755))
	must(g.t, os.WriteFile(g.dir+name, []byte(content), 0o644))
}

func (g *guest) read(name string) string {
	data, _ := os.ReadFile(g.dir + name)
	return string(data)
}

func (g *guest) setEtcd(text string) {
	must(g.t, etcddb.Write(g.dir+etcddb.File, etcddb.State{Members: g.servers, Version: g.etcdVersion, Text: text}))
}

func (g *guest) etcd() string { return ocitest.Must(etcddb.Read(g.dir + etcddb.File)).Text }

// unpack puts what a root says of itself beneath top, and returns the config that first boot applies.
func (g *guest) unpack(v *version, top string) bundle.Config {
	config, content := v.Config.Settings, bootspec.ContentDir+"/"+v.Config.Bundle.Hex()
	config.Entries = []bundle.Entry{{Entry: layout.Entry{Path: v.archive(), Type: layout.Symlink, Link: "../../../../../.." + content}}}
	if v.addon != "" {
		text := "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + v.addon + "}}"
		entry := layout.NewFile(addonFile, 0o600, store.BlobOf([]byte(text)))
		config.Entries = append(config.Entries, bundle.Entry{Entry: entry})
		g.write(top+bootspec.ContentDir+"/"+entry.Digest.Hex(), text)
	}
	g.write(top+content, "images")
	g.write(top+bootspec.SettingsFile, fmt.Sprintf(`{"version": 1, "digest": %q, "bundle": %s, "osVersion": %d, "healthSeconds": 60}`,
		v.Config.Bundle, ocitest.Must(json.Marshal(config)), v.Config.OSVersion))
	return config
}

func (g *guest) run(_ context.Context, c host.Command) ([]byte, error) {
	ready := fmt.Sprintf(`{"metadata": {"labels": {"node-role.kubernetes.io/etcd": "true"}}, "status": {"nodeInfo": {"bootID": "boot-%d", "kubeletVersion": %q},
		"conditions": [{"type": "Ready", "status": %q, "message": "no CNI"}]}}`, g.boots, g.running.Config.Settings.RKE2.Version, map[bool]string{false: "True"}[g.running.unhealthy])
	switch program := filepath.Base(c.Program); {
	case program == "kubectl" && (g.running.offline || g.outage != nil && g.outage()):
		return []byte("Unable to connect to the server: no route to host"), errors.New("exit status 1")
	case program == "kubectl" && slices.Contains(c.Args, "nodes"):
		others := slices.Repeat([]string{`{"metadata": {"name": "other", "labels": {"node-role.kubernetes.io/etcd": "true"}}}`}, g.servers-1)
		return fmt.Appendf(nil, `{"items": [%s]}`, strings.Join(others, ",")), nil
	case program == "kubectl" && slices.Contains(c.Args, "--raw"):
		if strings.HasPrefix(g.running.addon, "bad") {
			return []byte(`{"items": []}`), nil
		}
		return fmt.Appendf(nil, `{"items": [{"metadata": {"name": "app"}, "spec": {"checksum": %q}}]}`, store.BlobOf([]byte(g.read(addonFile))).Digest.Hex()), nil
	case program == "kubectl":
		return []byte(ready), nil
	case program == "rke2" && g.running.unhealthy:
		return nil, errors.New("etcd is down")
	case program == "rke2":
		return nil, etcddb.Save(g.dir+etcddb.File, g.dir+layout.DataDir+"/server/db/snapshots/"+c.Args[3]+"-"+rand.Text())
	case program == "mount" && g.read(mountPoint+bootspec.SettingsFile) != "":
		return nil, errors.New("already mounted")
	case program == "mount":
		slot := g.open(map[string]bootspec.Partition{"/dev/a": bootspec.RootA, "/dev/b": bootspec.RootB}[c.Args[4]])
		g.unpack(g.versions[slices.IndexFunc(g.versions, func(v *version) bool { return verity.CheckTop(slot, v.Config.Root) == nil })], mountPoint)
	case program == "umount":
		return nil, os.RemoveAll(c.Args[0])
	}
	return nil, nil
}

func (g *guest) esp() *fat.Editor {
	return ocitest.Must(fat.Edit(unsynced{g.open(bootspec.ESP)}, espSize))
}

type unsynced struct{ *os.File }

func (unsynced) Sync() error { return nil }

func (g *guest) entries() string {
	return strings.Join(slices.Sorted(slices.Values(ocitest.Must(ocitest.Must(fat.Survey(g.open(bootspec.ESP), espSize)).List(uki.EntryDir)))), " ")
}

// count does as systemd-boot does. It returns the kernel image that it starts, or nil if that cannot run.
func (g *guest) count() *version {
	g.t.Helper()
	g.boots++
	g.write("/proc/sys/kernel/random/boot_id", fmt.Sprint("boot-", g.boots))
	names := strings.Fields(g.entries())
	slices.Reverse(names)
	esp := ocitest.Must(fat.Survey(g.open(bootspec.ESP), espSize))
	names = slices.DeleteFunc(names, func(name string) bool {
		return !bytes.HasPrefix(ocitest.Must(esp.ReadFile(uki.EntryDir+"/"+name)), []byte("MZ"))
	})
	name := names[max(0, slices.IndexFunc(names, func(name string) bool { return !strings.Contains(name, "+0") }))]
	image := ocitest.Must(esp.ReadFile(uki.EntryDir + "/" + name))
	variable := ""
	if match := counter.FindStringSubmatch(name); match != nil {
		left, _ := strconv.Atoi(match[2])
		done, _ := strconv.Atoi(match[3])
		if counted := fmt.Sprintf("%s+%d-%d.efi", match[1], max(left-1, 0), done+1); !slices.Contains(names, counted) {
			must(g.t, g.esp().Rename(uki.EntryDir+"/"+name, uki.EntryDir+"/"+counted))
			variable = strings.Join(strings.Split(`\EFI\Linux\`+counted, ""), "\x00") + "\x00\x00\x00"
		}
	}
	g.write("/sys/firmware/efi/efivars/LoaderBootCountPath-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f", "\x06\x00\x00\x00"+variable)
	if i := slices.IndexFunc(g.versions, func(v *version) bool { return bytes.Equal(v.Image, image) }); i >= 0 && !g.versions[i].hangs {
		return g.versions[i]
	}
	return nil
}

var counter = regexp.MustCompile(`^(.*)\+(\d+)(?:-(\d+))?\.efi$`)

// load does as systemd-boot and /init do, and reports whether they get as far as systemd.
func (g *guest) load() bool {
	g.t.Helper()
	v := g.count()
	for _, name := range []bootspec.Partition{bootspec.RootA, bootspec.RootB} {
		if v == nil || verity.CheckTop(g.open(name), v.Config.Root) != nil {
			continue
		}
		booted, err := bootspec.Booted{Version: 1, Disk: "/dev/disk", Devices: devices, Slot: name, Root: v.Config.Root}, error(nil)
		if booted, err = initrd.ChooseSlot(g.dir, booted, g.Warnf); err != nil {
			g.Warnf("%v", err)
			return false
		}
		g.running = v
		g.write(bootspec.BootedFile, string(ocitest.Must(json.Marshal(booted))))
		return bytes.HasPrefix(v.Root, ocitest.Must(io.ReadAll(io.LimitReader(g.open(booted.Slot), bootspec.BlockSize))))
	}
	return false
}

// start is all of a boot but its trial.
func (g *guest) start() error {
	g.t.Helper()
	for failed := 0; !g.load(); failed++ {
		if failed == patientTries {
			g.t.Fatalf("the node does not boot, with the entries %s", g.entries())
		}
	}
	config := g.unpack(g.running, "")
	arrive := func(ctx context.Context) error { return Arrive(ctx, g.Options) }
	if config.Sites != nil || config.Secrets != nil {
		o := g.bootOptions()
		o.AtBoot, o.Arrive = true, arrive
		_, err := firstboot.FirstBoot(g.t.Context(), o)
		return err
	}
	if err := arrive(g.t.Context()); err != nil {
		return err
	}
	carried := generation.Carried{Digest: g.running.Config.Bundle, Config: config, Identity: ocitest.Must(firstboot.IdentityIn(&config, g.Host))}
	// The tests of firstboot cut this part at every step.
	steady := *g.Host
	steady.Syscalls = faultfs.Unsynced()
	ocitest.Must(generation.Adopt(g.t.Context(), carried, generation.Options{Host: &steady, Warnf: g.Warnf}))
	var owed struct{ Snapshot string }
	if json.Unmarshal([]byte(g.read(pendingRestore)), &owed) == nil {
		g.restored = append(g.restored, owed.Snapshot)
		must(g.t, etcddb.Restore(g.dir+owed.Snapshot, g.dir+etcddb.File))
		must(g.t, os.Remove(g.dir+pendingRestore))
	}
	return nil
}

func (g *guest) tryBoot() error {
	g.t.Helper()
	if err := g.start(); err != nil {
		return err
	}
	return g.trial()
}

func (g *guest) boot() {
	g.t.Helper()
	must(g.t, g.tryBoot())
}

func (g *guest) tryUpgrade(u *update.Update, changes ...func(*Options)) (Plan, error) {
	o := g.Options
	for _, edit := range changes {
		edit(&o)
	}
	return Upgrade(g.t.Context(), u, o)
}

func (g *guest) upgrade(v *version, changes ...func(*Options)) Plan {
	g.t.Helper()
	plan, err := g.tryUpgrade(v.update, changes...)
	must(g.t, err)
	return plan
}

func stageOnly(o *Options)   { o.StageOnly = true }
func allowOlder(o *Options)  { o.AllowOlder = true }
func restoreEtcd(o *Options) { o.WayBack = generation.RestoreEtcd }

func (g *guest) status() *Status {
	g.t.Helper()
	status, err := ReadStatus(g.t.Context(), g.Host)
	must(g.t, err)
	return status
}

// unsettled matches an entry that is on trial, or whose last boot has not finished.
var unsettled = regexp.MustCompile(`\+(0-|\d+\.|\d+-\d*[1-9]\.)`)

// wantSettled checks that the node is at rest on v, with that version's images alone.
func (g *guest) wantSettled(v *version) *Status {
	g.t.Helper()
	status := g.status()
	if g.running != v || !status.Running.is(v.Config.Root) || status.State != Good || status.Pending != nil || unsettled.MatchString(g.entries()) {
		g.t.Fatalf("the node should rest on version %d, and has the entries %s and the status %+v", slices.Index(g.versions, v)+1, g.entries(), status)
	}
	if archives := ocitest.Must(filepath.Glob(g.dir + layout.ImagesDir + "/*")); status.Staged == nil && !slices.Equal(archives, []string{g.dir + v.archive()}) {
		g.t.Errorf("the archives are %q", archives)
	}
	return status
}

// state is all that an upgrade may change.
func (g *guest) state() string {
	return fmt.Sprint(g.entries(), store.BlobOf([]byte(g.read("/dev/a")+g.read("/dev/b")+g.read(imageFile))), string(ocitest.Must(json.Marshal(g.status()))))
}

func (g *guest) damage(name bootspec.Partition, offset int64) {
	ocitest.Must(g.open(name).WriteAt([]byte("damage"), offset))
}

// enforceSecureBoot turns it on, with nothing enrolled.
func (g *guest) enforceSecureBoot() {
	g.write("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c", "\x06\x00\x00\x00\x01")
}

// trial runs Try on a fake clock, so that waiting for an unhealthy node takes no time.
func (g *guest) trial() (err error) {
	synctest.Test(g.t, func(t *testing.T) { err = Try(t.Context(), g.Options) })
	return err
}

// before has hook run ahead of each change to a file or partition, and fail it. nil removes the hook.
func (g *guest) before(hook func(step string) error) {
	g.Host.Syscalls = faultfs.Unsynced()
	if hook != nil {
		g.Host.Syscalls = faultfs.Before(g.dir, hook)
	}
}
