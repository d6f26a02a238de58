package serve

import (
	"cmp"
	"encoding/json"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/store"
)

// repository is what one name under /v2/ offers. It does not change once a request can reach it.
type repository struct {
	tags      map[string]store.Digest
	manifests map[store.Digest]manifest
	blobs     map[store.Digest]*blob
	referrers map[store.Digest][]oci.Descriptor
	// disputed holds the tags on which the registries behind a shared path disagree, with the full names to ask for.
	disputed map[string][]string
}

type manifest struct {
	mediaType string
	content   *blob
}

// repositories maps names to repositories.
type repositories map[string]*repository

// at returns the named repository, and creates it if necessary.
func (all repositories) at(name string) *repository {
	if all[name] == nil {
		all[name] = &repository{
			tags: map[string]store.Digest{}, manifests: map[store.Digest]manifest{}, blobs: map[store.Digest]*blob{},
			referrers: map[store.Digest][]oci.Descriptor{}, disputed: map[string][]string{},
		}
	}
	return all[name]
}

// addManifest also lists m among the referrers of its subject, and reports whether it has one.
func (r *repository) addManifest(m oci.Content) (refers bool) {
	var inside oci.Manifest
	refers = json.Unmarshal(m.Data, &inside) == nil && inside.Subject != nil
	if _, known := r.manifests[m.Digest]; known {
		return refers
	}
	r.manifests[m.Digest] = manifest{m.MediaType, heldBlob(m.Data)}
	if refers {
		r.referrers[inside.Subject.Digest] = append(r.referrers[inside.Subject.Digest], oci.Descriptor{
			MediaType: m.MediaType, Digest: m.Digest, Size: m.Size,
			ArtifactType: cmp.Or(inside.ArtifactType, inside.Config.MediaType), Annotations: inside.Annotations,
		})
	}
	return refers
}

// keep tags content that has lost its tag to a later bundle, and returns the new tag.
func (r *repository) keep(digest store.Digest) string {
	tag := "bundler-" + digest.Short()
	r.tags[tag] = digest
	return tag
}

// holds reports whether the manifest or blob is here. It is false for a listing, which may still be incomplete.
func (r *repository) holds(kind, reference string) bool {
	_, tagged := r.tags[reference]
	_, isManifest := r.manifests[store.Digest(reference)]
	return kind == "manifests" && (tagged || isManifest) || kind == "blobs" && r.blobs[store.Digest(reference)] != nil
}
