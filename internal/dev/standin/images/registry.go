// Package images is a loopback registry that stands in for every public one, with small images in real formats.
package images

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/store"
)

// Registry serves images under their original names, as a mirror of "*". It is
// safe for concurrent use. Its methods panic at a reference that is malformed.
type Registry struct {
	// Injector counts requests and adds faults. Paths are /v2/<original name>/manifests/... and /blobs/....
	*faults.Injector
	URL string // set by Start

	mu        sync.Mutex
	content   map[string]oci.Content // by <name>/manifests/<tag or digest> and <name>/blobs/<digest>
	generated *Spec
	refusal   int // the status for an unknown repository, if not 404
}

// New returns an empty registry, which is an http.Handler.
func New() *Registry {
	r := &Registry{content: map[string]oci.Content{}}
	r.Injector = faults.New(http.HandlerFunc(r.serve))
	return r
}

// Start serves an empty registry until the test ends.
func Start(t testing.TB) *Registry {
	r := New()
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

// Mirror returns the value for --registry-mirror.
func (r *Registry) Mirror() string { return "*=" + r.URL }

// Generate makes every unknown tag exist from now on, as an image of spec.
// An unknown digest stays unknown, since no content can be made to fit it.
func (r *Registry) Generate(spec Spec) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.generated = &spec
}

// RefuseUnknown answers with status for a repository that has no content, as Docker Hub does with 401.
func (r *Registry) RefuseUnknown(status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusal = status
}

// refusalOf returns the status with which a path is refused, or 0.
func (r *Registry) refusalOf(path string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	name, _, isManifest := strings.Cut(path, "/manifests/")
	if r.refusal == 0 || !isManifest {
		return 0
	}
	for known := range r.content {
		if strings.HasPrefix(known, name+"/manifests/") {
			return 0
		}
	}
	return r.refusal
}

// Publish serves an image of spec under ref, moving its tag if it has one, and
// returns its digest, which depends on ref and spec alone.
func (r *Registry) Publish(ref string, spec Spec) store.Digest {
	parsed := parse(ref)
	return r.publish(mirrored(parsed), parsed.Tag, spec).Digest
}

func (r *Registry) publish(name, tag string, spec Spec) oci.Content {
	parts := spec.build(name + ":" + tag)
	r.put(name, tag, parts)
	return parts[len(parts)-1]
}

// Put serves any content in ref's repository, unchecked. The last gets ref's tag, if it has one.
func (r *Registry) Put(ref string, parts ...oci.Content) {
	parsed := parse(ref)
	r.put(mirrored(parsed), parsed.Tag, parts)
}

func (r *Registry) put(name, tag string, parts []oci.Content) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, part := range parts {
		kind := "/blobs/"
		if part.IsManifest() {
			kind = "/manifests/"
		}
		r.content[name+kind+string(part.Digest)] = part
	}
	if tag != "" {
		r.content[name+"/manifests/"+tag] = parts[len(parts)-1]
	}
}

func parse(ref string) imageref.Reference { return must(imageref.Parse(ref)) }

func mirrored(ref imageref.Reference) string { return strings.ReplaceAll(ref.Name(), ":", "-") }

var tagPath = regexp.MustCompile(`^(.+)/manifests/([^:/]+)$`)

func (r *Registry) serve(w http.ResponseWriter, req *http.Request) {
	path := strings.TrimPrefix(req.URL.Path, "/v2/")
	r.mu.Lock()
	content, found := r.content[path]
	generated := r.generated
	r.mu.Unlock()
	if match := tagPath.FindStringSubmatch(path); !found && generated != nil && match != nil {
		content, found = r.publish(match[1], match[2], *generated), true
	}
	switch refusal := r.refusalOf(path); {
	case req.Method != http.MethodGet && req.Method != http.MethodHead:
		http.Error(w, `{"errors":[{"code":"UNSUPPORTED","message":"read-only"}]}`, http.StatusMethodNotAllowed)
	case path == "":
	case refusal != 0:
		http.Error(w, `{"errors":[{"code":"UNAUTHORIZED","message":"authentication required"}]}`, refusal)
	case !found && strings.Contains(path, "/blobs/"):
		http.Error(w, `{"errors":[{"code":"BLOB_UNKNOWN","message":"blob unknown"}]}`, http.StatusNotFound)
	case !found:
		http.Error(w, `{"errors":[{"code":"MANIFEST_UNKNOWN","message":"manifest unknown"}]}`, http.StatusNotFound)
	default:
		w.Header().Set("Content-Type", content.MediaType)
		w.Header().Set("Docker-Content-Digest", string(content.Digest))
		http.ServeContent(w, req, "", time.Time{}, bytes.NewReader(content.Data))
	}
}
