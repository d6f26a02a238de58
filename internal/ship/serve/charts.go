package serve

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

const (
	// ChartsPath is the URL path of the Helm repository, and the prefix of each OCI chart's name.
	ChartsPath = "charts"
	// maxResource is larger than any resource that a cluster can store.
	maxResource = 4 << 20
)

// appendCharts extracts the chart from each HelmChart resource. The values, which may be private, are not served.
func appendCharts(ctx context.Context, charts []chart.Published, platforms []*bundle.Platform) ([]chart.Published, error) {
	seen := map[store.Blob]bool{}
	for _, p := range platforms {
		var resources []bundle.Entry
		for _, entry := range p.Entries {
			if path.Dir(entry.Path) == layout.ManifestsDir && len(entry.Parts) == 2 && entry.Size <= maxResource && !seen[entry.Parts[1]] {
				seen[entry.Parts[1]] = true
				resources = append(resources, entry)
			}
		}
		err := p.Contents(ctx, resources, func(entry bundle.Entry, r io.Reader) error {
			text, err := io.ReadAll(r)
			if err != nil {
				return err
			}
			cut := min(max(entry.Parts[0].Size, 0), int64(len(text)))
			head, body := text[:cut], text[cut:]
			if !bytes.HasSuffix(head, []byte(" chartContent: ")) {
				return nil
			}
			packed, err := base64.StdEncoding.AppendDecode(nil, body)
			if err != nil {
				return failure.Verification.Errorf("the chart in %s is not base64: %w", entry.Path, err)
			}
			published, err := chart.Publish(packed)
			if err != nil {
				return fmt.Errorf("the chart in %s: %w", entry.Path, err)
			}
			charts = append(charts, published)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return charts, nil
}

// addCharts serves charts as a Helm repository and as OCI artifacts. If two share a name and version, the last wins.
func (s *Site) addCharts(charts []chart.Published) error {
	fileName := func(c chart.Published) string { return c.Name + "-" + c.Version + ".tgz" }
	exact := func(c chart.Published) string { return c.Archive.Digest.Short() + "/" + fileName(c) }
	chosen := map[string]chart.Published{}
	for _, c := range charts {
		archive, repo := heldBlob(c.Archive.Data), s.own.at(ChartsPath+"/"+strings.ToLower(c.Name))
		repo.addManifest(c.Manifest)
		repo.blobs[c.Config.Digest], repo.blobs[archive.Digest] = heldBlob(c.Config.Data), archive
		repo.tags[strings.ReplaceAll(c.Version, "+", "_")] = c.Manifest.Digest
		s.files["/"+ChartsPath+"/"+fileName(c)] = file{"application/gzip", archive}
		s.files["/"+ChartsPath+"/"+exact(c)] = file{"application/gzip", archive}

		key := c.Name + " " + c.Version
		if old, ok := chosen[key]; ok && old.Archive.Digest != archive.Digest {
			s.log.Warnf("there are two charts %s, and the later one is served under that version; the earlier is at /%s/%s, and has the tag %s",
				key, ChartsPath, exact(old), repo.keep(old.Manifest.Digest))
		}
		chosen[key] = c
	}
	for _, key := range slices.Sorted(maps.Keys(chosen)) {
		s.Charts = append(s.Charts, chosen[key])
	}
	index, err := chart.RepositoryIndex(s.Charts, func(c chart.Published) string { return (&url.URL{Path: exact(c)}).String() })
	s.files["/"+ChartsPath+"/index.yaml"] = file{"application/yaml", heldBlob(index)}
	return err
}
