package serve

import (
	"maps"
	"net/http"
	"slices"
	"strings"
)

const archives = "an archive of images"

// imageSet is container images of all bundles.
type imageSet struct {
	// full is keyed by registry and path. named also has each repository under its path alone.
	full, named repositories
	// whole is set if every archive was read, so that what is not here does not exist.
	whole bool
}

var hostAsPath = strings.NewReplacer(":", "-", "[", "", "]", "")

// fullName prefixes a repository with its registry. A port's colon becomes "-", since a name cannot hold one.
func fullName(registry, repository string) string {
	host := strings.ToLower(registry)
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		host = "docker.io"
	}
	return hostAsPath.Replace(host) + "/" + repository
}

// nameImages adds the names without a registry. paths maps each of them to its full names.
func (s *Site) nameImages(full repositories, paths map[string][]string, warnf func(string, ...any)) *imageSet {
	named := maps.Clone(full)
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		switch names := paths[path]; {
		case s.own[path] != nil || full[path] != nil:
			warnf("the name %s is taken, so pull the image as %s, or through a mirror", path, strings.Join(names, " or "))
		case len(names) == 1:
			named[path] = full[names[0]]
		default:
			named.at(path).join(full, names)
		}
	}
	return &imageSet{full: full, named: named}
}

// join merges several registries' repositories. It omits a tag on which they disagree, rather than serve a wrong image.
func (r *repository) join(full repositories, names []string) {
	holders := map[string][]string{}
	for _, name := range names {
		maps.Copy(r.manifests, full[name].manifests)
		maps.Copy(r.blobs, full[name].blobs)
		maps.Copy(r.referrers, full[name].referrers)
		for tag, digest := range full[name].tags {
			holders[tag], r.tags[tag] = append(holders[tag], name), digest
		}
	}
	for tag, names := range holders {
		if slices.ContainsFunc(names, func(name string) bool { return full[name].tags[tag] != r.tags[tag] }) {
			r.disputed[tag] = names
			delete(r.tags, tag)
		}
	}
}

// lookup finds a repository. ns, which containerd sends to a mirror, is the registry that the image must come from.
func (i *imageSet) lookup(name, ns string) *repository {
	if ns == "" {
		return i.named[name]
	}
	if repo := i.full[fullName(ns, name)]; repo != nil {
		return repo
	}
	// A mirror's rewrite may have put the registry in the name already.
	return i.full[name]
}

// find returns a request's repository. It waits for RKE2's archives to be read, unless enough accepts an early one.
func (s *Site) find(r *http.Request, name string, enough func(*repository) bool) (*repository, *refusal) {
	ns := r.URL.Query().Get("ns")
	if strings.EqualFold(ns, r.Host) {
		ns = ""
	}
	if repo := s.own[name]; repo != nil && ns == "" {
		return repo, nil
	}
	if repo := s.early.lookup(name, ns); repo != nil && enough(repo) && !isClosed(s.indexed) {
		return repo, nil
	}
	all, refused := s.imagesFor(r.Context(), name)
	if refused != nil {
		return nil, refused
	}
	switch repo := all.lookup(name, ns); {
	case repo != nil && (all.whole || enough(repo)):
		return repo, nil
	case !all.whole:
		return nil, unreadable(archives)
	case ns != "":
		name = fullName(ns, name)
	}
	return nil, refuse(http.StatusNotFound, "NAME_UNKNOWN", "no bundle holds %.300q; /v2/_catalog lists what there is", name)
}
