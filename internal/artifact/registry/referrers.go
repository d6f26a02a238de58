package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// Signatures implements oci.Source. It reads both the referrers API and the fallback tag, since a registry may have
// gained the API after a signing. It fetches every manifest, as cosign's listing gives its signatures another type.
func (r *Repository) Signatures(ctx context.Context, subject oci.Descriptor) ([]oci.Descriptor, error) {
	if err := subject.Check(); err != nil {
		return nil, err
	}
	found, err := r.signatures(ctx, subject)
	return found, r.describe("listing the signatures in "+r.ref.Name(), err)
}

func (r *Repository) signatures(ctx context.Context, subject oci.Descriptor) ([]oci.Descriptor, error) {
	if r.session == nil {
		layout, err := r.layout()
		if err != nil {
			return nil, err
		}
		return layout.Signatures(ctx, subject)
	}
	listed, _, err := r.referrers(ctx, subject.Digest)
	if err != nil {
		return nil, err
	}
	fallback, err := r.optional(ctx, oci.ReferrersTag(subject.Digest))
	if err != nil {
		return nil, err
	}
	tagged, _ := parseListing(fallback.Data)
	listed = append(listed, tagged...)
	slices.Sort(listed)
	listed = slices.Compact(listed)
	if len(listed) > oci.MaxReferrers {
		return nil, tooManyReferrers(subject.Digest)
	}
	var found []oci.Descriptor
	for _, digest := range listed {
		m, err := r.optional(ctx, string(digest))
		if err != nil {
			return nil, err
		}
		var referrer struct {
			Subject oci.Descriptor `json:"subject"`
		}
		if json.Unmarshal(m.Data, &referrer) == nil && referrer.Subject.Digest == subject.Digest {
			found = append(found, m.Descriptor)
		}
	}
	for _, tag := range oci.LegacyTags(subject.Digest) {
		legacy, err := r.optional(ctx, tag)
		if err != nil {
			return nil, err
		}
		if legacy.Data != nil {
			found = append(found, legacy.Descriptor)
		}
	}
	return found, nil
}

func tooManyReferrers(subject store.Digest) error {
	return failure.Verification.Errorf("more than %d manifests refer to %s; remove some", oci.MaxReferrers, subject)
}

// optional returns no content for a manifest that is absent or of a kind that we do not know.
func (r *Repository) optional(ctx context.Context, selector string) (oci.Content, error) {
	m, err := r.manifest(ctx, selector)
	if errors.Is(err, ErrNotFound) || errors.Is(err, errNotManifest) {
		return oci.Content{}, nil
	}
	return m, err
}

// parseListing returns the SHA-256 digests in an index. It skips unusable entries, which other tools may have written.
func parseListing(data []byte) (digests []store.Digest, isIndex bool) {
	var index struct {
		SchemaVersion int `json:"schemaVersion"`
		Manifests     []struct {
			Digest string `json:"digest"`
		} `json:"manifests"`
	}
	if json.Unmarshal(data, &index) != nil {
		return nil, false
	}
	for _, entry := range index.Manifests {
		if digest, err := store.ParseDigest(entry.Digest); err == nil {
			digests = append(digests, digest)
		}
	}
	return digests, index.SchemaVersion == 2
}

var nextLink = regexp.MustCompile(`<([^>]*)>[^,<]*\brel="?next\b`)

// referrers asks the referrers API, if the registry has it.
func (r *Repository) referrers(ctx context.Context, subject store.Digest) (digests []store.Digest, supported bool, err error) {
	address := r.session.base.JoinPath("referrers", string(subject))
	for page := 0; page <= oci.MaxReferrers && len(digests) <= oci.MaxReferrers; page++ {
		data, resp, err := r.get(ctx, address.String(), oci.MediaTypeIndex)
		listed, isIndex := parseListing(data)
		switch {
		case page == 0 && (lacksEndpoint(err) || err == nil && !isIndex):
			return nil, false, nil
		case err != nil:
			return nil, false, err
		}
		digests = append(digests, listed...)
		// After a redirect, the link is relative to the second registry.
		address = nextPage(resp.from, resp.header)
		if address == nil {
			return digests, true, nil
		}
	}
	return nil, false, tooManyReferrers(subject)
}

func nextPage(current *url.URL, header http.Header) *url.URL {
	for _, link := range header.Values("Link") {
		if match := nextLink.FindStringSubmatch(link); match != nil {
			next, _ := current.Parse(match[1])
			return next
		}
	}
	return nil
}

// lacksEndpoint reports whether err is one of the ways in which registries and their proxies refuse an unknown path. If
// access is really denied, the request for the fallback tag fails too and reports it.
func lacksEndpoint(err error) bool {
	return slices.Contains([]int{
		http.StatusNotFound, http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden,
		http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusNotImplemented,
	}, statusOf(err))
}

// listReferrers adds pushed manifests to subject's fallback tag, unless the registry has the referrers API.
func (r *Repository) listReferrers(ctx context.Context, subject store.Digest, manifests []oci.Descriptor) error {
	if len(manifests) == 0 {
		return nil
	}
	if _, supported, err := r.referrers(ctx, subject); err != nil || supported {
		return err
	}
	return r.updateTag(ctx, oci.ReferrersTag(subject), func(old oci.Content) (oci.Content, error) {
		if old.Data == nil {
			old.MediaType, old.Data = oci.MediaTypeIndex, fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q}`, oci.MediaTypeIndex)
		}
		if old.MediaType != oci.MediaTypeIndex {
			return old, failure.Input.Errorf("it must list the signatures, but holds a %s; remove it", old.MediaType)
		}
		listed, _ := parseListing(old.Data)
		missing := slices.DeleteFunc(slices.Clone(manifests), func(d oci.Descriptor) bool { return slices.Contains(listed, d.Digest) })
		if len(missing) == 0 {
			return old, nil
		}
		data, err := oci.AppendToIndex(old.Data, missing...)
		return oci.NewContent(oci.MediaTypeIndex, data), err
	})
}

// updateTag applies change until it has nothing left to change. Registries have no compare-and-swap, so reading back is
// the only way to see that another writer has replaced our update.
func (r *Repository) updateTag(ctx context.Context, tag string, change func(old oci.Content) (oci.Content, error)) error {
	const attempts = 5
	r.client.tagging.Lock()
	defer r.client.tagging.Unlock()
	for attempt := 0; ; attempt++ {
		old, err := r.manifest(ctx, tag)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		updated, err := change(old)
		switch {
		case err != nil:
			return fmt.Errorf("tag %s: %w", tag, err)
		case updated.Digest == old.Digest:
			return nil
		case attempt == attempts:
			return failure.Network.Errorf("tag %s, which lists the signatures, did not keep our update; try again when nothing else is signing", tag)
		}
		if err := r.putManifest(ctx, tag, updated); err != nil {
			return err
		}
	}
}
