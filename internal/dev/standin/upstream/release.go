package upstream

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// Release describes the assets of one RKE2 release.
type Release struct {
	Tag     string          // such as v1.34.3+rke2r1
	Arches  []rke2.Arch     // default: amd64
	Sets    []rke2.ImageSet // default: all that this release has for each architecture
	Payload int64           // bytes of incompressible data in each image archive
	Program []byte          // rke2 itself; default: a script that prints its version
	// Payloads takes the place of Payload for the sets that it names.
	Payloads map[rke2.ImageSet]int64
	// KillAll is rke2-killall.sh; default: a script that stops nothing.
	KillAll []byte
	// Runnable replaces images that hold nothing to run, by repository, such as "klipper-helm".
	Runnable map[string]Runnable
	// GzipLayers compresses each layer within the image archives, as `crane pull` does.
	GzipLayers bool

	// Charts are the archives of RKE2's own charts in the runtime image, by name.
	Charts map[string][]byte

	// The remaining fields make a faulty release, with checksums to match.
	RuntimeOf string   // the tag of another release, whose runtime image core holds
	Window    int      // of zstd, in bytes; default: 8 MiB
	Without   []string // members that the tarball and the image archives lack
}

// Runnable is an image with real content.
type Runnable struct {
	Tag    string // default: that of the image that it replaces
	Layer  []byte // a tar archive
	Config v1.Config
}

// Release publishes the tarball, the .tar.zst image archives, their lists and the checksums.
func (s Site) Release(release Release) error {
	version, err := rke2.ParseVersion(release.Tag)
	if err != nil {
		return err
	}
	release.Tag = version.String()
	for _, arch := range orAMD64(release.Arches) {
		if err := s.publishAssets(release.Tag, arch, release.assets(version, arch)); err != nil {
			return err
		}
	}
	return nil
}

func orAMD64(arches []rke2.Arch) []rke2.Arch {
	if len(arches) == 0 {
		return []rke2.Arch{rke2.AMD64}
	}
	return arches
}

// assets maps names to content. Nil marks what the checksums list but bundler has no use for.
func (r Release) assets(version rke2.Version, arch rke2.Arch) map[string]content {
	platform := ".linux-" + string(arch)
	binary := r.Program
	if binary == nil {
		binary = program(r.Tag, arch)
	}
	killAll := r.KillAll
	if killAll == nil {
		killAll = script("a stand-in: it stops nothing")
	}
	assets := map[string]content{
		"rke2" + platform + ".tar.gz":                  gzipped(tarOf(r.keep(tarball(binary, killAll))...)),
		"rke2" + platform:                              literal(binary),
		"rke2-images" + platform + ".tar.gz":           nil,
		"rke2-images" + platform + ".tar.zst":          nil,
		"rke2-images" + platform + ".txt":              nil,
		"e2e-passed-" + string(arch) + "-parallel.log": nil,
		"e2e-passed-" + string(arch) + "-serial.log":   nil,
	}
	if arch == rke2.AMD64 {
		for _, name := range []string{"rke2-images.windows-amd64.txt", "rke2-windows-ltsc2022-amd64-images.tar.zst", "rke2-windows-amd64.exe", "rke2.windows-amd64.tar.gz"} {
			assets[name] = nil
		}
	}
	var all []string
	for set, refs := range imageSets(version, arch, cmp.Or(r.RuntimeOf, r.Tag)) {
		if len(r.Sets) > 0 && !slices.Contains(r.Sets, set) {
			continue
		}
		for i, ref := range refs {
			repository, tag, _ := strings.Cut(ref, ":")
			refs[i] = repository + ":" + cmp.Or(r.Runnable[repository].Tag, tag)
		}
		stem := "rke2-images-" + string(set) + platform
		assets[stem+".tar.zst"] = r.imageArchive(refs, arch, cmp.Or(r.Payloads[set], r.Payload))
		assets[stem+".tar.gz"] = nil
		assets[stem+".txt"] = imageList(refs)
		all = append(all, refs...)
	}
	slices.Sort(all)
	assets["rke2-images-all"+platform+".txt"] = imageList(slices.Compact(all))
	return assets
}

func (r Release) keep(members []member) []member {
	return slices.DeleteFunc(members, func(m member) bool { return slices.Contains(r.Without, m.name) })
}

func (s Site) publishAssets(tag string, arch rke2.Arch, assets map[string]content) error {
	base := "https://github.com/rancher/rke2/releases/download/" + tag + "/"
	var sums strings.Builder
	for _, name := range slices.Sorted(maps.Keys(assets)) {
		sum := fmt.Sprintf("%x", sha256.Sum256([]byte(base+name)))
		if write := assets[name]; write != nil {
			var err error
			if sum, err = s.publish(base+name, write); err != nil {
				return err
			}
		}
		fmt.Fprintf(&sums, "%s  %s\n", sum, name)
	}
	return s.File(base+"sha256sum-"+string(arch)+".txt", []byte(sums.String()))
}
