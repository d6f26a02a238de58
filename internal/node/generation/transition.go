package generation

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// transition is a node's settings on both sides of a switch, drop-ins included.
type transition struct {
	*run
	from, to      *generation
	before, after rke2.Config
	files         host.Files
	traces        host.Traces
	// foreign merges the settings files that the switch may replace and that somebody else wrote or edited, if any.
	foreign rke2.Config
}

// transition reads the settings before and after a switch. files are the node's files after it.
func (r *run) transition(to *generation, files host.Files) (t transition, err error) {
	t = transition{run: r, from: r.state.Current, to: to, files: files, traces: r.Host.Traces()}
	if t.after, err = host.ReadConfig(files); err != nil {
		return t, err
	}
	if t.before, err = host.ReadConfig(r.Host); err != nil {
		return t, err
	}
	names, err := host.ConfigFiles(r.Host)
	for _, name := range names {
		if name != rke2.ConfigFile && !t.from.has(name) && !to.has(name) || !r.edited(name) {
			continue
		}
		// ReadConfig has just read and parsed this file.
		text, _ := r.Host.Read(name)
		config, _ := host.ParseConfig(name, text)
		maps.Copy(config, t.foreign)
		t.foreign = config
	}
	return t, err
}

// traits returns the node's traits before and after the switch.
func (t transition) traits() (before, after traitValues) {
	role := t.to.Role
	before, after = traitsOf(t.before, role), traitsOf(t.after, role)
	after.fill(t.to.recordedNetwork())
	after[profileName], after[siteName] = t.to.Name, t.to.siteName()
	// A node's first site file is no change in itself.
	if name := t.from.siteName(); name != "" {
		before[siteName] = name
	}
	switch {
	case t.from != nil:
		t.assumeUnedited(before)
	case !t.traces.Ran:
		// RKE2 has never run here, so only the settings that somebody has made can be lost.
		maps.DeleteFunc(before, func(_ Trait, value string) bool { return value == "" })
	}
	if role == rke2.Server {
		after.fillDefaults(t.after, host.Traces{}, t.to.RKE2)
	}
	if role == rke2.Server && (t.from != nil || t.traces.Ran) {
		before.fillDefaults(t.before, t.traces, cmp.Or(t.running(), t.to).RKE2)
	}
	if role == rke2.Agent && t.from != nil {
		before.fill(traitValues{ingress: t.from.RKE2.DefaultIngress()})
		after.fill(traitValues{ingress: t.to.RKE2.DefaultIngress()})
	}
	if t.state.Join && before[joinAddress] == "" {
		delete(before, joinAddress)
	}
	t.identify(before, after)
	t.addTokens(before, after)
	return before, after
}

// assumeUnedited fills in settings that somebody deleted from config.yaml, so that restoring them is not a change.
func (t transition) assumeUnedited(before traitValues) {
	before.fill(t.from.recordedNetwork())
	before[profileName] = t.from.Name
	if t.foreign == nil && t.Host.Has(rke2.ConfigFile) {
		return
	}
	// A disk has no pooled copy of config.yaml, so the digest must confirm that this is the original text.
	written, _ := t.from.find(rke2.ConfigFile)
	if text, _ := t.text(written); store.BlobOf(text) == written.Content() {
		config, _ := host.ParseConfig(rke2.ConfigFile, string(text))
		before.fill(traitsOf(config, t.from.Role))
	}
}

// identify works out the name and the address of a node whose settings leave them to RKE2.
func (t transition) identify(before, after traitValues) {
	hostname := strings.ToLower(t.Host.Facts().Hostname)
	registered, _ := t.Host.NodeName()
	if name, known := before[nodeName]; known && name+after[nodeName] != "" {
		before[nodeName], after[nodeName] = cmp.Or(name, registered, hostname), cmp.Or(after[nodeName], hostname)
	}
	if t.before.IsOn("with-node-id") != t.after.IsOn("with-node-id") && (t.from != nil || t.traces.Ran) {
		before[nodeName], after[nodeName] = cmp.Or(registered, "a name with an ID"), cmp.Or(after[nodeName], hostname)
	}
	if before[nodeAddress] != "" || after[nodeAddress] == "" {
		return
	}
	certified := !slices.ContainsFunc(t.after[addressKey].Fields(), func(text string) bool {
		address, _ := netip.ParseAddr(text)
		return !slices.Contains(t.traces.Addresses, address)
	})
	if certified || t.from == nil && t.traces.Addresses == nil {
		delete(before, nodeAddress)
	}
}

// addTokens adds the token to the traits. An agent may be given a new one at any time, but must not silently lose one
// that was edited into its settings.
func (t transition) addTokens(before, after traitValues) {
	was, next := tokenOf(t.before, t.Host), tokenOf(t.after, t.files)
	if t.Token != nil && t.after.Last(tokenFileKey) == rke2.TokenFile {
		next = password(string(t.Token))
	}
	if t.to.Role == rke2.Server {
		was = cmp.Or(was, password(t.traces.Token))
	} else if t.Token != nil {
		return
	}
	if was != "" && next != "" {
		before[serverToken], after[serverToken] = was, next
	}
}

// lostSettings lists the settings that would be dropped or changed when bundler takes over an existing RKE2.
func (t transition) lostSettings() (lost []string) {
	if t.from != nil || !t.traces.Ran {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(t.before)) {
		if slices.Contains(dispensable, key) || slices.Contains([]string{cniKey, podCIDRKey, serviceCIDRKey, ingressKey}, key) {
			continue
		}
		kept := t.after[key].Fields()
		if slices.ContainsFunc(t.before[key].Fields(), func(item string) bool { return !slices.Contains(kept, item) }) {
			lost = append(lost, key)
		}
	}
	return lost
}
