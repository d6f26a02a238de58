package registry

import (
	"context"
	"encoding/json"
	"net/url"

	"github.com/bundler/bundler/internal/base/failure"
)

const maxTags = 100_000

// Tags lists the repository's tags.
func (r *Repository) Tags(ctx context.Context) ([]string, error) {
	tags, err := r.tags(ctx)
	return tags, r.describe("the tags of "+r.ref.Name(), err)
}

func (r *Repository) tags(ctx context.Context) ([]string, error) {
	if r.session == nil {
		return nil, failure.Input.Errorf("a file:// mirror cannot list them; give an exact version")
	}
	var tags []string
	for query := ""; len(tags) <= maxTags; {
		data, resp, err := r.get(ctx, r.session.url("tags", "list")+query, "application/json")
		if err != nil {
			return nil, err
		}
		var page struct {
			Tags []string `json:"tags"`
		}
		if err := json.Unmarshal(data, &page); err != nil {
			return nil, failure.Network.Errorf("the answer is not a list of tags; check that %s is a registry: %w", r.session.host, err)
		}
		tags = append(tags, page.Tags...)
		next := nextPage(&url.URL{}, resp.header)
		if next == nil || next.RawQuery == "" || "?"+next.RawQuery == query || len(page.Tags) == 0 {
			return tags, nil
		}
		// Only the link's query is used, so that it cannot send us to another host.
		query = "?" + next.RawQuery
	}
	return nil, failure.Network.Errorf("there are over %d; give an exact version", maxTags)
}
