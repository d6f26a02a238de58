package upstream

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// imageSets returns a few of each set's real image names, by the sets that a release has.
func imageSets(version rke2.Version, arch rke2.Arch, runtimeTag string) map[rke2.ImageSet][]string {
	sets := map[rke2.ImageSet][]string{
		"core": {
			"rke2-runtime:" + strings.ReplaceAll(runtimeTag, "+", "-"),
			"hardened-kubernetes:" + strings.ReplaceAll(version.String(), "+", "-") + "-build20251210",
			"hardened-coredns:v1.13.1-build20251204",
			"hardened-etcd:v3.6.6-k3s1-build20251210",
			"klipper-helm:v0.9.12-build20251215",
			"mirrored-pause:3.6",
		},
		"canal":     {"hardened-calico:v3.31.2-build20251205", "hardened-flannel:v0.27.4-build20251204"},
		"calico":    {"mirrored-calico-operator:v1.40.2", "mirrored-calico-node:v3.31.2"},
		"cilium":    {"mirrored-cilium-cilium:v1.18.4", "mirrored-cilium-operator-generic:v1.18.4"},
		"multus":    {"hardened-multus-cni:v4.2.3-build20251031"},
		"harvester": {"harvester-cloud-provider:v0.2.5"},
	}
	from := func(minor, patch int) bool {
		return version.Minor > minor || version.Minor == minor && version.Patch >= patch
	}
	if from(29, 2) || version.Minor == 28 && from(28, 7) {
		sets["flannel"] = []string{"hardened-flannel:v0.27.4-build20251204"}
	}
	if arch == rke2.AMD64 {
		sets["vsphere"] = []string{"mirrored-cloud-provider-vsphere:v1.34.0"}
	}
	const nginx, traefik = "nginx-ingress-controller:v1.13.5-hardened2", "hardened-traefik:v3.5.1-build20251103"
	switch {
	case from(36, 0):
		sets["core"], sets["ingress-nginx"] = append(sets["core"], traefik), []string{nginx}
	case from(30, 3):
		sets["core"], sets["traefik"] = append(sets["core"], nginx), []string{traefik}
	default:
		sets["core"] = append(sets["core"], nginx)
	}
	return sets
}

func imageList(refs []string) content {
	return literal([]byte("docker.io/rancher/" + strings.Join(refs, "\ndocker.io/rancher/") + "\n"))
}

// imageArchive packs images as `docker save` does, with the payload in the first.
func (r Release) imageArchive(refs []string, arch rke2.Arch, payload int64) content {
	type entry struct {
		Config           string
		RepoTags, Layers []string
	}
	return func(w io.Writer) error {
		var manifest []entry
		var blobs []member
		payload := payload
		for _, ref := range refs {
			config, layer, err := r.image(ref, arch, payload)
			if err != nil {
				return err
			}
			manifest = append(manifest, entry{config.name, []string{"rancher/" + ref}, []string{layer.name}})
			blobs, payload = append(blobs, config, layer), 0
		}
		index, err := json.Marshal(manifest)
		if err != nil {
			return err
		}
		compressor, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(cmp.Or(r.Window, 8<<20)))
		if err != nil {
			return err
		}
		if err := tarOf(r.keep(append([]member{regular("manifest.json", 0o644, index)}, blobs...))...)(compressor); err != nil {
			return err
		}
		return compressor.Close()
	}
}

// image generates its layer an extra time to learn its digest, since manifest.json comes first in the archive and a
// payload may not fit in memory.
func (r Release) image(ref string, arch rke2.Arch, payload int64) (config, layer member, err error) {
	about := fmt.Appendf(nil, "A stand-in for rancher/%s on linux/%s.\n", ref, arch)
	members := []member{regular("STAND-IN", 0o644, about), {"payload", 0o644, payload, noise(about, payload)}}
	for _, name := range slices.Sorted(maps.Keys(r.Charts)) {
		if strings.HasPrefix(ref, "rke2-runtime:") {
			resource := "apiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata: {name: " + name + "}\nspec:\n  chartContent: " + base64.StdEncoding.EncodeToString(r.Charts[name])
			members = append(members, regular("charts/"+name+".yaml", 0o644, []byte(resource)))
		}
	}
	write, settings := tarOf(members...), []byte("{}")
	repository, _, _ := strings.Cut(ref, ":")
	if runnable, found := r.Runnable[repository]; found {
		write = literal(runnable.Layer)
		if settings, err = json.Marshal(runnable.Config); err != nil {
			return config, layer, err
		}
	}
	hash := sha256.New()
	var size counter
	if err := write(io.MultiWriter(hash, &size)); err != nil {
		return config, layer, err
	}
	sum := hash.Sum(nil)
	text := fmt.Appendf(nil, `{"architecture":%q,"os":"linux","config":%s,"rootfs":{"type":"layers","diff_ids":["sha256:%x"]}}`, arch, settings, sum)
	config = regular(fmt.Sprintf("%x.json", sha256.Sum256(text)), 0o644, text)
	if r.GzipLayers {
		var packed bytes.Buffer
		err = gzipped(write)(&packed)
		return config, regular(fmt.Sprintf("%x.tar.gz", sha256.Sum256(packed.Bytes())), 0o644, packed.Bytes()), err
	}
	return config, member{fmt.Sprintf("%x/layer.tar", sum), 0o644, int64(size), write}, nil
}

func noise(seed []byte, size int64) content {
	return func(w io.Writer) error {
		_, err := io.CopyN(w, rand.NewChaCha8(sha256.Sum256(seed)), size)
		return err
	}
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}
