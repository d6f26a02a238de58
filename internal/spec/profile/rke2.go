package profile

import (
	"maps"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

var rke2Shape = object("rke2", "The RKE2 release and its settings.",
	text("version", "A version such as 1.34.3 or v1.34.3+rke2r1, or a channel, which the lock pins.", "stable", "latest"),
	text("release", "The rke2rN suffix. Default: the one in version, or rke2r1.", "rke2r1"),
	text("install", "How RKE2 is installed on a node. Default: tarball.", "tarball", "rpm"),
	text("role", "The role of a node that cluster.nodes does not list. Default: server.", "server", "agent"),
	boolean("imageCache", "Import each image archive once, not at every start. Default: true if the RKE2 release still protects cached images from garbage collection."),
	free("config", "Settings for RKE2's config.yaml. Secrets are refused."),
	registriesShape,
)

func (p *Profile) readRKE2(v value) RKE2 {
	r := RKE2{
		Install:    yamldoc.OneOf(v.Get("install"), rke2.Tarball, rke2.Tarball, rke2.RPM),
		Role:       role(v.Get("role"), rke2.Server),
		ImageCache: v.Get("imageCache").OptionalBool(),
		Config:     p.readConfig(v.Get("config")),
		Registries: readRegistries(v.Get("registries")),
	}
	p.checkRegistryConfigs(v.Get("registries").Get("configs"), r)
	if v.IsMap() || !v.IsSet() {
		r.Version, r.Channel = readRelease(v.Get("version"), v.Get("release"))
	}
	return r
}

func role(v value, otherwise rke2.Role) rke2.Role {
	return yamldoc.OneOf(v, otherwise, rke2.Server, rke2.Agent)
}

var releasePattern = regexp.MustCompile(`(?i)^[+~]?(?:rke2r|r)?([1-9]\d{0,3})$`)

func readRelease(v, release value) (rke2.Version, rke2.Channel) {
	number := 0
	if match := releasePattern.FindStringSubmatch(release.Text()); match != nil {
		number, _ = strconv.Atoi(match[1])
	} else if release.IsSet() {
		release.Errorf("%.40q is not a release such as rke2r1", release.Text())
	}
	if !required(v, "add a version such as `version: 1.34.3`, or a channel such as stable") {
		return rke2.Version{}, ""
	}
	if channel, ok := rke2.ParseChannel(v.Text()); ok {
		if release.IsSet() {
			release.Warnf("has no effect, since the channel %s chooses the release", channel)
		}
		return rke2.Version{}, channel
	}
	version, err := rke2.ParseVersion(v.Text())
	switch {
	case err != nil:
		v.Errorf("%v, or a channel: stable, latest, or a series such as 1.34", err)
	case version.Release == 0:
		version.Release = max(number, 1)
	case number != 0 && number != version.Release:
		release.Errorf("rke2r%d contradicts the version %s at %s; remove one of them", number, version, v.At())
	}
	return version, ""
}

// networkKeys are settings of RKE2 that the network section also sets.
var networkKeys = []string{"cni", "cluster-cidr", "service-cidr"}

func (p *Profile) readConfig(v value) rke2.Config {
	config, known := rke2.Config{}, rke2.KnownKeys()
	for key, setting := range v.Pairs() {
		name := strings.TrimSuffix(key.Raw(), "+")
		switch {
		case !setting.IsSet():
			continue
		case name != key.Raw() && (slices.Contains(networkKeys, name) || name == "ingress-controller"):
			key.Errorf("this setting decides what is bundled, so it cannot be appended to; remove the +")
		case slices.Contains(networkKeys, name):
			continue
		case !slices.Contains(known, name):
			if finding, misspelt := MisspeltSetting(name); misspelt {
				p.refuseAt(key, finding)
			} else { // a later RKE2 may have it
				key.Warnf("not a setting that bundler knows, and RKE2 ignores unknown ones")
			}
		}
		config[key.Raw()] = readSetting(setting)
		checkSetting(name, setting, config[key.Raw()])
	}
	return config
}

func readSetting(v value) rke2.Value {
	setting := rke2.Value{List: v.IsList(), Items: []string{}}
	for _, item := range v.Items() {
		if item.IsMap() {
			item.Errorf("RKE2 takes text or a list of text here; write each pair as one quoted item, such as [\"key=value\"]")
		} else if truth, ok := item.Truth(); ok && !setting.List {
			setting.Items = append(setting.Items, strconv.FormatBool(truth))
		} else {
			setting.Items = append(setting.Items, item.Raw())
		}
	}
	return setting
}

// checkSetting refuses the values with which RKE2 would not start at the site.
func checkSetting(name string, v value, setting rke2.Value) {
	switch text := setting.Text(); name {
	case "data-dir":
		if strings.TrimSuffix(text, "/") != layout.DataDir {
			v.Errorf("images and manifests are installed under %s; mount the other volume there", layout.DataDir)
		}
	case "profile":
		if text != "cis" && text != "etcd" {
			v.Errorf("RKE2 refuses to start with %.40q; choose cis or etcd", text)
		}
	case "ingress-controller":
		for _, controller := range setting.Fields() {
			if !slices.Contains([]string{"none", "traefik", "ingress-nginx"}, controller) {
				v.Errorf("%.40q is not known; choose ingress-nginx, traefik or none", controller)
			}
		}
	case "server":
		if parsed, err := url.Parse(text); err != nil || parsed.Scheme != "https" || parsed.User != nil || parsed.Port() == "6443" {
			v.Errorf("nodes join at https://HOST:9345; write that, or set cluster.server to the host")
		}
	case "node-label":
		for _, item := range v.Items() {
			for label := range strings.SplitSeq(item.Text(), ",") {
				key, text, _ := strings.Cut(label, "=")
				if strings.Contains(text, "{{") {
					item.Errorf("facts are filled in only in cluster.labels and a node's labels; move it there")
				}
				checkLabel(item, key, text)
			}
		}
	case "node-taint":
		for _, item := range v.Items() {
			for taint := range strings.SplitSeq(item.Text(), ",") {
				parseTaint(item, taint)
			}
		}
	}
}

// ServerConfig returns a server's config.yaml under the given release.
func (p *Profile) ServerConfig(version rke2.Version) rke2.Config {
	config := rke2.Config{}
	maps.Copy(config, p.RKE2.Config)
	config["cni"] = rke2.Scalar(string(p.Network.Provider))
	if p.Network.Multus {
		config["cni"] = rke2.List("multus", string(p.Network.Provider))
	}
	config["cluster-cidr"] = rke2.Scalar(JoinCIDRs(p.Network.PodCIDR))
	config["service-cidr"] = rke2.Scalar(JoinCIDRs(p.Network.ServiceCIDR))
	version.PinIngress(config)
	return config
}

// JoinCIDRs formats networks as RKE2's comma-separated list.
func JoinCIDRs(prefixes []netip.Prefix) string {
	texts := make([]string, len(prefixes))
	for i, prefix := range prefixes {
		texts[i] = prefix.String()
	}
	return strings.Join(texts, ",")
}
