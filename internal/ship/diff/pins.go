package diff

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func join[T ~string](words []T) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return strings.Join(texts, ", ")
}

// present returns an item with one fact for each value that is not empty.
func present(fact Fact, values map[string]string) []item {
	var items []item
	for name, value := range values {
		if value != "" {
			items = append(items, item{name: name, facts: Facts{fact: value}})
		}
	}
	slices.SortFunc(items, func(a, b item) int { return cmp.Compare(a.name, b.name) })
	return items
}

func release(s Side) []item {
	return present(factVersion, map[string]string{"RKE2": s.pins.RKE2.Version.String()})
}

// cniPlugins lists the active and the kept versions separately, unless a side is a lock that cannot tell them apart.
func (r *Report) cniPlugins(s Side, arch rke2.Arch) []item {
	var versions []string
	for _, plugins := range s.pins.Platforms[arch].CNIPlugins {
		versions = append(versions, plugins.Version)
	}
	unclear := func(s Side) bool { return s.bundle == nil && len(s.pins.Platforms[arch].CNIPlugins) > 1 }
	if unclear(r.Old) || unclear(r.New) {
		return present(factValue, map[string]string{"CNI plugins, active and kept": join(versions)})
	}
	active := join(versions)
	if config := s.configs[arch]; config != nil && config.CNI != nil {
		active = config.CNI.Version
	}
	kept := slices.DeleteFunc(versions, func(version string) bool { return version == active })
	return append(present(factVersion, map[string]string{"CNI plugins": active}), present(factValue, map[string]string{"CNI plugins, kept": join(kept)})...)
}

func operatingSystem(s Side, arch rke2.Arch) []item {
	base := s.pins.Platforms[arch].Base
	if base == nil {
		return nil
	}
	return []item{{name: "OS base", facts: Facts{factRef: base.Image, factPath: cmp.Or(base.Tar, base.Layout), factDigest: string(base.Digest)}}}
}

func (r *Report) settings(s Side) []item {
	values := map[string]string{"arch": join(s.Arches), "rke2.install": "tarball", "RKE2 channel": string(s.pins.RKE2.Channel)}
	if pinned := s.pins.Platforms[s.Arches[0]]; pinned.RPM != nil && pinned.Tarball == nil {
		values["rke2.install"] = "rpm"
	}
	for _, addon := range s.pins.Addons {
		if addon.Absent {
			values["state of the add-on "+addon.Name] = "absent"
		}
	}
	if r.bundles() {
		config := s.config()
		values["name"], values["rke2.role"] = config.Name, string(config.RKE2.Role)
		maps.Copy(values, needs(s))
		if config.RPM != nil {
			values["rpm.os"] = string(config.RPM.OS)
		}
	}
	return present(factValue, values)
}

func packages(s Side, arch rke2.Arch) []item {
	var items []item
	if pinned := s.pins.Platforms[arch].RPM; pinned != nil {
		for _, p := range pinned.Packages {
			items = append(items, item{name: p.Name, slot: p.Arch, facts: Facts{
				factVersion: p.Version, factArch: p.Arch, factDigest: string(p.Digest), factSource: p.Repo, factRole: join(p.Roles),
			}})
		}
	}
	return items
}

func charts(s Side) []item {
	var items []item
	for _, addon := range s.pins.Addons {
		c := addon.Chart
		if c == nil || addon.Absent {
			continue
		}
		items = append(items, item{name: addon.Name, facts: Facts{
			factChart: c.Name, factVersion: c.Version, factDigest: string(c.Digest), factSource: cmp.Or(c.Repo, c.URL, c.Path),
		}})
		for _, d := range c.Dependencies {
			items = append(items, item{name: addon.Name + "/" + d.Name, slot: d.Into, facts: Facts{
				factChart: d.Name, factVersion: d.Version, factDigest: string(d.Digest), factSource: d.Repo,
			}})
		}
	}
	return items
}

func images(s Side, arch rke2.Arch) []item {
	var items []item
	verified := s.pins.VerifiedByRef()
	add := func(image lock.Image, source string) {
		tagged, _, _ := strings.Cut(image.Ref, "@")
		tag := strings.TrimPrefix(strings.TrimPrefix(tagged, image.Repository()), ":")
		items = append(items, item{name: image.Repository(), slot: tag, content: string(image.Digest), facts: Facts{
			factRef: image.Ref, factVersion: tag, factDigest: string(image.Digest), factManifest: string(image.Manifests[arch]), factSource: source,
			factSigner: join(verified[image.Ref].Signers()),
		}})
	}
	for _, ref := range s.pins.Platforms[arch].RKE2Images() {
		add(lock.Image{Ref: ref}, "rke2")
	}
	for _, used := range s.pins.Images {
		if used.Has(arch) {
			add(used.Image, join(used.For))
		}
	}
	return items
}

// unprovenImages counts the RKE2 images that kept their name but are in a changed archive, and so may have changed.
func (r *Report) unprovenImages() int {
	unproven := map[string]bool{}
	for _, arch := range r.shared {
		old := r.Old.pins.Platforms[arch]
		before := old.RKE2Images()
		for _, archive := range r.New.pins.Platforms[arch].ImageArchives {
			if slices.ContainsFunc(old.ImageArchives, func(a lock.ImageArchive) bool { return a.Digest == archive.Digest }) {
				continue
			}
			for _, ref := range archive.Images {
				if _, found := slices.BinarySearch(before, ref); found {
					unproven[ref] = true
				}
			}
		}
	}
	return len(unproven)
}

// downloads lists the pins other than packages, charts and images.
func downloads(s Side, arch rke2.Arch) []item {
	var items []item
	add := func(input lock.Input, name, source string, more Facts) {
		more[factURL], more[factDigest], more[factSource] = input.URL, string(input.Digest), source
		items = append(items, item{name: name, slot: input.URL, facts: more})
	}
	pinned, version := s.pins.Platforms[arch], s.pins.RKE2.Version.String()
	if pinned.Tarball != nil {
		add(*pinned.Tarball, pinned.Tarball.Name(), "rke2", Facts{factVersion: version})
	}
	for _, archive := range pinned.ImageArchives {
		add(archive.Input, archive.Name(), "rke2", Facts{factVersion: version})
	}
	for _, plugins := range pinned.CNIPlugins {
		add(plugins.Input, plugins.Name(), "cniPlugins", Facts{factVersion: plugins.Version})
	}
	if pinned.RPM != nil {
		if key := pinned.RPM.Key; key != nil {
			add(*key, key.Name(), "rpm", Facts{})
		}
		for _, key := range pinned.RPM.RepoKeys {
			add(key, key.Name(), "rpm", Facts{})
		}
	}
	for _, file := range pinned.Files {
		add(file, file.Name(), "files", Facts{})
	}
	for _, addon := range s.pins.Addons {
		if addon.Absent {
			continue
		}
		for _, manifest := range addon.Manifests {
			add(manifest, manifest.Name(), addon.Name, Facts{})
		}
	}
	if root := s.pins.TrustedRoot; root != nil {
		add(lock.NewInput(root.URL, root.Blob), "trusted root", "images.verify", Facts{factPath: root.Path})
	}
	for _, list := range s.pins.ImageLists {
		add(list, list.Name(), "images.lists", Facts{})
	}
	return items
}
