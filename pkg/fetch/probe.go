package fetch

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
)

const maxRedirectBody = 4 << 10

// Size returns the item's size, from the store or the server's headers. It downloads the item only if neither has it.
func (f *Fetcher) Size(ctx context.Context, it Item) (int64, error) {
	if f.store != nil && it.Digest != "" {
		if blob, ok := f.store.Stat(it.Digest); ok {
			return blob.Size, nil
		}
	}
	src, err := f.locate(it)
	if err != nil {
		return 0, err
	}
	var size int64
	err = f.Retry(ctx, it.label(), func(ctx context.Context) (err error) {
		// Many servers refuse HEAD, as does a URL that was signed for GET.
		size, err = src.probe(ctx, http.MethodHead, nil)
		if status, ok := errors.AsType[*StatusError](err); size <= 0 && (err == nil || ok && status.RetryAfter == 0) {
			size, err = src.probe(ctx, http.MethodGet, http.Header{"Range": {"bytes=0-0"}})
		}
		return err
	})
	switch {
	case err != nil:
		return 0, src.describe(err)
	case it.MaxSize > 0 && size > it.MaxSize:
		return 0, src.describe(it.tooLarge())
	case size > 0:
		return size, nil
	}
	blob, err := f.Get(ctx, it)
	return blob.Size, err
}

// probe returns a size below 1 if the answer gives none.
func (s *source) probe(ctx context.Context, method string, header http.Header) (int64, error) {
	resp, err := s.send(ctx, method, header, nil)
	if err != nil {
		return 0, err
	}
	defer discard(resp)
	// An HTML page may be a proxy's login page, whose length is not the file's. Only a download can tell.
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") && CheckResponse(resp) == nil {
		return 0, nil
	}
	switch resp.StatusCode {
	case http.StatusOK:
		return resp.ContentLength, nil
	case http.StatusPartialContent:
		_, total, _ := contentRange(resp.Header)
		return total, nil
	case http.StatusRequestedRangeNotSatisfiable: // an empty file
		return 0, nil
	}
	return 0, CheckResponse(resp)
}

// Redirect returns the URL to which address redirects, without its query, and does not request that URL. It follows
// redirects that keep the path, such as from http to https. A static mirror cannot redirect, so if the response is a
// short text, Redirect returns that, trimmed.
func (f *Fetcher) Redirect(ctx context.Context, address string) (string, error) {
	src, err := f.locate(Item{URL: address})
	if err != nil {
		return "", err
	}
	samePath := func(from, to *url.URL) bool {
		return strings.TrimRight(from.Path, "/") == strings.TrimRight(to.Path, "/")
	}
	var target string
	err = f.Retry(ctx, src.label(), func(ctx context.Context) error {
		resp, err := src.send(ctx, http.MethodGet, nil, samePath)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		target, err = redirectTarget(resp)
		return err
	})
	return target, src.describe(err)
}

func redirectTarget(resp *http.Response) (string, error) {
	if to, err := resp.Location(); err == nil && isRedirect(resp) {
		return redact(to), nil
	}
	if err := CheckResponse(resp); err != nil {
		return "", err
	}
	body, err := textfile.Read(resp.Body, maxRedirectBody)
	if err != nil && !errors.Is(err, bytesize.ErrTooLarge) {
		return "", err
	}
	text := strings.TrimSpace(string(body))
	if text == "" || looksLikeHTML(body) {
		return "", failure.Network.Errorf("the answer is neither a redirect nor a short text; on a static mirror, save the redirect's target as this file")
	}
	return text, nil
}
