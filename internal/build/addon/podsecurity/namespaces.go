package podsecurity

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/pod-security-admission/api"

	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/build/addon/serverfiles"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const namespaceKind = "/Namespace"

// cluster is all that decides which pods the API server admits.
type cluster struct {
	admission
	minor  int
	labels Labels
	// declared holds the Namespace objects by name.
	declared map[string][]declaration
}

// declaration is a Namespace object.
type declaration struct {
	Object
	// addon is zero for a manifest in the profile's files.
	addon  profile.Addon
	source string
}

func (d declaration) level() string { return d.Text("metadata", "labels", api.EnforceLevelLabel) }

// labels returns those that are text. Any other makes the object itself invalid.
func (d declaration) labels() map[string]string {
	fields, _ := d.Get("metadata", "labels").(kube.Fields)
	labels := map[string]string{}
	for key, value := range fields {
		if text, isText := value.(string); isText {
			labels[key] = text
		}
	}
	return labels
}

func declarationsOf(prof *profile.Profile, addons []Addon) map[string][]declaration {
	declared := map[string][]declaration{}
	add := func(d declaration) {
		if d.groupKind() == namespaceKind {
			declared[d.Name()] = append(declared[d.Name()], d)
		}
	}
	for _, a := range addons {
		for _, o := range a.Objects {
			add(declaration{o, a.Addon, "the Namespace in the add-on " + a.Name})
		}
	}
	for _, f := range serverfiles.All(prof) {
		if !strings.HasPrefix(f.Path, layout.ManifestsDir+"/") {
			continue
		}
		// A template is tried as it stands, since its actions are seldom in the labels of a Namespace.
		text, _ := serverfiles.Text(f)
		objects, _ := kube.Parse(f.Path, text)
		for _, o := range objects {
			o.Direct = true
			add(declaration{Object: Object{Object: o}, source: "the Namespace in " + f.Path})
		}
	}
	return declared
}

// rule is a level that a namespace may enforce.
type rule struct {
	api.LevelVersion
	source string
	// declaredBy is the Namespace object that the rule follows from, if any.
	declaredBy *declaration
}

// rules returns each level that a namespace may have. There are several if its Namespace objects disagree, since it then
// has the labels of whichever was applied last. Those from the chart of the add-on without are left out.
func (c cluster) rules(namespace, without string) (rules []rule) {
	base := rule{LevelVersion: c.defaults, source: c.source}
	for _, d := range c.declared[namespace] {
		labels := d.labels()
		// Unlike RKE2, Helm leaves alone the labels that others have set.
		silent := labels[api.EnforceLevelLabel] == "" && labels[api.EnforceVersionLabel] == ""
		if !d.Direct && (silent || d.addon.Name == without) {
			continue
		}
		policy, _ := api.PolicyToEvaluate(labels, api.Policy{Enforce: c.defaults})
		r := rule{policy.Enforce, base.source, &d}
		if d.level() != "" {
			r.source = d.source
		} else if slices.ContainsFunc(c.declared[namespace], func(other declaration) bool { return other.level() != "" }) {
			r.source += ", once " + d.source + " has removed the label of another copy,"
		}
		rules = append(rules, r)
	}
	if rules == nil {
		rules = []rule{base}
	}
	if label, labelled := c.labels[namespace]; labelled {
		for i := range rules {
			rules[i].Level, rules[i].source = api.Level(label.Level), "podSecurity"
		}
	}
	return rules
}

// checkNamespaces finds the Namespaces that the API server would refuse, or that would not keep their podSecurity.
func (c cluster) checkNamespaces(addons []Addon) (findings []profile.Finding) {
	reported := map[string]bool{}
	for _, a := range addons {
		for _, o := range a.Objects {
			if o.groupKind() != namespaceKind || reported[findingName(a.Name, o)] {
				continue
			}
			if fault := c.faultOf(declaration{Object: o, addon: a.Addon}); fault != "" {
				reported[findingName(a.Name, o)] = true
				findings = append(findings, profile.Finding{Name: findingName(a.Name, o), Message: "add-on " + a.Name + ": " + fault})
			}
		}
	}
	return findings
}

func (c cluster) faultOf(d declaration) string {
	labels := d.labels()
	label, labelled := c.labels[d.Name()]
	if labelled && d.Direct {
		labels[api.EnforceLevelLabel] = string(label.Level)
	}
	if _, errs := api.PolicyToEvaluate(labels, api.Policy{}); len(errs) > 0 && !c.disabled {
		return fmt.Sprintf("the API server would refuse %s: %v; correct the label", d.Object, errs.ToAggregate())
	}
	if !labelled || d.Direct {
		return ""
	}
	const elsewhere = "turn that Namespace off in the chart's values, or have the chart label it and remove podSecurity"
	asking := strings.Join(label.For, " and ")
	adoptable := d.addon.Chart != nil && d.addon.Namespace == d.Name() && !manifest.IsBuiltinNamespace(d.Name())
	switch {
	case len(hookEvents(d.Object)) > 0:
		return fmt.Sprintf("its chart has %s as a hook, so Helm would delete and replace the one that the podSecurity of %s labels; %s", d.Object, asking, elsewhere)
	case d.level() != "" && d.level() != string(label.Level):
		return fmt.Sprintf("its chart labels %s %s, and the podSecurity of %s makes it %s, so Helm and RKE2 would overwrite each other; make the two the same, or remove one",
			d.Object, d.level(), asking, label.Level)
	case adoptable && label.Release == d.addon.Name:
		return ""
	case adoptable:
		return fmt.Sprintf("its chart creates %s, which Helm refuses to do once the podSecurity of %s has created it; set podSecurity on %s alone", d.Object, asking, d.addon.Name)
	}
	return fmt.Sprintf("its chart creates %s, which Helm refuses to do once the podSecurity of %s has created it; %s", d.Object, asking, elsewhere)
}

// checkSystemNamespace finds settings under which RKE2 could not install its network provider, whose pods and Helm Job
// use the node's network.
func (c cluster) checkSystemNamespace(prof *profile.Profile) []profile.Finding {
	if prof.Network.Provider == rke2.NoCNI || c.unread != "" || slices.Contains(c.exempt.Namespaces, systemNamespace) {
		return nil
	}
	for _, r := range c.rules(systemNamespace, "") {
		if r.Level != api.LevelPrivileged {
			return []profile.Finding{{
				Name: "pod-security/rke2/Namespace/" + systemNamespace,
				Message: fmt.Sprintf("Pod Security would refuse RKE2's own pods, such as those of %s, since %s enforces %s in kube-system; "+
					"list kube-system under exemptions.namespaces in the admission configuration, or label it privileged", prof.Network.Provider, r.source, r.Level),
			}}
		}
	}
	return nil
}
