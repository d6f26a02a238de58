package upstream

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"
)

const pluginNames = "bandwidth bridge dhcp dummy firewall host-device host-local ipvlan loopback macvlan portmap ptp sbr static tap tuning vlan vrf"

// CNIPlugins publishes the reference plugins of a version such as 1.7.1, and
// their checksum. With nil programs, each plugin is a script that names itself.
func (s Site) CNIPlugins(version string, arch rke2.Arch, programs map[string][]byte) error {
	if programs == nil {
		programs = map[string][]byte{}
		for name := range strings.FieldsSeq(pluginNames) {
			programs[name] = script(fmt.Sprintf("CNI %s plugin v%s (a stand-in for linux/%s)", name, version, arch))
		}
	}
	members := []member{
		directory("./"),
		regular("./LICENSE", 0o644, []byte("A stand-in for the plugins' licence.\n")),
		regular("./README.md", 0o644, []byte("A stand-in for the CNI reference plugins.\n")),
	}
	for _, name := range slices.Sorted(maps.Keys(programs)) {
		members = append(members, regular("./"+name, 0o755, programs[name]))
	}
	name := fmt.Sprintf("cni-plugins-linux-%s-v%s.tgz", arch, version)
	address := "https://github.com/containernetworking/plugins/releases/download/v" + version + "/" + name
	sum, err := s.publish(address, gzipped(tarOf(members...)))
	if err != nil {
		return err
	}
	return s.File(address+".sha256", []byte(sum+"  "+name+"\n"))
}

// LatestCNIPlugins makes a version such as 1.7.1 the one to which GitHub's releases/latest redirects.
func (s Site) LatestCNIPlugins(version string) error {
	const releases = "https://github.com/containernetworking/plugins/releases/"
	return s.File(releases+"latest", []byte(releases+"tag/v"+version+"\n"))
}
