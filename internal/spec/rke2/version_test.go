package rke2_test

import (
	"cmp"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func version(text string) rke2.Version { return ocitest.Must(rke2.ParseVersion(text)) }

func TestEverySpellingNamesTheSameRelease(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"v1.34.3+rke2r1", "1.34.3+rke2r1", "V1.34.3+RKE2R1", "v1.34.3%2Brke2r1", "v1.34.3-rke2r1", "1.34.3~rke2r1"} {
		if got := version(text); got != (rke2.Version{Major: 1, Minor: 34, Patch: 3, Release: 1}) {
			t.Errorf("%s: got %#v", text, got)
		}
	}
	for _, text := range []string{"", "1.34", "stable", "v1.34.3+k3s1", "v1.34.3+rke2r0", "v1.34.3+rke2r1\n", "1.34.3.1"} {
		if _, err := rke2.ParseVersion(text); err == nil {
			t.Errorf("%q passed for a version", text)
		}
	}
}

func TestEachPlaceGetsItsOwnSpelling(t *testing.T) {
	t.Parallel()
	v := version("1.36.4~rc1~rke2r2")
	for _, c := range [][2]string{
		{v.String(), "v1.36.4-rc1+rke2r2"},
		{v.RPM(), "1.36.4~rc1~rke2r2"},
		{v.Kubernetes(), "v1.36.4+rke2r2"},
		{v.RuntimeImage(), "docker.io/rancher/rke2-runtime:v1.36.4-rc1-rke2r2"},
		{v.AssetURL("a"), "https://github.com/rancher/rke2/releases/download/v1.36.4-rc1%2Brke2r2/a"},
		{v.RepoURL("stable", rke2.EL10, rke2.ARM64), "https://rpm.rancher.io/rke2/stable/1.36/centos/10/aarch64"},
		{rke2.CommonRepoURL("latest", rke2.SLEMicro), "https://rpm.rancher.io/rke2/latest/common/slemicro/noarch"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

func TestOrderCountsStagesAndTheReleaseNumber(t *testing.T) {
	t.Parallel()
	ordered := []string{"1.9.9+rke2r1", "1.34.3-alpha1+rke2r1", "1.34.3-rc2+rke2r1", "1.34.3-rc10+rke2r1", "1.34.3+rke2r1", "1.34.3-rc1+rke2r2", "1.34.3+rke2r2", "1.34.3+rke2r10", "1.34.10+rke2r1"}
	for i, a := range ordered {
		for j, b := range ordered {
			if got := version(a).Compare(version(b)); got != cmp.Compare(i, j) {
				t.Errorf("%s against %s: got %d", a, b, got)
			}
		}
	}
}

func TestImageCacheFollowsEachSeriesBackport(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]bool{"1.29.15": false, "1.30.12": false, "1.30.13": true, "1.32.4": false, "1.33.0": false, "1.33.1": true, "1.34.1": true} {
		if got := version(text).HasImageCache(); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}

func TestRetryAndTheImageWatcherFollowEachSeriesBackport(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]bool{
		"1.32.13+rke2r2": false, "1.33.13+rke2r1": false, "1.34.9": false, "1.35.6": false, "1.36.2": false,
		"1.33.13+rke2r2": true, "1.34.10": true, "1.35.7": true, "1.36.3": true, "1.37.0": true,
	} {
		if got := version(text).RetriesCharts(); got != want {
			t.Errorf("%s retries charts: got %t", text, got)
		}
	}
	for text, want := range map[string]bool{"1.29.15": false, "1.30.8": false, "1.30.9": true, "1.31.4": false, "1.31.5": true, "1.32.0": true, "1.33.0": true} {
		if got := version(text).WatchesImages(); got != want {
			t.Errorf("%s watches images: got %t", text, got)
		}
	}
}

func TestChannelsAndArchitecturesTakeTheirCommonSpellings(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]rke2.Channel{"Stable": "stable", "1.30": "v1.30", "v1.34": "v1.34", "1.34.3": "", "../x": ""} {
		if got, ok := rke2.ParseChannel(text); ok != (want != "") || ok && got != want {
			t.Errorf("%s: got %s, %t", text, got, ok)
		}
	}
	for text, want := range map[string]rke2.Arch{"x86_64": rke2.AMD64, "linux/arm64": rke2.ARM64, "AARCH64": rke2.ARM64, "s390x": ""} {
		if got, err := rke2.ParseArch(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}
