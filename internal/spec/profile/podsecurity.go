package profile

import (
	"fmt"

	"github.com/bundler/bundler/internal/base/yamldoc"
)

// PodSecurity is a level of the Pod Security Standards.
type PodSecurity string

// The levels of the Pod Security Standards, from the most permissive.
const (
	Privileged PodSecurity = "privileged"
	Baseline   PodSecurity = "baseline"
	Restricted PodSecurity = "restricted"
)

var podSecurityShape = text("podSecurity", "The Pod Security level to enforce in the add-on's namespace. Default: the cluster's.",
	string(Privileged), string(Baseline), string(Restricted))

// readPodSecurity reads the level of an add-on, which follows the earlier ones in the profile.
func readPodSecurity(v value, addon Addon, earlier []Addon) PodSecurity {
	addon.PodSecurity = yamldoc.OneOf(v, "", Privileged, Baseline, Restricted)
	if err := addon.CheckPodSecurity(earlier); err != nil {
		v.Errorf("%v", err)
	}
	if addon.Namespace == "default" && addon.PodSecurity == Privileged && !addon.Absent {
		v.Warnf("this lets every pod in the namespace default be privileged; to limit that to the add-on, give it a namespace of its own")
	}
	return addon.PodSecurity
}

// CheckPodSecurity returns an error if the add-on's level is not one that its namespace can have, beside the others.
func (a Addon) CheckPodSecurity(others []Addon) error {
	if a.PodSecurity == "" || a.Namespace == "" {
		return nil
	}
	if a.Namespace == "kube-system" && a.PodSecurity != Privileged {
		return fmt.Errorf("RKE2's own pods run in kube-system, and need more than %s allows; remove podSecurity, or give the add-on another namespace", a.PodSecurity)
	}
	for _, other := range others {
		if !a.Absent && !other.Absent && other.Namespace == a.Namespace && other.PodSecurity != "" && other.PodSecurity != a.PodSecurity {
			return fmt.Errorf("the namespace %s can have only one level, and the add-on %s at %s makes it %s; give both the same podSecurity, or separate namespaces",
				a.Namespace, other.Name, other.At, other.PodSecurity)
		}
	}
	return nil
}
