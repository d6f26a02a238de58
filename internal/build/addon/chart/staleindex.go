package chart

import (
	"context"
	"fmt"
	"net/url"
	"path"

	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/store"
)

// staleIndex returns the cause and the remedy for an archive that does not have the digest in its repository's index.
func (r *resolver) staleIndex(address string) string {
	const cause = "the repository's index.yaml disagrees with its archive, so have the owner of the repository or its mirror rebuild the index, " +
		"or if you trust the archive, "
	shown, query := address, ""
	if parsed, err := url.Parse(address); err == nil {
		// The path stays escaped, so that the address can be copied. The login and the query may be secret.
		shown = parsed.Scheme + "://" + parsed.Host + parsed.EscapedPath()
		if parsed.RawQuery != "" {
			query = " (with its query, which is not shown here)"
		}
	}
	if r.wanted.Local != nil {
		return fmt.Sprintf("%sdownload %s%s into the charts/ directory beside the Chart.yaml that asks for it", cause, shown, query)
	}
	return fmt.Sprintf("%sremove the add-on's repo and write `chart: %s`%s", cause, shown, query)
}

func (r *resolver) notAsListed(file lock.ChartFile, listed store.Digest) error {
	mismatch := &store.MismatchError{Want: store.Blob{Digest: listed}, Got: file.Blob()}
	return fmt.Errorf("%s: %w; %s", redact(file.URL), mismatch, r.staleIndex(file.URL))
}

// checkListed catches an index that lists the digest of another chart or version. If the store has that archive, it was
// taken with no download to compare it with.
func (r *resolver) checkListed(ctx context.Context, repo, name, version string, file lock.ChartFile) error {
	if isOCI(file.URL) {
		return nil
	}
	if c, err := open(r.Store, lock.Chart{ChartFile: file}); err == nil && c.name == path.Base(name) && (selector{exact: version}).allows(c.version) {
		return nil
	}
	served, err := r.download(ctx, repo, file.URL, "")
	if err != nil || served.Digest == file.Digest {
		return err
	}
	return r.notAsListed(served, file.Digest)
}
