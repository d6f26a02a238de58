package profile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// RPM says where packages come from.
type RPM struct {
	OS        rke2.OS
	Channel   string // of Rancher's repositories: stable or latest
	RKE2Key   *Path  // nil means Rancher's key
	Repos     []Repo
	Packages  []string // names
	Local     []Path   // the entries of rpm.packages that are files
	Keys      []Path   // more keys that may sign Local
	Installed *Path
	// BesideTarball means that RKE2 comes from its tarball, so that Channel and RKE2Key are empty.
	BesideTarball bool `json:",omitempty"`
}

// Repo is a distribution's package repository.
type Repo struct {
	Name   string
	URL    string // may hold $basearch
	Key    Path   // zero when KeyURL is set
	KeyURL string
	// Fingerprint, in upper-case hex, is the one key to trust. It is always set with KeyURL.
	Fingerprint string
}

var rpmShape = object("rpm", "The RPMs for the nodes: RKE2's own if rke2.install is rpm, and any that packages lists.",
	text("os", "The nodes' distribution.", "el8", "el9", "el10", "slemicro", "microos"),
	text("channel", "Which of Rancher's repositories to read. Default: stable.", "stable", "latest"),
	text("rke2Key", "The key file of a mirror that re-signs Rancher's packages. Default: Rancher's key, pinned by fingerprint."),
	named("repos", "The distribution's repositories, for dependencies.",
		text("name", "The repository's name in the lock and in messages."),
		text("url", "The URL of the directory that holds repodata/. $basearch stands for x86_64 or aarch64."),
		text("key", "The public keys that sign its packages: a file, or an https URL."),
		text("fingerprint", "The fingerprint of the one key to trust. Required if key is a URL."),
	),
	texts("packages", "Extra packages to install, by name or as a path that ends in .rpm. They work with a tarball install too."),
	texts("keys", "Paths of extra public keys that may sign the .rpm files in packages."),
	text("installed", "The path of a list of the packages that the nodes already have, such as the output of rpm -qa."),
)

var (
	fingerprintPattern = regexp.MustCompile(`^([0-9A-F]{40}|[0-9A-F]{64})$`)
	repoPattern        = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_.:]{0,99}$`)
	packagePattern     = regexp.MustCompile(`^[A-Za-z0-9_/][^\s'"\\]{0,254}( [<>=]{1,2} \S{1,100})?$`)
)

func (l *loader) rpm(v value, install rke2.Install) *RPM {
	if install != rke2.RPM && len(v.Get("packages").Items()) == 0 {
		if !v.IsEmpty() {
			v.Warnf("has no effect, since rke2.install is %s and it lists no packages", install)
		}
		return nil
	}
	required(v.Get("os"), "packages need the nodes' distribution: el8, el9, el10, slemicro or microos")
	r := &RPM{OS: yamldoc.OneOf(v.Get("os"), "", rke2.EL8, rke2.EL9, rke2.EL10, rke2.SLEMicro, rke2.MicroOS), BesideTarball: install != rke2.RPM}
	l.ranchersRepos(v, r)
	r.Installed = l.file(v.Get("installed"))
	names := distinct{}
	for _, item := range objects(v.Get("repos")) {
		r.Repos = append(r.Repos, l.repo(item, names))
	}
	for _, item := range v.Get("packages").Items() {
		switch name := strings.Join(strings.Fields(item.Text()), " "); {
		case strings.Contains(name, "://"):
			item.Errorf("a package cannot be a URL; download it and give its path, or add its repository to rpm.repos")
		case strings.HasSuffix(name, ".rpm"):
			r.Local = append(r.Local, *l.file(item))
		case r.BesideTarball && slices.Contains(rke2.Packages(), strings.Split(name, " ")[0]):
			item.Errorf("%s would be a second RKE2 beside the tarball's; remove it, or set rke2.install: rpm", name)
		case packagePattern.MatchString(name):
			r.Packages = append(r.Packages, name)
		default:
			item.Errorf("%.80q is not one package, such as nfs-utils, \"jq >= 1.6\" or ./local.rpm", name)
		}
	}
	r.Keys = each(v.Get("keys"), func(item value) Path { return *l.file(item) })
	r.Packages = sortedSet(r.Packages)
	return r
}

// ranchersRepos reads the keys that concern Rancher's repositories, which a tarball install does not use.
func (l *loader) ranchersRepos(v value, r *RPM) {
	if !r.BesideTarball {
		r.Channel, r.RKE2Key = yamldoc.OneOf(v.Get("channel"), "stable", "stable", "latest"), l.file(v.Get("rke2Key"))
		return
	}
	for _, key := range []string{"channel", "rke2Key"} {
		if field := v.Get(key); field.IsSet() {
			field.Warnf("has no effect, since rke2.install is %s", rke2.Tarball)
		}
	}
}

var repoVariable = regexp.MustCompile(`\$\{?(\w+)\}?`)

func (l *loader) repo(v value, names distinct) Repo {
	name, url := v.Get("name"), v.Get("url")
	repo := Repo{Name: name.Text()}
	switch {
	case !required(name, "name the repository"):
	case !repoPattern.MatchString(repo.Name):
		name.Errorf("%.80q cannot name a repository; use letters, digits, -, _ or .", repo.Name)
	case slices.Contains([]string{"rke2", "rke2-common", "local"}, repo.Name):
		name.Errorf("bundler uses the name %s itself; choose another", repo.Name)
	default:
		names.claim(name, "name", repo.Name)
	}
	if required(url, "give the URL of the directory that holds repodata/") {
		repo.URL = strings.TrimRight(strings.TrimSuffix(address(url, "https", "http"), "repodata/repomd.xml"), "/")
		repo.URL = repoVariable.ReplaceAllStringFunc(repo.URL, func(variable string) string {
			if name := strings.Trim(variable, "${}"); name != "basearch" && name != "arch" {
				url.Errorf("only $basearch is filled in; write out %s", variable)
			}
			return "$basearch"
		})
	}
	key, fingerprint := v.Get("key"), v.Get("fingerprint")
	repo.Fingerprint = strings.TrimPrefix(strings.ToUpper(strings.Join(strings.Fields(fingerprint.Text()), "")), "0X")
	if fingerprint.IsSet() && !fingerprintPattern.MatchString(repo.Fingerprint) {
		fingerprint.Errorf("%.80q is not a whole fingerprint; give the 40 hex digits that gpg --show-keys prints", fingerprint.Text())
	}
	switch {
	case !required(key, "give the file or URL of the keys that sign its packages, since every package is checked"):
	case strings.Contains(key.Text(), "://"):
		repo.KeyURL = address(key, "https")
		required(fingerprint, "a downloaded key is trusted only if its fingerprint matches; give the one that its owner publishes")
	default:
		repo.Key = *l.file(key)
	}
	return repo
}
