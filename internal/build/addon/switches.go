package addon

import (
	"context"
	"maps"
	"regexp"
	"slices"

	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// The search of one chart ends after maxProbes renders, or sooner if it is so large that they make maxProbed bytes.
const maxProbes, maxProbed = 64, 4 << 20

// Secrets returns the profile's secrets as a bundle declares them. One that holds a chart's values lists the switches
// with which it would make the chart ask for another image, so that a node can refuse them.
func Secrets(ctx context.Context, prof *profile.Profile, version rke2.Version, addons []Addon) ([]secretspec.Secret, error) {
	declared := prof.DeclaredSecrets()
	for _, a := range addons {
		if a.chart == nil || a.Chart.Secrets == nil {
			continue
		}
		p := prober{chart: a.chart, render: a.chart.Probe(), release: chart.Release{
			Name: a.Name, Namespace: a.Namespace, KubeVersion: version.Kubernetes(), Lookup: a.Chart.Lookup, Run: chart.NewRun(ctx),
			APIVersions: clusterAPIs(prof, version).WithNames(a.APIVersions...).Names(), Values: sourcesOf(prof, version, nil).forAddon(a.Addon).values,
		}}
		switches := p.imageSwitches(prof.HasSites())
		for i, secret := range declared {
			if secret.ValuesFor == a.Name {
				declared[i].Switches = switches
			}
		}
	}
	return declared, ctx.Err()
}

// prober finds out which of a chart's switches bring an image, by rendering it with groups of them turned on.
type prober struct {
	render  func(chart.Release) (chart.Rendered, error)
	chart   *chart.Chart
	release chart.Release
	// own and size are the images and the length of the render with no switch turned on.
	own          []string
	size, probes int
}

func (p *prober) imageSwitches(hasSites bool) []secretspec.Keys {
	off := switchedOffIn(p.values(), nil)
	if off == nil {
		return nil
	}
	var renders bool
	if p.own, renders = p.images(nil); !renders {
		return likely(off)
	}
	found := p.search(off)
	if !hasSites || len(found) == 0 || p.spent() {
		return found
	}
	// A site may turn those on, and so give an effect to the switches within the parts that they add.
	p.release.Values = turnedOn(p.release.Values, found)
	if p.own, renders = p.images(nil); !renders {
		return found
	}
	return append(found, p.search(switchedOffIn(p.values(), nil))...)
}

// values returns the release's values over the chart's defaults.
func (p *prober) values() profile.Values {
	return kube.MergeValues(p.chart.Defaults(p.release.Values), p.release.Values)
}

func (p *prober) spent() bool { return p.probes >= maxProbes || p.probes*p.size >= maxProbed }

// search halves the group until it has found the switches that bring an image. Where it cannot tell, because the chart
// does not render or the search is over, it goes by their names.
func (p *prober) search(group []secretspec.Keys) []secretspec.Keys {
	if len(group) == 0 || p.spent() {
		return likely(group)
	}
	images, renders := p.images(group)
	brings := slices.ContainsFunc(images, func(ref string) bool { return !slices.Contains(p.own, ref) })
	switch {
	case renders && !brings:
		return nil
	case len(group) == 1 && renders:
		return group
	case len(group) == 1:
		return likely(group)
	}
	found := slices.Concat(p.search(group[:len(group)/2]), p.search(group[len(group)/2:]))
	if len(found) == 0 && brings {
		// It takes a switch from each half.
		return likely(group)
	}
	return found
}

// images returns what the chart asks for with these switches on.
func (p *prober) images(on []secretspec.Keys) (refs []string, renders bool) {
	release := p.release
	release.Values = turnedOn(release.Values, on)
	p.probes++
	if on == nil {
		p.size = 0
	}
	output, err := p.render(release)
	if err != nil {
		return nil, false
	}
	var objects []kube.Object
	for _, file := range output.Files {
		if on == nil {
			p.size += len(file.Content)
		}
		if inCRDsDirectory.MatchString(file.Path) {
			continue
		}
		parsed, err := parseFile(file)
		if err != nil {
			return nil, false
		}
		objects = append(objects, parsed...)
	}
	result, err := discover.Objects(objects)
	for _, found := range result.Found {
		if !found.Guessed {
			refs = append(refs, found.Ref)
		}
	}
	return refs, err == nil
}

func turnedOn(values profile.Values, switches []secretspec.Keys) profile.Values {
	for _, keys := range switches {
		var value any = true
		for _, key := range slices.Backward(keys[1:]) {
			value = profile.Values{key: value}
		}
		values = kube.MergeValues(values, profile.Values{keys[0]: value})
	}
	return values
}

// switchedOffIn lists the values that are false, sorted.
func switchedOffIn(values profile.Values, above secretspec.Keys) (off []secretspec.Keys) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		keys := append(slices.Clip(above), key)
		switch value := values[key].(type) {
		case profile.Values:
			off = append(off, switchedOffIn(value, keys)...)
		case bool:
			if !value {
				off = append(off, keys)
			}
		}
	}
	return off
}

var addsAPart = regexp.MustCompile(`(?i)^(enabled?|deploy|install)$`)

// likely returns the switches whose names say that they add a part to the chart.
func likely(switches []secretspec.Keys) []secretspec.Keys {
	return slices.DeleteFunc(slices.Clone(switches), func(keys secretspec.Keys) bool { return !addsAPart.MatchString(keys[len(keys)-1]) })
}
