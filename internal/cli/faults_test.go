package cli

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

func TestABuildSurvivesFaultsThatPass(t *testing.T) {
	t.Parallel()
	const quarter = payloadSize / 4
	for name, c := range map[string]struct {
		fault faults.Fault
		says  string
	}{
		"a cut at three quarters":   {faults.Fault{Kind: faults.Cut, After: 3 * quarter, Times: 1}, "reconnecting"},
		"a cut every 16 KiB":        {faults.Fault{Kind: faults.Cut, After: 16 << 10}, "reconnecting"},
		"three 500s":                {faults.Fault{Kind: faults.Status, Code: 500, Times: 3}, "trying again in 2s"},
		"429 with Retry-After":      {faults.Fault{Kind: faults.Status, Code: 429, RetryAfter: "1", Times: 1}, "trying again in 1s"},
		"truncated once, no length": {faults.Fault{Kind: faults.TruncateUnsized, After: quarter, Times: 1}, "reconnecting"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFaultSite(t)
			for _, d := range s.downloads() {
				d.meets(c.fault)
			}
			if said := s.build(); strings.Count(said, c.says) < len(s.downloads()) {
				t.Errorf("the build does not say %q of each download:\n%s", c.says, said)
			}
			for kind, d := range s.downloads() {
				if sent := d.server.Bytes(d.path); sent != d.size {
					t.Errorf("%d bytes were sent for a %s of %d", sent, kind, d.size)
				}
			}
			s.wantAsIfUndisturbed("edge.yaml", "out")
		})
	}
}

func TestAFaultThatLastsChangesAndSignsNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault faults.Fault
		code  int
		says  string
		tries int
	}{
		"404":                  {faults.Fault{Kind: faults.Status, Code: http.StatusNotFound}, 4, "404", 1},
		"truncated":            {faults.Fault{Kind: faults.Truncate, After: 1000}, 3, "try another mirror", 2},
		"truncated, no length": {faults.Fault{Kind: faults.TruncateUnsized, After: 1000}, 3, "try another mirror", 2},
		"an HTML page":         {faults.Fault{Kind: faults.Replace, Body: []byte("<!DOCTYPE html><title>Sign in</title>")}, 3, "HTML page", 1},
		"a flipped bit":        {faults.Fault{Kind: faults.FlipBit, After: 1000}, 3, "checksum mismatch", 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFaultSite(t)
			for kind, d := range s.downloads() {
				// A download that an earlier round finished would meet no fault.
				s.cache = t.TempDir()
				d.server.Reset()
				d.meets(c.fault)
				s.failsHarmlessly(c.code, c.says, buildEdge...)
				if tries := d.server.Requests(d.path); tries > c.tries {
					t.Errorf("the %s was asked for %d times, want at most %d", kind, tries, c.tries)
				}
				d.server.Reset()
			}
			s.build()
			s.wantAsIfUndisturbed("edge.yaml", "out")
		})
	}
}

func TestAKilledBuildLosesNothingAndTheNextResumes(t *testing.T) {
	const held = payloadSize / 2
	s := newFaultSite(t)
	layer := s.downloads()["layer"]
	layer.meets(faults.Fault{Kind: faults.Stall, After: held, Times: 1})
	bundle, lock := s.files("out/oci"), ocitest.Must(os.ReadFile(s.path("edge.lock")))
	build := s.command(buildEdge...)
	s.check(build.Start())
	ended := make(chan error, 1)
	go func() { ended <- build.Wait() }()
	for {
		if info, err := os.Stat(filepath.Join(s.cache, "partial", appLayer.Digest.Hex())); err == nil && info.Size() == held {
			break
		}
		select {
		case err := <-ended:
			t.Fatalf("the build ended before it could be killed: %v", err)
		case <-time.After(5 * time.Millisecond):
		}
	}
	s.check(build.Process.Kill())
	<-ended

	s.wantFiles("out/oci", bundle)
	if !bytes.Equal(ocitest.Must(os.ReadFile(s.path("edge.lock"))), lock) {
		t.Error("the lock has changed")
	}
	s.build()
	if sent := layer.server.Bytes(layer.path); sent != layer.size {
		t.Errorf("%d bytes were sent for a layer of %d", sent, layer.size)
	}
	s.wantAsIfUndisturbed("edge.yaml", "out")
}

func TestBuildsAtOnceShareACache(t *testing.T) {
	s := newFaultSite(t)
	// Each download then takes long enough for the builds to meet at it.
	for _, d := range s.downloads() {
		d.meets(faults.Fault{Kind: faults.Status, Code: 503, Times: 1})
	}
	builds := map[string]*exec.Cmd{}
	for name, own := range map[string]string{"one": "one", "two": "two", "twin": "two"} {
		s.write(name+".yaml", strings.Replace(nextProfile, "include: [", fmt.Sprintf("include: [reg.test/%s:v1, reg.test/%[1]s:v2, ", own), 1))
		builds[name] = s.command("build", name+".yaml", "--key", "a.key", "-o", name)
		builds[name].Stderr = new(strings.Builder)
		s.check(builds[name].Start())
	}
	for name, build := range builds {
		if err := build.Wait(); err != nil {
			t.Fatalf("%s: %v\n%s", name, err, build.Stderr)
		}
	}
	for kind, d := range s.downloads() {
		if sent := d.server.Bytes(d.path); sent != d.size {
			t.Errorf("%d bytes were sent for a %s of %d", sent, kind, d.size)
		}
	}
	for name := range builds {
		s.wantAsIfUndisturbed(name+".yaml", name)
	}
}

func TestAnImageThatLeavesTheProfileLeavesTheLockAndTheBundle(t *testing.T) {
	s := newFaultSite(t)
	traces := func() (found []string) {
		for name, digest := range s.files(".") {
			if digest == appLayer.Digest || digest != "" && bytes.Contains(ocitest.Must(os.ReadFile(s.path(name))), []byte("reg.test/app")) {
				found = append(found, name)
			}
		}
		return found
	}
	s.build()
	if found := traces(); !slices.Contains(found, "edge.lock") || !slices.Contains(found, oci.BlobPath("out/oci", appLayer.Digest)) {
		t.Fatalf("the image is only in %v", found)
	}
	s.write("edge.yaml", strings.Replace(nextProfile, "reg.test/app:v1", "reg.test/other:v1", 1))
	s.build()
	if found := traces(); found != nil {
		t.Errorf("the image is still in %v", found)
	}
	s.wantAsIfUndisturbed("edge.yaml", "out")
}

func TestAFlippedBitInAnExportLeavesTheSiteAsItWas(t *testing.T) {
	s := newFaultSite(t)
	s.exits(0, "import", "out", "site", "--key", "a.pub")
	s.build()
	s.exits(0, "export", "out", "-o", "edge.tar")
	sound := ocitest.Must(os.ReadFile(s.path("edge.tar")))
	for _, part := range [][]byte{appLayer.Data, ocitest.Must(os.ReadFile(s.path("out/oci/index.json"))), ocitest.Must(os.ReadFile(s.path("edge.lock")))} {
		start := bytes.Index(sound, part)
		if start < 0 {
			t.Fatalf("the export lacks %.40q", part)
		}
		s.write("edge.tar", string(sound))
		s.flip(s.path("edge.tar"), int64(start+len(part)/2), true)
		s.failsHarmlessly(3, "edge.tar", "verify", "edge.tar", "--key", "a.pub")
		s.failsHarmlessly(3, "edge.tar", "import", "edge.tar", "site", "--key", "a.pub")
	}
}

func TestAStoredBlobThatWasWrittenToIsFetchedAgain(t *testing.T) {
	s := newFaultSite(t)
	s.build()
	s.flip(s.cached(appLayer.Digest), 1000, false)
	s.build()
	if sent := s.registry.Bytes(string(appLayer.Digest)); sent != 2*appLayer.Size {
		t.Errorf("%d bytes were sent for a layer of %d", sent, appLayer.Size)
	}
	s.wantAsIfUndisturbed("edge.yaml", "out")
}

// A build links such a blob unread, and signs the digest that it should have.
func TestABlobThatRotsInTheCacheDoesNotLeaveTheMachine(t *testing.T) {
	s := newFaultSite(t)
	s.build()
	s.exits(0, "export", "out", "-o", "edge.tar")
	s.flip(s.cached(appLayer.Digest), 1000, true)
	s.exits(0, buildEdge...)
	s.failsHarmlessly(3, "checksum mismatch", "verify", "out", "--key", "a.pub")
	s.failsHarmlessly(3, "checksum mismatch", "export", "out", "-o", "edge.tar")
	s.failsHarmlessly(3, string(appLayer.Digest), "cache", "verify")
	s.build()
	s.wantAsIfUndisturbed("edge.yaml", "out")
}

func TestNothingIsTakenOutOfAnArchiveThatRotsInTheCache(t *testing.T) {
	s := newFaultSite(t)
	s.build()
	s.flip(s.cached(store.BlobOf(toolsTar).Digest), 1000, true)
	s.write("edge.yaml", smallProfile+"files: [{path: /opt/tool, member: tool, "+toolsEntry+"}]\n")
	s.failsHarmlessly(3, "run the command again", "lock", "edge.yaml")
	s.exits(0, "lock", "edge.yaml")

	// With the lock made, the build is the first to open the archive.
	s.flip(s.cached(store.BlobOf(toolsTar).Digest), 1000, true)
	s.failsHarmlessly(3, "run the command again", buildEdge...)
	s.build()
	s.wantAsIfUndisturbed("edge.yaml", "out")
}

func TestRKE2sArchivesThatRotInTheCacheAreNotBlamedOnUpstream(t *testing.T) {
	s := newFaultSite(t)
	s.exits(0, "lock", "edge.yaml")
	pinned := ocitest.Must(lock.Read(s.path("edge.lock"))).Platforms[rke2.AMD64]
	for _, input := range []lock.Input{pinned.Core(), *pinned.Tarball} {
		s.check(os.RemoveAll(s.path("edge.lock")))
		s.flip(s.cached(input.Digest), 0, true)
		s.failsHarmlessly(3, "run the command again", buildEdge...)
	}
	s.build()
	s.wantAsIfUndisturbed("edge.yaml", "out")
}

func TestNoDiskIsMadeFromWhatRotsInTheCache(t *testing.T) {
	s := newFaultSite(t)
	layer := oci.NewContent("application/vnd.oci.image.layer.v1.tar", fakeos.Tar(rke2.AMD64))
	config := oci.NewContent("application/vnd.oci.image.config.v1+json",
		fmt.Appendf(nil, `{"os":"linux","architecture":"amd64","rootfs":{"type":"layers","diff_ids":[%q]}}`, layer.Digest))
	manifest := oci.Manifest{SchemaVersion: 2, MediaType: oci.MediaTypeManifest, Config: config.Descriptor, Layers: []oci.Descriptor{layer.Descriptor}}
	s.registry.Put("reg.test/os:v1", layer, config, oci.NewContent(manifest.MediaType, ocitest.Must(json.Marshal(manifest))))
	s.write("edge.yaml", smallProfile+"os: {base: reg.test/os:v1, login: none}\n")
	s.write("node", string(fakeos.ELF(rke2.AMD64, elf.ET_EXEC)))
	disk := slices.Concat(buildEdge, []string{"--format", "qcow2", "--node-binary", "node"})
	s.exits(0, disk...)
	s.flip(s.cached(layer.Digest), int64(bytes.Index(layer.Data, []byte("Stand-in OS"))), true)
	// An unchanged rebuild would keep the good disk, and not read the base.
	s.write("node", string(fakeos.ELF(rke2.AMD64, elf.ET_EXEC))+"another build")
	s.failsHarmlessly(3, "run the command again", disk...)
	s.exits(0, disk...)

	s.write("edge.yaml", nextProfile+"os: {base: reg.test/os:v1, login: none}\n")
	s.build()
	for _, digest := range []store.Digest{appLayer.Digest, store.BlobOf(toolsTar).Digest} {
		s.flip(s.cached(digest), 1000, true)
		s.failsHarmlessly(3, "bundler cache verify", disk...)
		s.exits(3, "cache", "verify")
		s.build()
	}
}
