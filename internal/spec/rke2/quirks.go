package rke2

const ingressKey = "ingress-controller"

func (v Version) choosesIngress() bool { return v.since([2]int{30, 3}) }

// DefaultIngress names the controller whose images are in Core.
func (v Version) DefaultIngress() string {
	if v.since([2]int{36, 0}) {
		return "traefik"
	}
	return "ingress-nginx"
}

// PinIngress sets the release's default ingress controller if the configuration names none. Otherwise a cluster
// upgraded to v1.36 would keep ingress-nginx, whose images are not in that release's Core.
func (v Version) PinIngress(server Config) {
	if _, set := server[ingressKey]; !set && v.choosesIngress() {
		server[ingressKey] = Scalar(v.DefaultIngress())
	}
}

// HasImageCache reports whether the release reads agent/images/.cache.json.
func (v Version) HasImageCache() bool {
	return v.since([2]int{30, 13}, [2]int{31, 9}, [2]int{32, 5}, [2]int{33, 1})
}

// KeepsCachedImagesPinned reports whether images stay protected from the kubelet's garbage collector when the image
// cache lets RKE2 skip importing their archive.
func (v Version) KeepsCachedImagesPinned() bool {
	return v.since([2]int{34, 10}, [2]int{35, 7}, [2]int{36, 3})
}

// WatchesImages reports whether a running RKE2 imports an archive as soon as it appears in agent/images.
func (v Version) WatchesImages() bool {
	return v.since([2]int{30, 9}, [2]int{31, 5}, [2]int{32, 0})
}

// RetriesCharts reports whether the release's Helm controller supports the failure policy retry. The same releases
// support forceConflicts, and set both on their own charts.
func (v Version) RetriesCharts() bool {
	if v.Minor == 33 {
		// This series gained it in a second release of its last patch.
		return v.Compare(Version{Major: 1, Minor: 33, Patch: 13, Release: 2}) >= 0
	}
	return v.since([2]int{34, 10}, [2]int{35, 7}, [2]int{36, 3})
}

// HasHelm4 reports whether the release installs charts with Helm 4. Earlier ones use Helm 3.
func (v Version) HasHelm4() bool {
	return v.since([2]int{33, 13}, [2]int{34, 9}, [2]int{35, 6}, [2]int{36, 2})
}
