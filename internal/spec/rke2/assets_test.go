package rke2_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/realdata"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

func TestImageSetsFollowTheIngressSplit(t *testing.T) {
	t.Parallel()
	multusCiliumTraefik := rke2.Config{"cni": rke2.List("multus", "cilium"), "ingress-controller": rke2.Scalar("traefik")}
	nginx := rke2.Config{"cni": rke2.Scalar("canal"), "ingress-controller": rke2.Scalar("ingress-nginx")}
	for _, c := range []struct {
		version string
		config  rke2.Config
		want    string
	}{
		{"1.35.7", multusCiliumTraefik, "[core cilium multus traefik]"},
		{"1.36.0", multusCiliumTraefik, "[core cilium multus]"},
		{"1.35.7", nginx, "[core canal]"},
		{"1.36.0", nginx, "[core canal ingress-nginx]"},
		{"1.36.0", rke2.Config{"cni": rke2.Scalar("multus, calico"), "ingress-controller": rke2.List("traefik", "ingress-nginx")}, "[core calico ingress-nginx multus]"},
		{"1.34.3", rke2.Config{"cni": rke2.Scalar("none"), "ingress-controller": rke2.Scalar("none")}, "[core]"},
		{"1.34.3", rke2.Config{"cni": rke2.Scalar("flannel"), "cloud-provider-name": rke2.Scalar("rancher-vsphere")}, "[core flannel vsphere]"},
	} {
		if got, err := version(c.version).ImageSets(c.config); err != nil || fmt.Sprint(got) != c.want {
			t.Errorf("%s %v: got %v, %v", c.version, c.config, got, err)
		}
	}
	if _, err := version("1.30.2").ImageSets(nginx); err == nil {
		t.Error("a release without the ingress setting took it")
	}
}

func TestIngressIsPinnedOnlyWhereItCanBeChosen(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{"1.30.2": "", "1.30.3": "ingress-nginx", "1.36.0": "traefik"} {
		config := rke2.Config{}
		if version(text).PinIngress(config); config["ingress-controller"].Text() != want {
			t.Errorf("%s: got %v", text, config)
		}
	}
}

func TestImageAssetsFallBackToWhatAReleaseHas(t *testing.T) {
	t.Parallel()
	released := func(name string) bool { return name == "rke2-images.linux-arm64.tar.gz" }
	assets, err := rke2.ImageAssets([]rke2.ImageSet{rke2.Core, "canal"}, rke2.ARM64, released)
	if err != nil || fmt.Sprint(assets) != "[{rke2-images.linux-arm64.tar.gz  [core canal]}]" {
		t.Errorf("got %v, %v", assets, err)
	}
	_, err = rke2.ImageAssets([]rke2.ImageSet{rke2.Core, "canal", "vsphere"}, rke2.ARM64, released)
	if err == nil || !strings.Contains(err.Error(), "no vsphere images for arm64") {
		t.Errorf("got %v", err)
	}
}

const realRelease = "rke2/v1.34.3+rke2r1/"

func realChecksums(t *testing.T) fetch.Checksums {
	t.Helper()
	return ocitest.Must(fetch.ParseChecksums(realdata.Read(t, realRelease+rke2.ChecksumsAsset(rke2.AMD64))))
}

func TestRealChecksumFileVerifiesItsLists(t *testing.T) {
	t.Parallel()
	verified := 0
	for name, digest := range realChecksums(t) {
		if !strings.HasSuffix(name, ".linux-amd64.txt") {
			continue
		}
		if got := store.BlobOf(realdata.Read(t, realRelease+name)).Digest; got != digest {
			t.Errorf("%s is %s, listed as %s", name, got, digest)
		}
		verified++
	}
	if verified != 11 {
		t.Errorf("verified %d lists, want 11", verified)
	}
}

func TestAssetsArePickedFromARealRelease(t *testing.T) {
	t.Parallel()
	sums, v := realChecksums(t), version("1.34.3+rke2r1")
	sets := ocitest.Must(v.ImageSets(rke2.Config{"cni": rke2.List("multus", "cilium"), "ingress-controller": rke2.Scalar("traefik")}))
	var names, images []string
	for _, asset := range ocitest.Must(rke2.ImageAssets(sets, rke2.AMD64, func(name string) bool { return sums[name] != "" })) {
		names = append(names, strings.TrimSuffix(asset.Name, ".linux-amd64.tar.zst"))
		images = append(images, strings.Fields(string(realdata.Read(t, realRelease+asset.List)))...)
	}
	if want := []string{"rke2-images-core", "rke2-images-cilium", "rke2-images-multus", "rke2-images-traefik"}; !slices.Equal(names, want) {
		t.Errorf("got %q", names)
	}
	if !slices.Contains(images, v.RuntimeImage()) || sums[rke2.TarballAsset(rke2.AMD64)] == "" {
		t.Errorf("the release lacks %s or the tarball", v.RuntimeImage())
	}
}
