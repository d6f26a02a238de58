package archcheck_test

import (
	"debug/elf"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const (
	tag      = "v1.34.3+rke2r1"
	smallest = "rke2: {version: 1.34.3}\n"
	assets   = "https://github.com/rancher/rke2/releases/download/" + tag + "/"
)

var armProgram = fakeos.ELF(rke2.ARM64, elf.ET_EXEC)

// armAsset publishes the release for both architectures, and returns one of arm64's assets.
func armAsset(p *buildtest.Project, name string) []byte {
	p.Must(p.Upstream.Release(upstream.Release{Tag: tag, Arches: []rke2.Arch{rke2.AMD64, rke2.ARM64}}))
	return ocitest.Must(os.ReadFile(p.Upstream.Path(assets + name)))
}

// mixUpCanal serves arm64's canal images as amd64's, with a checksum to match.
func mixUpCanal(p *buildtest.Project) {
	const name, sums = assets + "rke2-images-canal.linux-amd64.tar.zst", assets + "sha256sum-amd64.txt"
	wrong := armAsset(p, "rke2-images-canal.linux-arm64.tar.zst")
	right, listed := ocitest.Must(os.ReadFile(p.Upstream.Path(name))), ocitest.Must(os.ReadFile(p.Upstream.Path(sums)))
	p.Must(p.Upstream.File(name, wrong))
	p.Must(p.Upstream.File(sums, []byte(strings.ReplaceAll(string(listed), store.BlobOf(right).Digest.Hex(), store.BlobOf(wrong).Digest.Hex()))))
}

// mislabel publishes an image for arm64 in an index that offers it for amd64.
func mislabel(p *buildtest.Project) {
	const ref = "reg.test/app:v1"
	parts := images.Spec{Arches: []string{"arm64"}, Single: true}.Parts(ref)
	entry := parts[len(parts)-1].Descriptor
	entry.Platform = &oci.Platform{OS: "linux", Architecture: "amd64"}
	index := ocitest.Must(json.Marshal(oci.Index{SchemaVersion: 2, MediaType: oci.MediaTypeIndex, Manifests: []oci.Descriptor{entry}}))
	p.Registry.Put(ref, append(parts, oci.Content{Descriptor: oci.Describe(oci.MediaTypeIndex, index), Data: index})...)
}

func TestContentForAnotherArchitectureFailsEveryBuildUnlessWaived(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle for each case")
	}
	t.Parallel()
	for name, c := range map[string]struct {
		profile string
		publish func(*buildtest.Project)
	}{
		"rke2-images-canal.linux-amd64.tar.zst": {"", mixUpCanal},
		"rke2.linux-amd64.tar.gz": {"", func(p *buildtest.Project) {
			p.Must(p.Upstream.Release(upstream.Release{Tag: tag, Program: armProgram}))
		}},
		"cni-plugins-linux-amd64-v1.7.1.tgz": {"cniPlugins: {version: 1.7.1}", func(p *buildtest.Project) {
			p.Must(p.Upstream.CNIPlugins("1.7.1", rke2.AMD64, map[string][]byte{"bridge": fakeos.ELF(rke2.AMD64, elf.ET_EXEC), "vlan": armProgram}))
		}},
		"reg.test/app:v1": {"images: {include: 'reg.test/app:v1'}", mislabel},
		"tool": {"files: [{path: /usr/local/bin/tool, from: tool}]", func(p *buildtest.Project) {
			p.Write("tool", string(armProgram))
		}},
		"more.tar.zst": {"files: [{path: /var/lib/rancher/rke2/agent/images/more.tar.zst, from: more}]", func(p *buildtest.Project) {
			p.Write("more", string(armAsset(p, "rke2-images-multus.linux-arm64.tar.zst")))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			p := buildtest.New(t, smallest)
			c.publish(p)
			refused := func(options buildtest.Options) {
				t.Helper()
				p.SetProfile(smallest + c.profile)
				_, err := p.Build(options)
				expect.Error(t, err, failure.Input, "is built for arm64", "waive: arch/"+name)
			}
			refused(buildtest.Options{})
			p.SetProfile(smallest + c.profile + "\nwaive: 'arch/" + name + "'")
			p.MustBuild()
			if len(p.Warnings) > 0 {
				t.Errorf("the waived build warned: %q", p.Warnings)
			}
			refused(buildtest.Options{Locked: true})
			p.Cache = t.TempDir()
			refused(buildtest.Options{Locked: true})
		})
	}
}

func TestAnArchiveForAnotherArchitectureIsNeverLocked(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, smallest)
	mixUpCanal(p)
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "rancher/hardened-calico")
	if _, err := os.Stat(filepath.Join(p.Dir, buildtest.LockFile)); err == nil {
		t.Error("a lock was written")
	}
}

func TestPackagesThatALockPinsForTheOtherArchitectureAreRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle for each case")
	}
	t.Parallel()
	p := buildtest.New(t, "arch: [amd64, arm64]\nrke2: {version: 1.34.3, install: rpm}\nrpm: {os: el9, rke2Key: "+buildtest.KeyFile+"}")
	locked := p.MustBuild().Lock
	amd64 := locked.Platforms[rke2.AMD64]
	amd64.RPM = locked.Platforms[rke2.ARM64].RPM
	locked.Platforms[rke2.AMD64] = amd64
	p.Must(locked.Write(lock.PathFor(p.Profile().Path)))
	_, err := p.Build(buildtest.Options{Locked: true})
	expect.Error(t, err, failure.Input, "is built for aarch64", "arch/rke2-common")
}

func TestAFileThatIsNotRunMayBeForAnyArchitecture(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, smallest)
	p.Write("tool", string(armProgram))
	p.SetProfile(smallest + "files: [{path: /srv/downloads/tool, from: tool}]")
	if got := p.MustBuild().Extract(t, rke2.AMD64, rke2.Agent).Read("/srv/downloads/tool"); got != string(armProgram) {
		t.Errorf("the node has %q", got)
	}
}
