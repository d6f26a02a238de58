package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

const maxCachedBytes = 16 << 20

var acceptManifests = strings.Join([]string{oci.MediaTypeIndex, oci.MediaTypeManifest, oci.MediaTypeDockerIndex, oci.MediaTypeDockerManifest}, ", ")

// Repository is an oci.Source and an oci.Signable. It is safe for concurrent use.
type Repository struct {
	client *Client
	ref    imageref.Reference
	mirror *place
	// session is nil when the mirror is a directory.
	session *session

	// manifests is a cache, because callers read each one several times and registries limit the rate of such requests.
	mu          sync.Mutex
	manifests   map[store.Digest][]byte
	cachedBytes int
}

// describe adds what was wanted, and where it was looked for, to err.
func (r *Repository) describe(what string, err error) error {
	switch {
	case err == nil:
		return nil
	case r.mirror != nil:
		return fmt.Errorf("%s (mirrored at %s): %w", what, r.mirror, err)
	}
	return fmt.Errorf("%s: %w", what, err)
}

// absent makes an error match both ErrNotFound and fs.ErrNotExist.
type absent struct{ error }

func (e absent) Unwrap() []error { return []error{e.error, ErrNotFound, fs.ErrNotExist} }

func markAbsent(err error) error {
	if errors.Is(err, ErrNotFound) || errors.Is(err, oci.ErrNoMatch) || errors.Is(err, fs.ErrNotExist) {
		return absent{err}
	}
	return err
}

func (r *Repository) layout() (*oci.Layout, error) { return oci.OpenLayout(r.mirror.path) }

// Resolve returns what the reference names: its digest, else its tag, else latest. The digest is computed from the
// bytes, never taken from the registry.
func (r *Repository) Resolve(ctx context.Context) (oci.Descriptor, error) {
	d, err := r.resolve(ctx)
	if errors.Is(err, ErrNotFound) {
		err = fmt.Errorf("%w; check the repository's name and the tag", err)
	}
	return d, r.describe(r.ref.String(), err)
}

func (r *Repository) resolve(ctx context.Context) (oci.Descriptor, error) {
	selector := cmp.Or(string(r.ref.Digest), r.ref.Tag, oci.DefaultTag)
	if r.session != nil {
		m, err := r.manifest(ctx, selector)
		return m.Descriptor, err
	}
	layout, err := r.layout()
	if err != nil {
		return oci.Descriptor{}, markAbsent(err)
	}
	d, err := layout.Resolve(ctx, selector)
	if err != nil {
		return d, markAbsent(err)
	}
	_, err = oci.ReadAll(ctx, layout, d, oci.MaxManifestSize)
	return d, err
}

// errNotManifest reports an answer that no client could use as a manifest.
var errNotManifest = errors.New("the answer is not an OCI or Docker v2 manifest")

// manifest downloads a manifest or an index, by tag or by digest. It verifies a digest.
func (r *Repository) manifest(ctx context.Context, selector string) (oci.Content, error) {
	data, resp, err := r.get(ctx, r.session.url("manifests", selector), acceptManifests)
	if err != nil {
		return oci.Content{}, err
	}
	contentType, _, _ := mime.ParseMediaType(resp.header.Get("Content-Type"))
	d := oci.Describe(contentType, data)
	if want, err := store.ParseDigest(selector); err == nil && want != d.Digest {
		return oci.Content{}, &store.MismatchError{Want: store.Blob{Digest: want}, Got: d.Blob()}
	}
	var inside struct {
		SchemaVersion int    `json:"schemaVersion"`
		MediaType     string `json:"mediaType"`
		ArtifactType  string `json:"artifactType"`
	}
	err = json.Unmarshal(data, &inside)
	d.MediaType, d.ArtifactType = cmp.Or(inside.MediaType, contentType), inside.ArtifactType
	if err == nil && inside.SchemaVersion == 1 {
		return oci.Content{}, failure.Input.Errorf("it is in Docker's schema 1, which containerd cannot import; use a later version, or push it again with a current tool")
	}
	if err != nil || inside.SchemaVersion != 2 || !d.IsManifest() {
		return oci.Content{}, failure.Network.Errorf("%w, but %.80q; check that %s is a registry", errNotManifest, d.MediaType, r.session.host)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.manifests == nil || r.cachedBytes > maxCachedBytes {
		r.manifests, r.cachedBytes = map[store.Digest][]byte{}, 0
	}
	r.manifests[d.Digest] = data
	r.cachedBytes += len(data)
	return oci.Content{Descriptor: d, Data: data}, nil
}

// reply describes the response that carried a document.
type reply struct {
	header http.Header
	from   *url.URL // after any redirects
}

// get downloads a small document.
func (r *Repository) get(ctx context.Context, address, accept string) (data []byte, last reply, err error) {
	err = r.client.fetcher.Retry(ctx, r.ref.Name(), func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if err != nil {
			return err
		}
		req.Header.Set("Accept", accept)
		resp, err := r.session.do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		last = reply{resp.Header, resp.Request.URL}
		data, err = bytesize.ReadAll(resp.Body, oci.MaxManifestSize)
		if errors.Is(err, bytesize.ErrTooLarge) {
			return failure.Network.Errorf("%w: it is over the limit of %d MiB", errNotManifest, oci.MaxManifestSize>>20)
		}
		return err
	})
	if errors.Is(err, ErrNotFound) {
		err = absent{err}
	}
	return data, last, err
}

// Open implements oci.Source. A blob's stream resumes after a cut.
func (r *Repository) Open(ctx context.Context, d oci.Descriptor) (io.ReadCloser, error) {
	if err := d.Check(); err != nil {
		return nil, err
	}
	body, err := r.open(ctx, d)
	return body, r.describe(r.ref.Name(), err)
}

func (r *Repository) open(ctx context.Context, d oci.Descriptor) (io.ReadCloser, error) {
	if r.session == nil {
		layout, err := r.layout()
		if err != nil {
			return nil, markAbsent(err)
		}
		body, err := layout.Open(ctx, d)
		return body, markAbsent(err)
	}
	if !d.IsManifest() {
		return r.openBlob(ctx, d)
	}
	r.mu.Lock()
	data, known := r.manifests[d.Digest]
	r.mu.Unlock()
	if !known {
		m, err := r.manifest(ctx, string(d.Digest))
		if err != nil {
			return nil, err
		}
		data = m.Data
	}
	return oci.Verified(ctx, io.NopCloser(bytes.NewReader(data)), d.Blob(), r.ref.Name()), nil
}

// damagedBlob is the only explanation for a mismatch, because a blob is requested by its digest.
const damagedBlob = "the registry's or the mirror's copy is damaged; have it repaired, or try another mirror"

// Item describes a config or a layer, so that a Fetcher can download it into its store. It makes no request.
func (r *Repository) Item(_ context.Context, name string, blob store.Blob) (fetch.Item, error) {
	if err := (oci.Descriptor{Digest: blob.Digest, Size: blob.Size}).Check(); err != nil {
		return fetch.Item{}, err
	}
	item := fetch.Item{Name: name, Digest: blob.Digest, Size: blob.Size, Advice: damagedBlob}
	if r.session == nil {
		item.URL = (&url.URL{Scheme: "file", Path: oci.BlobPath(r.mirror.path, blob.Digest)}).String()
	} else {
		item.URL, item.Transport = r.session.url("blobs", string(blob.Digest)), r.session
	}
	return item, nil
}
