package registry

import (
	"context"
	"net/http"
	"net/url"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/store"
)

// mountAll mounts one blob at a time, because each may need a new token that covers the repository it comes from.
func (to *destination) mountAll(ctx context.Context, holders map[store.Digest]*destination) error {
	var refused []oci.Descriptor
	for _, d := range to.wants {
		switch mounted, err := to.mount(ctx, d, holders[d.Digest].ref.Repository); {
		case err != nil:
			return err
		case mounted:
			to.mounted += d.Size
		default:
			refused = append(refused, d)
		}
	}
	to.wants = refused
	return nil
}

// mount asks the registry to link a blob from another of its repositories into this one.
func (r *Repository) mount(ctx context.Context, d oci.Descriptor, from string) (mounted bool, err error) {
	address := r.session.url("blobs", "uploads/") + "?" + url.Values{"mount": {string(d.Digest)}, "from": {from}}.Encode()
	err = r.client.fetcher.Retry(ctx, blobName(d), func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, nil)
		if err != nil {
			return err
		}
		resp, err := r.session.do(req)
		if statusOf(err) != 0 && !asksToWait(err) {
			return nil
		} else if err != nil {
			return err
		}
		discard(resp)
		mounted = resp.StatusCode == http.StatusCreated
		if begun, err := resp.Location(); !mounted && err == nil {
			// The registry began an upload instead. If cancelling it fails, it expires by itself.
			if req, err := http.NewRequestWithContext(ctx, http.MethodDelete, begun.String(), nil); err == nil {
				_, _, _ = r.call(req)
			}
		}
		return nil
	})
	return mounted, err
}
