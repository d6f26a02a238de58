package publisher

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/sigstore/sigstore-go/pkg/tuf"
	"github.com/theupdateframework/go-tuf/v2/metadata"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

const trustedRootTarget = "trusted_root.json"

// Repository is a TUF repository that publishes a trusted root.
type Repository struct {
	URL string
	// Keys is a root.json of the repository, of any age, from which its present keys are followed.
	Keys []byte
}

// Sigstore returns the repository of Sigstore's public instance.
func Sigstore() Repository { return Repository{tuf.DefaultMirror, tuf.DefaultRoot()} }

// Published reports whether an address is one that TrustedRoot returns.
func (r Repository) Published(address string) bool {
	return strings.HasPrefix(address, r.URL+"/targets/")
}

// TrustedRoot downloads the present trusted root, and checks it against the repository's keys. The address that it
// returns names the content, so a build from the lock need not ask the repository which is current.
func (r Repository) TrustedRoot(ctx context.Context, fetcher *fetch.Fetcher) (address string, content []byte, err error) {
	client, err := tuf.New(&tuf.Options{RepositoryBaseURL: r.URL, Root: r.Keys, DisableLocalCache: true, Fetcher: tufFetcher{ctx, fetcher}})
	if err == nil {
		content, err = client.GetTarget(trustedRootTarget)
	}
	if _, known := failure.KindOf(err); err != nil && !known && ctx.Err() == nil {
		err = failure.Verification.Mark(err)
	}
	return r.URL + "/targets/" + store.BlobOf(content).Digest.Hex() + "." + trustedRootTarget, content, err
}

// tufFetcher has TUF's requests obey the mirrors, proxies and retries of every other download.
type tufFetcher struct {
	ctx     context.Context
	fetcher *fetch.Fetcher
}

func (f tufFetcher) DownloadFile(address string, limit int64, _ time.Duration) ([]byte, error) {
	file, err := f.fetcher.GetTemp(f.ctx, fetch.Item{URL: address, MaxSize: limit})
	if errors.Is(err, fetch.ErrNotFound) && strings.HasSuffix(address, ".root.json") {
		// This is how TUF learns that it has reached the newest keys.
		return nil, &metadata.ErrDownloadHTTP{StatusCode: http.StatusNotFound, URL: address}
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}
