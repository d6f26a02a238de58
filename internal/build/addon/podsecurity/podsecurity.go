// Package podsecurity works out which Pod Security level each namespace will enforce, and judges the add-ons' pods with
// the library that the API server uses.
package podsecurity

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/pod-security-admission/api"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const systemNamespace = "kube-system"

// Addon is an add-on with every object that it may create. Those of an absent one are its delete hooks.
type Addon struct {
	profile.Addon
	Objects []Object
}

// Object is an object with the namespace that it is created in, if its kind has namespaces.
type Object struct {
	kube.Object
	In string
}

// groupKind names an object's kind in the tables of this package, such as "apps/Deployment" or "/Pod".
func (o Object) groupKind() string { return o.Group() + "/" + o.Kind() }

// Check returns a finding for each object whose pods the API server would refuse, and for labels and admission settings
// that would not work. A pod may be created through any API server, so each must admit it.
func Check(prof *profile.Profile, version rke2.Version, addons []Addon) (findings []profile.Finding) {
	earlier := map[string]bool{}
	for _, server := range prof.APIServers() {
		found := slices.DeleteFunc(checkServer(server.Profile, version, addons), func(f profile.Finding) bool { return earlier[f.Name] })
		for _, f := range found {
			if server.Node != "" {
				f.Message = "with " + server.Source() + ", " + f.Message
			}
			findings, earlier[f.Name] = append(findings, f), true
		}
	}
	return findings
}

func checkServer(prof *profile.Profile, version rke2.Version, addons []Addon) []profile.Finding {
	config, err := readAdmission(prof, version)
	if err != nil {
		return []profile.Finding{{Name: "pod-security/rke2/config", Message: err.Error()}}
	}
	// An add-on whose label is in error has already failed the build.
	labels, _ := LabelsOf(addons)
	addons = withoutTestHooks(addons)
	c := cluster{admission: config, minor: version.Minor, labels: labels, declared: declarationsOf(prof, addons)}
	findings := c.checkNamespaces(addons)
	if config.disabled {
		return findings
	}
	return slices.Concat(findings, c.checkSystemNamespace(prof), c.checkPods(addons))
}

// Warnings says what Check cannot know about the cluster.
func Warnings(prof *profile.Profile, version rke2.Version) []string {
	for _, server := range prof.APIServers() {
		if config, _ := readAdmission(server.Profile, version); config.unread != "" {
			return []string{fmt.Sprintf("Pod Security is checked only in namespaces that have a label, since the build cannot read %s; "+
				"to check all, deliver it to servers in files, with content or from, and not as a template", config.unread)}
		}
	}
	return nil
}

// refusal is a pod that the API server would refuse.
type refusal struct {
	pod
	verdict
	addon Addon
	rule  rule
}

func (c cluster) checkPods(addons []Addon) (findings []profile.Finding) {
	var refusals []refusal
	index := map[string]int{}
	// needs holds, by namespace, the least permissive level that admits all the refused pods.
	needs := map[string]api.Level{}
	known := operatorsOf(addons)
	for _, a := range addons {
		for _, p := range podsOf(a, known) {
			r, refused := c.judge(a, p)
			if !refused {
				continue
			}
			if needs[p.namespace] != api.LevelPrivileged {
				needs[p.namespace] = r.needs
			}
			// Several renders, or several pods, may share one finding. It describes the pod that needs the most.
			if i, seen := index[r.name()]; !seen {
				index[r.name()], refusals = len(refusals), append(refusals, r)
			} else if api.CompareLevels(r.needs, refusals[i].needs) < 0 {
				refusals[i] = r
			}
		}
	}
	for _, r := range refusals {
		findings = append(findings, profile.Finding{Name: r.name(), Message: r.String() + "; " + c.remedy(r, needs[r.namespace])})
	}
	return findings
}

func findingName(addon string, o Object) string { return "pod-security/" + addon + "/" + o.String() }

func (r refusal) name() string { return findingName(r.addon.Name, r.owner) }

func (r refusal) String() string {
	subject := r.owner.String()
	if r.role != "" {
		subject = r.role + " " + subject
	}
	return fmt.Sprintf("add-on %s: Pod Security would refuse %s in the namespace %s, where %s enforces %s: %s; that needs the level %s",
		r.addon.Name, subject, r.namespace, r.rule.source, strings.TrimSuffix(r.rule.String(), ":latest"), r.violations, r.needs)
}

// remedy says how to give the refusal's namespace a level.
func (c cluster) remedy(r refusal, level api.Level) (remedy string) {
	if r.namespace == systemNamespace {
		level = api.LevelPrivileged
	}
	switch by := r.rule.declaredBy; {
	case c.labels[r.namespace].Level != "":
		remedy = fmt.Sprintf("set `podSecurity: %s` on %s", level, strings.Join(c.labels[r.namespace].For, " and "))
	case by != nil && !by.Direct && by.level() != "":
		remedy = fmt.Sprintf("make the chart of %s label the namespace %s: %s", by.addon.Name, rke2.EnforceLabel, level)
	case r.addon.Namespace == r.namespace, r.addon.Namespace == "" && r.addon.soleNamespace() == r.namespace:
		remedy = fmt.Sprintf("give the add-on `podSecurity: %s`", level)
	case r.addon.Namespace == "" && r.owner.Direct:
		remedy = fmt.Sprintf("give the add-on `namespace: %s` and `podSecurity: %s`", r.namespace, level)
	default:
		remedy = fmt.Sprintf("set `podSecurity: %s` on an add-on with `namespace: %s`, such as one whose manifests hold only that Namespace", level, r.namespace)
	}
	if level != r.needs {
		remedy += ", which other pods there need"
	}
	if r.privilegedFor == "" {
		remedy += ", or change the pod to comply"
	}
	return remedy
}
