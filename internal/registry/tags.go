package registry

import (
	"context"
	"encoding/json"
	"net/url"
	"strings"

	"github.com/bundler/bundler/internal/failure"
)

const maxTags = 100_000

// Tags lists the repository's tags.
func (r *Repository) Tags(ctx context.Context) ([]string, error) {
	tags, err := r.tags(ctx)
	return tags, r.describe("the tags of "+r.ref.Name(), err)
}

func (r *Repository) tags(ctx context.Context) ([]string, error) {
	if r.session == nil {
		return nil, failure.Input.Errorf("a folder mirror cannot list them; give an exact version")
	}
	var tags []string
	for query := ""; len(tags) <= maxTags; {
		data, header, err := r.get(ctx, r.session.url("tags", "list")+query, "application/json")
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
		next := nextQuery(header.Get("Link"))
		if next == "" || next == query || len(page.Tags) == 0 {
			return tags, nil
		}
		query = next
	}
	return nil, failure.Network.Errorf("there are over %d; give an exact version", maxTags)
}

// nextQuery takes only the query of a Link header, so that no page is asked of another host.
func nextQuery(link string) string {
	target, _, _ := strings.Cut(strings.TrimPrefix(link, "<"), ">")
	if next, err := url.Parse(target); err == nil && next.RawQuery != "" {
		return "?" + next.RawQuery
	}
	return ""
}
