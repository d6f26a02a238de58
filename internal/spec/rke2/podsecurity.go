package rke2

// The names by which bundler gives a namespace its Pod Security level.
const (
	// EnforceLabel holds the level that the API server enforces in a namespace.
	EnforceLabel = "pod-security.kubernetes.io/enforce"
	// LabelledForAnnotation lists, with commas between them, the add-ons whose podSecurity set a namespace's level.
	LabelledForAnnotation = "bundler.io/pod-security-for"
	// LabelManifestPrefix, with a namespace's name after it, names the manifest that labels the namespace. RKE2 applies
	// files in name order, so it comes before the add-ons.
	LabelManifestPrefix = "0-bundler-pod-security-"
)

// DefaultAdmissionFile is the API server's admission configuration, which RKE2 writes at each start unless
// pod-security-admission-config-file is set.
const DefaultAdmissionFile = ConfigDir + "/rke2-pss.yaml"

// CISExemptNamespaces lists the namespaces in which the CIS profile does not enforce Pod Security.
func (v Version) CISExemptNamespaces() []string {
	const former, renamed = "cis-operator-system", "compliance-operator-system"
	switch {
	case v.since([2]int{33, 10}, [2]int{34, 6}, [2]int{35, 3}):
		return []string{"kube-system", renamed, "tigera-operator"}
	case v.Minor == 32 && v.Compare(Version{Major: 1, Minor: 32, Patch: 13, Release: 2}) >= 0:
		return []string{"kube-system", former, renamed, "tigera-operator"}
	}
	return []string{"kube-system", former, "tigera-operator"}
}
