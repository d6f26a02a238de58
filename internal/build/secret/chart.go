package secret

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
)

// chartFiles searches a chart that lies beside the profile. A chart from a repository is published, and is not searched.
func (c *Check) chartFiles(ctx context.Context, a profile.Addon, loaded *chart.Chart, pinned lock.Chart) error {
	p := partOf(a, "chart", "chart "+a.Chart.Local.Name, chartRemedy)
	return c.remembered(ctx, p, fmt.Sprint(pinned.Digest, pinned.Folder), func() (*result, error) {
		s, files := newSearch(withSamples), loaded.OwnFiles()
		for _, name := range slices.Sorted(maps.Keys(files)) {
			rules, isSample := withSamples, samplePath.MatchString(name)
			// An archive may be a published chart that was saved, or the user's own folder after `helm package`.
			if isSample && !pinned.Folder {
				continue
			}
			if isSample || !pinned.Folder || strings.Contains("/"+name, "/crds/") {
				rules = keysOnly
			}
			err := s.under(name).within(rules).file(name, bytes.NewReader(files[name]))
			if err != nil {
				return nil, err
			}
		}
		return s.result, nil
	})
}
