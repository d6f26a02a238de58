package rke2

import (
	"fmt"
	"slices"
	"strings"
)

// AssetURL returns the address of one of the release's files.
func (v Version) AssetURL(name string) string {
	return "https://github.com/rancher/rke2/releases/download/" + strings.ReplaceAll(v.String(), "+", "%2B") + "/" + name
}

// ChecksumsAsset names the file that lists the digests of an architecture's assets.
func ChecksumsAsset(arch Arch) string { return fmt.Sprintf("sha256sum-%s.txt", arch) }

// TarballAsset names the archive of the binary, its units and its scripts.
func TarballAsset(arch Arch) string { return fmt.Sprintf("rke2.linux-%s.tar.gz", arch) }

// ImageSet is a group of images that upstream publishes as one archive.
type ImageSet string

// Core is the set that every node needs. It holds the runtime image.
const Core ImageSet = "core"

// ImageAsset is an archive of images in a release.
type ImageAsset struct {
	Name string
	List string // the text file that names its images; "" if the release has none
	Sets []ImageSet
}

// ImageSets returns the sets that a cluster with this server configuration needs, Core first.
func (v Version) ImageSets(server Config) ([]ImageSet, error) {
	sets := []ImageSet{Core}
	for _, cni := range server["cni"].Fields() {
		if CNI(cni) != NoCNI {
			sets = append(sets, ImageSet(cni))
		}
	}
	for _, ingress := range server[ingressKey].Fields() {
		if !v.choosesIngress() {
			return nil, fmt.Errorf("RKE2 %s has no %s setting; it came with v1.30.3", v, ingressKey)
		}
		if ingress != "none" && ingress != v.DefaultIngress() {
			sets = append(sets, ImageSet(ingress))
		}
	}
	switch provider := server["cloud-provider-name"].Text(); provider {
	case "rancher-vsphere", "harvester":
		sets = append(sets, ImageSet(strings.TrimPrefix(provider, "rancher-")))
	}
	slices.Sort(sets[1:])
	return slices.Compact(sets), nil
}

// ImageAssets picks the archives for sets. If the release has no core archive, it uses the combined one with Canal.
func ImageAssets(sets []ImageSet, arch Arch, released func(name string) bool) ([]ImageAsset, error) {
	find := func(stem string, sets ...ImageSet) (ImageAsset, bool) {
		stem += ".linux-" + string(arch)
		asset := ImageAsset{Sets: sets}
		if released(stem + ".txt") {
			asset.List = stem + ".txt"
		}
		for _, suffix := range []string{".tar.zst", ".tar.gz"} {
			asset.Name = stem + suffix
			if released(asset.Name) {
				return asset, true
			}
		}
		return asset, false
	}

	var assets []ImageAsset
	combined := []ImageSet{Core, ImageSet(Canal)}
	if _, split := find("rke2-images-core"); !split && slices.Contains(sets, Core) && slices.Contains(sets, combined[1]) {
		if asset, ok := find("rke2-images", combined...); ok {
			assets = append(assets, asset)
			sets = slices.DeleteFunc(slices.Clone(sets), func(set ImageSet) bool { return slices.Contains(combined, set) })
		}
	}
	for _, set := range sets {
		asset, ok := find("rke2-images-"+string(set), set)
		if !ok {
			return nil, fmt.Errorf("it has no %s images for %s (no rke2-images-%s.linux-%s.tar.zst in %s)", set, arch, set, arch, ChecksumsAsset(arch))
		}
		assets = append(assets, asset)
	}
	return assets, nil
}

// LatestCNIPluginsURL redirects to the page of the newest release of the reference plugins. It needs no API token.
const LatestCNIPluginsURL = "https://github.com/containernetworking/plugins/releases/latest"

// CNIPluginsURL returns the address of the reference plugins. Its checksum is at the same address with ".sha256" added.
func CNIPluginsURL(version string, arch Arch) string {
	return fmt.Sprintf("https://github.com/containernetworking/plugins/releases/download/v%[1]s/cni-plugins-linux-%[2]s-v%[1]s.tgz", version, arch)
}
