package profile

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// SiteAPIVersion is the version of the format of a site.
const SiteAPIVersion = "bundler/site/v1"

// SiteSchema returns the JSON Schema of a site, for editors.
func SiteSchema() ([]byte, error) { return siteFormat.JSONSchema("bundler site") }

var sitesShape = texts("sites", "Paths of sites, or of directories of them. The build writes a site file for each, and a node needs one of those.")

var fixedNetworkKeys = []string{"provider", "multus", "failurePolicy"}

var siteFormat = object("", "A bundler site holds what differs at one of the places where a profile's bundle is installed.",
	text("apiVersion", "The version of this format.", SiteAPIVersion),
	text("name", "The name of the site and of its site file: lower-case letters, digits, '-', '_' and '.'."),
	texts("extends", "Paths of files in this format that several sites share, which need no name. Later ones override earlier ones, and this site overrides them all."),
	clusterShape,
	object("rke2", "RKE2's settings at this site.", fieldsOf(rke2Shape, func(key string) bool {
		return slices.Contains([]string{"role", "config", "registries"}, key)
	})...),
	object("network", "The pod network at this site. The provider and the address families are the profile's.", fieldsOf(networkShape, func(key string) bool {
		return !slices.Contains(fixedNetworkKeys, key)
	})...),
	named("addons", "Values for the profile's charts.",
		text("name", "The name of one of the profile's add-ons."),
		free("values", "The chart's values at this site. They override valuesFiles, and all of the profile's values."),
		texts("valuesFiles", "Paths of values files. Later files override earlier ones, and all of the profile's values."),
	),
	texts("waive", "Findings to accept for this site, besides those that the profile waives."),
)

func fieldsOf(s shape, wanted func(key string) bool) []shape {
	return slices.DeleteFunc(slices.Clone(s.Fields), func(field shape) bool { return !wanted(field.Key) })
}

func isSiteFormat(doc value) bool {
	switch version := doc.Get("apiVersion"); {
	case !version.IsSet(), version.Text() == SiteAPIVersion:
		return true
	case version.Text() == APIVersion:
		version.Errorf("%s marks a profile, which is not a site, and which a site need not extend; for a site, write %s; %s", APIVersion, SiteAPIVersion, notASite)
	default:
		version.Errorf("%.60q is not a format of sites that this bundler reads; write %s, or use a newer bundler; %s", version.Text(), SiteAPIVersion, notASite)
	}
	return false
}

const (
	oneBundle     = "one bundle serves every site"
	moveToProfile = "set it in the profile, or give this site a profile of its own"
)

// siteRemedies has better advice than moveToProfile for some keys.
var siteRemedies = map[string]string{
	"sites":   "list every site in the profile",
	"files":   "put the file in the profile, where a template can depend on the site",
	"secrets": "declare the secret in the profile, and supply it at the site with --secrets",
	"images":  "set it in the profile; the bundle already holds the images that a site's values name",
	"os":      "set it in the profile, whose disk every site shares",
}

// checkSiteKeys checks the keys in one file of a site. It returns false if any is one that only a profile may set.
func checkSiteKeys(file value, p *Profile) (allowed bool) {
	allowed = refuseProfileKeys(file, format, siteFormat)
	for key := range file.Get("rke2").Get("config").Pairs() {
		if decidesBundle(key.Text()) {
			key.Errorf("a site cannot set or remove this, since it decides what the bundle must hold, and %s; %s", oneBundle, moveToProfile)
			allowed = false
		}
	}
	for key, section := range file.Pairs() {
		if !section.IsSet() && (key.Raw() == "rke2" || key.Raw() == "addons" && len(p.Addons) > 0) {
			key.Errorf("left empty, this would remove the profile's %s, and %s; delete the line", key.Raw(), oneBundle)
			allowed = false
		}
	}
	refuseWholeNetplanFiles(file.Get("cluster"))
	siteFormat.Check(file)
	return allowed
}

// refuseProfileKeys reports the keys of v that the shape of a profile has, and that of a site lacks.
func refuseProfileKeys(v value, profile, site shape) (allowed bool) {
	allowed = true
	if profile.Item != nil && profile.MergeBy != "" {
		for _, item := range objects(v) {
			allowed = refuseProfileKeys(item, *profile.Item, *site.Item) && allowed
		}
		return allowed
	}
	for key, inner := range v.Pairs() {
		isKey := func(field string) bool { return field == key.Raw() }
		switch theirs, ours := fieldsOf(profile, isKey), fieldsOf(site, isKey); {
		case len(theirs) == 0:
		case len(ours) == 0:
			remedy, special := siteRemedies[key.Path()]
			if !special {
				remedy = moveToProfile
			}
			key.Errorf("a site cannot set this, since %s; %s", oneBundle, remedy)
			allowed = false
		default:
			allowed = refuseProfileKeys(inner, theirs[0], ours[0]) && allowed
		}
	}
	return allowed
}

// decidesBundle reports whether a key of rke2.config chooses archives, images or files.
func decidesBundle(key string) bool {
	return slices.Contains(bundleSettings, strings.TrimSuffix(key, "+"))
}

// With prime, RKE2's charts choose other images than those in its archives.
var bundleSettings = slices.Concat(rke2.BundleKeys(), rke2.ImageKeys(), []string{"prime"})

// checkSameBundle refuses what a site changes without naming it: by emptying a section, or by a network's family.
func checkSameBundle(own value, p, merged *Profile) {
	const removes = "this would remove the profile's %s, which decides what the bundle must hold; delete the line, and remove single keys with null"
	config, network := own.Get("rke2").Get("config"), own.Get("network")
	for _, key := range sortedSet(keysOf(p.Document().Get("rke2").Get("config"))) {
		if decidesBundle(key) && p.Document().Get("rke2").Get("config").Get(key).IsSet() && !merged.Document().Get("rke2").Get("config").Has(key) {
			config.Errorf(removes, "rke2.config."+key)
		}
	}
	for _, key := range fixedNetworkKeys {
		if p.Document().Get("network").Get(key).IsSet() && !merged.Document().Get("network").Has(key) {
			network.Errorf(removes, "network."+key)
		}
	}
	for ours, theirs := range cidrTwins {
		want, got := p.Network.cidrs(ours), merged.Network.cidrs(ours)
		if len(got) == 0 || families(got) == families(want) {
			continue
		}
		blamed := network.Get(ours)
		if config.Has(theirs) {
			blamed = config.Get(theirs)
		}
		blamed.Errorf("the profile's %s is %s, and this site's is %s; the bundle's host settings depend on that, "+
			"so give the same families in the same order, or give this site a profile of its own", ours, families(want), families(got))
	}
}

// cidrs returns the networks of one of the keys of cidrTwins.
func (n Network) cidrs(key string) []netip.Prefix {
	if key == "podCIDR" {
		return n.PodCIDR
	}
	return n.ServiceCIDR
}

func families(networks []netip.Prefix) string {
	names := make([]string, len(networks))
	for i, network := range networks {
		names[i] = "IPv6"
		if network.Addr().Is4() {
			names[i] = "IPv4"
		}
	}
	return strings.Join(names, " then ")
}
