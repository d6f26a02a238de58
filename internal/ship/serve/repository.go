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
	// legacy has the signatures under each of cosign's tags.
	legacy map[string]oci.Manifest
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
			referrers: map[store.Digest][]oci.Descriptor{}, legacy: map[string]oci.Manifest{}, disputed: map[string][]string{},
		}
	}
	return all[name]
}

// addManifest also lists m among the referrers of its subject, if it has one.
func (r *repository) addManifest(m oci.Content) {
	if _, known := r.manifests[m.Digest]; known {
		return
	}
	r.manifests[m.Digest] = manifest{m.MediaType, heldBlob(m.Data)}
	var inside oci.Manifest
	if json.Unmarshal(m.Data, &inside) == nil && inside.Subject != nil {
		r.referrers[inside.Subject.Digest] = append(r.referrers[inside.Subject.Digest], oci.Descriptor{
			MediaType: m.MediaType, Digest: m.Digest, Size: m.Size,
			ArtifactType: cmp.Or(inside.ArtifactType, inside.Config.MediaType), Annotations: inside.Annotations,
		})
	}
}

// addSignatures offers the manifests of signatures, by what they sign.
func (r *repository) addSignatures(signatures map[store.Digest][]oci.Content) error {
	for subject, manifests := range signatures {
		for _, m := range manifests {
			r.addManifest(m)
			if a, _ := m.AttachedTo(subject); a.Tag != "" {
				if err := r.tagLegacy(a.Tag, m); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// tagLegacy merges a manifest into the one that a tag has, since all legacy signatures of a subject share that tag.
func (r *repository) tagLegacy(tag string, m oci.Content) error {
	var more oci.Manifest
	if err := json.Unmarshal(m.Data, &more); err != nil {
		return err
	}
	config, merged, err := oci.MergeLegacy(r.legacy[tag], more)
	if err != nil || merged.Data == nil {
		return err
	}
	r.addManifest(merged)
	r.tags[tag], r.blobs[config.Digest] = merged.Digest, heldBlob(config.Data)
	r.legacy[tag] = oci.Manifest{Layers: append(r.legacy[tag].Layers, more.Layers...)}
	return nil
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
