package serve

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/store"
)

// The name is matched greedily, since it may hold a part such as "blobs" itself.
var registryRoute = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs|referrers|tags)/([^/]+)$`)

// registry answers the pull side of the OCI distribution API.
func (s *Site) registry(w http.ResponseWriter, r *http.Request) *refusal {
	switch r.URL.Path {
	case "/v2", "/v2/":
		sendJSON(w, http.StatusOK, "application/json", struct{}{})
		return nil
	case "/v2/_catalog":
		return s.listRepositories(w, r)
	}
	match := registryRoute.FindStringSubmatch(r.URL.Path)
	if match == nil || match[2] == "tags" && match[3] != "list" {
		return refuse(http.StatusNotFound, "UNSUPPORTED", "%.200q is not a pull endpoint of the distribution API", r.URL.Path)
	}
	name, kind, reference := match[1], match[2], match[3]
	digest, err := store.ParseDigest(reference)
	if err != nil && (kind == "blobs" || kind == "referrers" || strings.Contains(reference, ":")) {
		return refuse(http.StatusBadRequest, "DIGEST_INVALID", "%v", err)
	}
	repo, refused := s.find(r, name, func(repo *repository) bool { return repo.holds(kind, reference) })
	if refused != nil {
		return refused
	}
	switch kind {
	case "manifests":
		return s.sendManifest(w, r, repo, name, reference)
	case "blobs":
		if b := repo.blobs[digest]; b != nil {
			return s.send(w, r, "application/octet-stream", b)
		}
		return refuse(http.StatusNotFound, "BLOB_UNKNOWN", "%s has no blob %s", name, digest)
	case "referrers":
		listReferrers(w, r, repo.referrers[digest])
		return nil
	}
	tags, refused := page(w, r, slices.Sorted(maps.Keys(repo.tags)))
	if refused == nil {
		sendJSON(w, http.StatusOK, "application/json", struct {
			Name string   `json:"name"`
			Tags []string `json:"tags"`
		}{name, tags})
	}
	return refused
}

func (s *Site) sendManifest(w http.ResponseWriter, r *http.Request, repo *repository, name, reference string) *refusal {
	digest, tagged := repo.tags[reference]
	if !tagged {
		digest = store.Digest(reference)
	}
	if m, ok := repo.manifests[digest]; ok {
		return s.send(w, r, m.mediaType, m.content)
	}
	if names := repo.disputed[reference]; names != nil {
		return refuse(http.StatusNotFound, "MANIFEST_UNKNOWN", "%s:%s differs between registries; ask for %s", name, reference, strings.Join(names, " or "))
	}
	return refuse(http.StatusNotFound, "MANIFEST_UNKNOWN", "%s has no manifest %.200q; a bundle holds only the tags and architectures that it was built for", name, reference)
}

func listReferrers(w http.ResponseWriter, r *http.Request, referrers []oci.Descriptor) {
	listed := append([]oci.Descriptor{}, referrers...)
	// A media type has no spaces, so one here is a plus that the client did not escape.
	if wanted := strings.ReplaceAll(r.URL.Query().Get("artifactType"), " ", "+"); wanted != "" {
		w.Header().Set("OCI-Filters-Applied", "artifactType")
		listed = slices.DeleteFunc(listed, func(d oci.Descriptor) bool { return d.ArtifactType != wanted })
	}
	sendJSON(w, http.StatusOK, oci.MediaTypeIndex, oci.Index{SchemaVersion: 2, MediaType: oci.MediaTypeIndex, Manifests: listed})
}

func (s *Site) listRepositories(w http.ResponseWriter, r *http.Request) *refusal {
	if refused := await(r.Context(), s.indexed); refused != nil {
		return refused
	}
	if !s.all.whole || s.deferred.failed.Load() {
		return unreadable(archives)
	}
	all := slices.AppendSeq(slices.Collect(maps.Keys(s.own)), maps.Keys(s.all.named))
	all = append(all, s.deferred.names...)
	slices.Sort(all)
	names, refused := page(w, r, slices.Compact(all))
	if refused == nil {
		sendJSON(w, http.StatusOK, "application/json", struct {
			Repositories []string `json:"repositories"`
		}{names})
	}
	return refused
}

// page returns the part of sorted names that the parameters last and n choose, and links to the next.
func page(w http.ResponseWriter, r *http.Request, names []string) ([]string, *refusal) {
	query := r.URL.Query()
	start, found := slices.BinarySearch(names, query.Get("last"))
	if found {
		start++
	}
	names = append([]string{}, names[start:]...)
	if query.Get("n") == "" {
		return names, nil
	}
	n, err := strconv.Atoi(query.Get("n"))
	if err != nil || n < 0 {
		return nil, refuse(http.StatusBadRequest, "PAGINATION_NUMBER_INVALID", "n is %.40q; want a whole number", query.Get("n"))
	}
	if 0 < n && n < len(names) {
		query.Set("last", names[n-1])
		w.Header().Set("Link", "<"+(&url.URL{Path: r.URL.Path, RawQuery: query.Encode()}).String()+`>; rel="next"`)
	}
	return names[:min(n, len(names))], nil
}
