package rpmrepo

import "strings"

// EL9 describes what RKE2's packages and Longhorn need of EL9, with the alternatives and the weak dependencies that the
// distribution's spec files give them. Every package has the given release, such as 1.el9.
func EL9(release string) []Spec {
	const libc, libcurl = "libc.so.6()(64bit)", "libcurl.so.4()(64bit)"
	glibc, policy := " = 2.34-"+release, " = 38.1-"+release
	langpack := func(name string, supplements ...string) Spec {
		return Spec{Name: name, Version: "2.34", Provides: []string{"glibc-langpack" + glibc}, Requires: []string{"glibc" + glibc}, Supplements: supplements}
	}
	policyType := func(name string, requires ...string) Spec {
		return Spec{
			Name: "selinux-policy-" + name, Version: "38.1", Provides: []string{"selinux-policy-any" + policy},
			Requires: append(requires, "selinux-policy"+policy, "coreutils", "policycoreutils"),
		}
	}
	specs := []Spec{
		{Name: "glibc", Version: "2.34", Provides: []string{libc}, Requires: []string{"glibc-langpack" + glibc}, Suggests: []string{"glibc-minimal-langpack" + glibc}, Recommends: []string{"glibc-gconv-extra"}},
		{Name: "glibc-gconv-extra", Version: "2.34"},
		langpack("glibc-all-langpacks"), langpack("glibc-minimal-langpack"),
		langpack("glibc-langpack-aa", "(glibc and langpacks-core-aa)"), langpack("glibc-langpack-en", "(glibc and (langpacks-core-en or langpacks-core-en_GB))"),
		{Name: "langpacks-core-en"},
		{Name: "bash", Provides: []string{"/bin/sh"}, Requires: []string{libc}},
		{Name: "coreutils", Version: "8.32", Conflicts: []string{"coreutils-single"}, Requires: []string{"coreutils-common = 8.32-" + release}},
		{Name: "coreutils-single", Version: "8.32", Provides: []string{"coreutils = 8.32-" + release}, Suggests: []string{"coreutils-common"}},
		{Name: "coreutils-common", Version: "8.32"},
		{Name: "curl", Version: "7.76.1", Requires: []string{libcurl}},
		{Name: "curl-minimal", Version: "7.76.1", Provides: []string{"curl = 7.76.1-" + release}, Conflicts: []string{"curl"}, Requires: []string{libcurl}},
		{Name: "libcurl", Version: "7.76.1", Provides: []string{libcurl}},
		{Name: "libcurl-minimal", Version: "7.76.1", Provides: []string{libcurl, "libcurl = 7.76.1-" + release}, Conflicts: []string{"libcurl"}},
		{Name: "rpm", Requires: []string{"curl", "coreutils"}},
		{Name: "iptables-libs", Version: "1.8.8"},
		{Name: "iptables-nft", Version: "1.8.8", Provides: []string{"iptables"}, Requires: []string{"iptables-libs"}, Obsoletes: []string{"iptables <= 1.8.4"}},
		{Name: "libselinux-utils", Requires: []string{libc}},
		{Name: "policycoreutils", Requires: []string{"libselinux-utils", "rpm"}},
		{Name: "policycoreutils-python-utils"},
		{Name: "selinux-policy", Version: "38.1", Provides: []string{"selinux-policy-base" + policy}, Requires: []string{"selinux-policy-any" + policy}, Suggests: []string{"selinux-policy-targeted"}},
		policyType("minimum", "policycoreutils-python-utils"), policyType("mls"), policyType("targeted"),
		{Name: "container-selinux", Epoch: 3, Version: "2.229.0", Requires: []string{"selinux-policy >= 38.1-" + release, "selinux-policy-base", "selinux-policy-any"}},
		{Name: "iscsi-initiator-utils", Requires: []string{libc}},
		{Name: "nfs-utils", Epoch: 1, Requires: []string{"coreutils"}},
	}
	for i := range specs {
		specs[i].Release, specs[i].Files = release, []File{{Path: "/usr/share/doc/" + specs[i].Name, Body: []byte(release)}}
	}
	return specs
}

// Kernel describes the packages of one EL kernel for x86_64, at version 6.12.0. variant is "", or a name such as rt.
func Kernel(variant, release string) []Spec {
	name, uname := "kernel", " = 6.12.0-"+release+".x86_64"
	if variant != "" {
		name, uname = name+"-"+variant, uname+"+"+variant
	}
	part := func(suffix string, provides []string, needs ...string) Spec {
		spec := Spec{Name: name + suffix, Version: "6.12.0", Release: release, Arch: "x86_64", Provides: append(provides, "installonlypkg(kernel)")}
		if suffix != "" {
			spec.Provides = append(spec.Provides, spec.Name+"-uname-r"+uname)
		}
		for _, need := range needs {
			spec.Requires = append(spec.Requires, need+"-uname-r"+uname)
		}
		if strings.HasPrefix(suffix, "-modules") {
			spec.Files = []File{{Path: "/usr/lib/modules/" + uname[len(" = "):] + "/kernel/" + suffix[1:] + ".ko.xz"}}
		}
		return spec
	}
	return []Spec{
		part("", nil, name+"-core", name+"-modules"),
		part("-core", []string{"kernel = 6.12.0-" + release, "kernel-uname-r" + uname, "kernel(symbol) = 0x" + strings.Split(release, ".")[0] + variant}),
		part("-modules", []string{"kernel-modules = 6.12.0-" + release}, "kernel"),
		part("-modules-extra", nil, "kernel", name+"-modules"),
		part("-devel", nil),
	}
}
