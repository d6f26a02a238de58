package profile

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/layout"
)

// checkSecretPath refuses a path that something else in the profile needs. The build checks the bundle's other files.
func (p *Profile) checkSecretPath(s *Secret, item value) {
	v := item.Get("path")
	if strings.HasSuffix(v.Text(), "/") {
		v.Errorf("this names a directory; add the file's name")
	}
	if err := secretspec.CheckPath(s.Path); err != nil {
		v.Errorf("%v", err)
	}
	if strings.HasPrefix(s.Path, layout.ManifestsDir+"/") {
		if s.Role == rke2.Agent {
			item.Get("role").Errorf("only servers apply manifests; remove this")
		}
		s.Role = rke2.Server
		p.checkManifestName(v, secretspec.AddonAt(s.Path))
	}
	collides := func(path string, role rke2.Role) bool {
		nested := strings.HasPrefix(path+"/", s.Path+"/") || strings.HasPrefix(s.Path, path+"/")
		return nested && path != "" && (role == "" || s.Role == "" || role == s.Role)
	}
	for _, f := range p.Files {
		if collides(f.Path, f.Role) {
			v.Errorf("the entry of files at %s has %s; remove that, or choose another path", f.At, f.Path)
		}
	}
	for _, other := range p.Secrets {
		if collides(other.Path, other.Role) {
			v.Errorf("the secret %s at %s has %s; each must have a path of its own", other.Name, other.At, other.Path)
		}
	}
}

// checkManifestName refuses a secret among RKE2's manifests whose name another file has, since RKE2 would then delete
// the objects of each when it applies the other.
func (p *Profile) checkManifestName(v value, name string) {
	switch {
	case name == "":
		v.Errorf("RKE2 would ignore this file; give it a name that ends in .yaml, and does not start with a dot")
	case !namespacePattern.MatchString(name):
		v.Errorf("RKE2 cannot apply a manifest named %.80q; use lower-case letters, digits or -", name)
	case name == secretspec.Addon, reservedPattern.MatchString(name), ownFilePattern.MatchString(name), strings.HasPrefix(name, rke2.LabelManifestPrefix):
		v.Errorf("RKE2 or bundler has a manifest named %s itself; choose another name", name)
	case p.hasManifest(name) || slices.ContainsFunc(p.Secrets, func(s Secret) bool { return secretspec.AddonAt(s.Path) == name }):
		v.Errorf("an add-on or another manifest is named %s too, and RKE2 tells them apart only by the name up to the first dot; choose another", name)
	}
}

func (p *Profile) hasManifest(name string) bool {
	return slices.ContainsFunc(p.Addons, func(a Addon) bool { return a.Name == name }) ||
		slices.ContainsFunc(p.Files, func(f File) bool { return secretspec.AddonAt(f.Path) == name })
}

// checkSecretsManifest refuses a secret for the cluster if the manifest that delivers it cannot have its name.
func (p *Profile) checkSecretsManifest(v value) {
	if p.hasManifest(secretspec.Addon) {
		v.Errorf("this is delivered in a manifest named %s, and so is an add-on or an entry of files; rename that", secretspec.Addon)
	}
}

// readValuesFor leaves the secret unused if its add-on is absent or disabled. addons has the disabled ones too.
func (p *Profile) readValuesFor(s *Secret, v, addons value) {
	if !required(v, "name the add-on whose chart gets these values") {
		return
	}
	i := slices.IndexFunc(p.Addons, func(a Addon) bool { return a.Name == v.Text() })
	names := each(addons, func(item value) string { return item.Get("name").Text() })
	switch near := words.Nearest(v.Text(), names); {
	case i < 0 && slices.Contains(names, v.Text()), i >= 0 && p.Addons[i].Absent:
		s.Unused = true
	case i < 0 && near != "":
		v.Errorf("there is no add-on named %.80q; did you mean %q?", v.Text(), near)
	case i < 0:
		v.Errorf("there is no add-on named %.80q; name one that has a chart", v.Text())
	case p.Addons[i].Chart == nil:
		v.Errorf("the add-on %s is not a chart, and takes no values; give it a Kubernetes Secret, with `secret:`", v.Text())
	default:
		s.ValuesFor = v.Text()
		if version := p.RKE2.Version; version != (rke2.Version{}) && !version.ReadsValuesSecrets() {
			v.Errorf("%v", NoValuesSecrets(version))
		}
	}
}

// NoValuesSecrets is the error for valuesFor with a release whose Helm controller cannot take values from a Secret.
func NoValuesSecrets(version rke2.Version) error {
	return fmt.Errorf("RKE2 %s cannot give a chart values from a Secret, as valuesFor needs; "+
		"use v1.30.12, v1.31.8, v1.32.4 or later, or declare a `secret:` and name it in the chart's values", version)
}

// giveSecretsToCharts tells each chart which secrets hold its values, and lets its lookup find the declared Secrets.
func (p *Profile) giveSecretsToCharts() {
	declared := p.secretObjects()
	for _, a := range p.Addons {
		if a.Chart == nil {
			continue
		}
		for _, s := range p.Secrets {
			if s.ValuesFor == a.Name {
				a.Chart.Secrets = append(a.Chart.Secrets, s.Name)
			}
		}
		listed := a.Chart.Lookup
		for _, object := range declared {
			if !slices.ContainsFunc(listed, func(own Values) bool { return own["kind"] == "Secret" && placeOf(own) == placeOf(object) }) {
				a.Chart.Lookup = append(a.Chart.Lookup, object)
			}
		}
	}
}

func placeOf(object Values) string {
	metadata, _ := object["metadata"].(Values)
	return fmt.Sprint(metadata["namespace"], "/", metadata["name"])
}

// secretObjects returns the Kubernetes Secrets that sites supply, with a placeholder for each entry.
func (p *Profile) secretObjects() (all []Values) {
	entries := map[string]Values{}
	for _, s := range p.Secrets {
		if s.Key == nil {
			continue
		}
		if entries[s.Key.Object()] == nil {
			entries[s.Key.Object()] = Values{}
			all = append(all, Values{
				"apiVersion": "v1", "kind": "Secret", "type": string(s.Key.Type), "data": entries[s.Key.Object()],
				"metadata": Values{"namespace": s.Key.Namespace, "name": s.Key.Name},
			})
		}
		entries[s.Key.Object()][s.Key.Key] = base64.StdEncoding.EncodeToString([]byte("placeholder"))
	}
	return all
}
