package rke2_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/spec/rke2"
)

func parsedRelease(t *testing.T, text string) rke2.Version {
	t.Helper()
	version, err := rke2.ParseVersion(text)
	if err != nil {
		t.Fatal(err)
	}
	return version
}

func TestEachReleaseHasItsOwnHelm(t *testing.T) {
	t.Parallel()
	for release, want := range map[string]string{
		"1.30.11": "v3.16.4", "1.33.0": "v3.16.4", "1.34.1": "v3.18.4", "1.34.3": "v3.19.4", "1.35.0": "v3.19.4",
		"1.35.3": "v3.19.5", "1.36.1": "v3.20.2", "1.36.2": "v4.1.4",
	} {
		if got := parsedRelease(t, release).Helm().String(); got != want {
			t.Errorf("%s has Helm %s, want %s", release, got, want)
		}
	}
}

func TestInjectedValuesFollowTheSettingsThatTheReleaseKnows(t *testing.T) {
	t.Parallel()
	server := rke2.Config{
		"cluster-cidr": rke2.Scalar("10.42.0.0/16,fd00:1::/56"), "service-cidr": rke2.Scalar("10.43.0.0/16,fd00:2::/112"),
		"prime": rke2.Scalar("true"), "ingress-controller": rke2.List("traefik", "ingress-nginx"),
	}
	want := map[string]string{
		"global.clusterCIDR": "10.42.0.0/16,fd00:1::/56", "global.clusterCIDRv4": "10.42.0.0/16", "global.clusterCIDRv6": "fd00:1::/56",
		"global.serviceCIDR": "10.43.0.0/16,fd00:2::/112", "global.clusterDNS": "10.43.0.10,fd00:2::a", "global.clusterDomain": "cluster.local",
		"global.rke2DataDir": "/var/lib/rancher/rke2", "global.systemDefaultIngressClass": "traefik",
		"global.systemDefaultRegistry": "", "global.cattle.systemDefaultRegistry": "",
	}
	if got := parsedRelease(t, "1.34.5").InjectedValues(server); !maps.Equal(got, want) {
		t.Errorf("before prime: %v", got)
	}
	want["global.prime.enabled"] = "true"
	want["global.systemDefaultRegistry"], want["global.cattle.systemDefaultRegistry"] = "registry.rancher.com", "registry.rancher.com"
	if got := parsedRelease(t, "1.34.6").InjectedValues(server); !maps.Equal(got, want) {
		t.Errorf("with prime: %v", got)
	}
}

func TestPackagedAPIsComeAndGoWithReleases(t *testing.T) {
	t.Parallel()
	server := rke2.Config{"cni": rke2.Scalar("canal"), "ingress-controller": rke2.Scalar("traefik")}
	for _, c := range []struct{ api, without, with string }{
		{"gateway.networking.k8s.io/v1/HTTPRoute", "1.31.14", "1.32.2"},
		{"gateway.networking.k8s.io/v1/TLSRoute", "1.36.1", "1.36.2"},
		{"policy.networking.k8s.io/v1alpha1/AdminNetworkPolicy", "1.34.8", "1.34.7"},
	} {
		has := func(release string) bool {
			return slices.ContainsFunc(parsedRelease(t, release).PackagedAPIs(server), func(api rke2.PackagedAPI) bool { return slices.Contains(api.Names, c.api) })
		}
		if has(c.without) || !has(c.with) {
			t.Errorf("%s must be in %s and not in %s", c.api, c.with, c.without)
		}
	}
}
