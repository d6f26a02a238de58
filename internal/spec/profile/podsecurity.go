package profile

import "github.com/bundler/bundler/internal/base/yamldoc"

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
	return yamldoc.OneOf(v, "", Privileged, Baseline, Restricted)
}
