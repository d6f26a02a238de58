package secret

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/spec/profile"
)

var (
	// recordedURLs are the profile keys whose URL is written to the lock or the SBOM.
	recordedURLs = []string{
		"addons.repo", "addons.chart", "addons.manifests", "addons.manifests.url", "images.lists", "images.lists.url", "files.url",
		"rpm.repos.url", "rpm.repos.key", "images.trustedRoot", "images.verify.issuer",
	}
	// notSettings are the keys that never reach a bundle, or that are searched later in their final form.
	notSettings = []string{"extends", "addons.values", "addons.lookup", "files.content", "secrets"}
)

// Settings searches the profile's own text. It visits every key, so new keys are covered without a change here.
func (c *Check) Settings() { c.settings(c.profile.Document(), "", "") }

// settings searches one value. keys is its path without the names of list items, and name is its path with them.
func (c *Check) settings(v yamldoc.Value, keys, name string) {
	s, at := newSearch(everything), place{at: v.At(), name: name, title: v.Path(), remedy: "remove it, and declare it under secrets"}
	setting, isSetting := strings.CutPrefix(keys, "rke2.config.")
	if !isSetting {
		setting, isSetting = strings.CutPrefix(keys, "cluster.nodes.config.")
	}
	switch {
	case v.IsEmpty(), slices.Contains(notSettings, keys), keys == "rpm" && c.profile.RPM == nil:
	case keys == "network.values":
		at.remedy = addonRemedy
		s.value("", v.Data())
	case isSetting:
		at.remedy = dropInRemedy
		var items []string
		for _, item := range v.Items() {
			items = append(items, item.Raw())
		}
		s.setting(setting, items)
	case strings.HasPrefix(keys, "rke2.registries.configs.") && strings.HasSuffix(keys, ".auth"):
		s.report("", "is a login, which is a secret", registryRemedy)
	case v.IsList():
		for _, item := range v.Items() {
			c.settings(item, keys, name)
		}
	case v.IsMap():
		c.section(v, keys, name)
	case strings.HasPrefix(keys, "rke2.registries.mirrors.") && strings.HasSuffix(keys, ".endpoint"):
		s.address(v.Text(), registryRemedy)
	case slices.Contains(recordedURLs, keys) && strings.Contains(v.Text(), "://"):
		s.address(v.Text(), downloadRemedy)
	default:
		s.pair("", v.Raw())
	}
	c.add(at, s.result)
}

func (c *Check) section(v yamldoc.Value, keys, name string) {
	switch keys {
	case "addons":
		if !slices.ContainsFunc(c.profile.Addons, func(a profile.Addon) bool { return a.Name == v.Get("name").Text() }) {
			return
		}
		fallthrough
	case "files", "rpm.repos", "cluster.nodes", "os.users":
		name = join(name, label(cmp.Or(v.Get("path").Text(), v.Get("name").Text())))
	}
	for key, value := range v.Pairs() {
		// Keys that start with x- only hold YAML anchors, except under rke2 and in a node's config, where they are ordinary keys.
		if !strings.HasPrefix(key.Text(), "x-") || strings.HasPrefix(keys, "rke2.") || keys == "cluster.nodes.config" {
			c.settings(value, strings.TrimPrefix(keys+"."+key.Text(), "."), join(name, label(strings.TrimSuffix(key.Text(), "+"))))
		}
	}
}
