package airgap

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/imageref"
)

// remotes finds the objects whose controllers would connect to a host outside the site.
type remotes struct {
	site  Site
	local locality
	// rewrites maps the prefixes of Crossplane's packages to their replacements.
	rewrites map[string]string
}

func remotesOf(site Site, objects []kube.Object) remotes {
	r := remotes{site, localityOf(site, objects), map[string]string{}}
	for _, object := range objects {
		if to := object.Text("spec", "rewriteImage", "prefix"); to != "" && object.Group() == "pkg.crossplane.io" {
			for _, from := range textsAt(object.Fields, "spec.matchImages.prefix") {
				r.rewrites[from] = to
			}
		}
	}
	return r
}

func (r remotes) check(object kube.Object) string {
	for _, d := range downloads {
		if d.group != object.Group() || !slices.Contains(strings.Fields(d.kinds), object.Kind()) || d.idle != nil && d.idle(object) {
			continue
		}
		for field := range strings.FieldsSeq(d.fields) {
			if problem := r.judge(d.controller, field, d.form, r.hosts(object, field, d.form)); problem != "" {
				return problem
			}
		}
	}
	return r.judge("Crossplane", "the packages in its arguments", crossplanePackage, r.initialPackages(object))
}

// judge reports the first host that is not at the site. It quotes no more of an address, which may hold a password.
func (r remotes) judge(controller, field string, f form, hosts []string) string {
	i := slices.IndexFunc(hosts, func(host string) bool { return !r.local.has(host) })
	if i < 0 {
		return ""
	}
	why := "a bundle does not carry what it fetches there, and the nodes' registry mirrors do not apply to it"
	if f == nodeImage {
		why = "the images that a catalog lists are not bundled, and no site registry mirrors that host"
	}
	return fmt.Sprintf("(%s) makes %s connect to %s, which is not known to be at the site: %s; point it at a server at the site, or remove it, "+
		"or waive this if that host is at the site", field, controller, cmp.Or(hosts[i], "a host that the build cannot tell"), why)
}

// hosts returns the hosts that a field names, with "" for one that is unknown.
func (r remotes) hosts(object kube.Object, field string, f form) (hosts []string) {
	for _, value := range valuesAt(object.Fields, field) {
		text, _ := value.(string)
		switch {
		case f == grafanaCom:
			hosts = append(hosts, "grafana.com")
		case f == gitHosting:
			hosts = append(hosts, hostingOf(value)...)
		case f == diskImage:
			hosts = append(hosts, r.diskHost(value)...)
		case text == "" || strings.HasPrefix(text, "file://") || f == chartURL && !strings.Contains(text, "://"):
		case f == nodeImage && r.site.serves(text):
		case f == crossplanePackage:
			hosts = append(hosts, r.packageHost(text))
		case f == reference || f == nodeImage:
			hosts = append(hosts, registryOf(text, imageref.DockerHub))
		case hostOf(text) == "" && object.Kind() == "ApplicationSet":
			hosts = append(hosts, generatedHosts(object, text)...)
		default:
			hosts = append(hosts, hostOf(text))
		}
	}
	return hosts
}

// registryOf returns the host of a reference, or fallback if it names none.
func registryOf(ref, fallback string) string {
	first, _, nested := strings.Cut(ref, "/")
	if nested && (strings.ContainsAny(first, ".:") || first == "localhost") {
		return hostOf(ref)
	}
	return fallback
}

// packageHost applies the ImageConfig with the longest matching prefix, as Crossplane does.
func (r remotes) packageHost(ref string) string {
	longest := ""
	for from := range r.rewrites {
		if strings.HasPrefix(ref, from) && len(from) > len(longest) {
			longest = from
		}
	}
	return registryOf(r.rewrites[longest]+ref[len(longest):], "")
}

// initialPackages returns the hosts of the packages that Crossplane's chart has its init container install.
func (r remotes) initialPackages(object kube.Object) (hosts []string) {
	for _, container := range mapsAt(object.Fields, "spec.template.spec.initContainers") {
		args := textsAt(container.Fields, "args")
		for i := 3; i < len(args) && args[0] == "core" && args[1] == "init"; i++ {
			if slices.Contains([]string{"--provider", "--configuration", "--function"}, args[i-1]) {
				hosts = append(hosts, r.packageHost(args[i]))
			}
		}
	}
	return hosts
}

func (r remotes) diskHost(source any) (hosts []string) {
	for _, url := range textsAt(source, "url") {
		byNode := slices.Contains(textsAt(source, "pullMethod"), "node")
		if ref := strings.TrimPrefix(url, "docker://"); !byNode || !r.site.serves(ref) {
			hosts = append(hosts, registryOf(ref, imageref.DockerHub))
		}
	}
	return hosts
}

func hostingOf(generator any) (hosts []string) {
	for _, service := range slices.Sorted(maps.Keys(publicHosting)) {
		for _, settings := range mapsAt(generator, service) {
			hosts = append(hosts, hostOf(cmp.Or(settings.Text("api"), publicHosting[service])))
		}
	}
	return hosts
}

var parameter = regexp.MustCompile(`\{\{-?\s*\.?(\w+)\s*-?\}\}`)

// generatedHosts returns the hosts of an address in which an ApplicationSet's generators fill in the host.
func generatedHosts(set kube.Object, template string) (hosts []string) {
	discovers := false
	for path := range strings.FieldsSeq(argoGenerators) {
		discovers = discovers || len(valuesAt(set.Fields, path+".scmProvider")) > 0
		for _, element := range mapsAt(set.Fields, path+".list.elements") {
			filled := parameter.ReplaceAllStringFunc(template, func(use string) string {
				return cmp.Or(element.Text(parameter.FindStringSubmatch(use)[1]), use)
			})
			if filled != template {
				hosts = append(hosts, hostOf(filled))
			}
		}
	}
	// Repositories that a hosting service lists are on its own host, which is checked separately.
	if len(hosts) == 0 && !discovers {
		return []string{""}
	}
	return hosts
}
