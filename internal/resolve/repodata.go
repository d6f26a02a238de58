package resolve

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/lock"
	"github.com/bundler/bundler/internal/repos"
	"github.com/bundler/bundler/internal/rpm"
	"github.com/bundler/bundler/pkg/fetch"
)

const maxPrimary = 2 << 30

func fileURL(repo repos.Repo, location string) string {
	return repo.URL + (&url.URL{Path: "/" + location}).EscapedPath()
}

// readRepo streams a repository's packages. They can be trusted only once it has returned nil.
func (r *resolver) readRepo(ctx context.Context, repo repos.Repo, visit func(rpm.Package) error) error {
	address := fileURL(repo, "repodata/repomd.xml")
	data, err := r.document(ctx, address, rpm.MaxRepomdSize)
	if err != nil {
		return fmt.Errorf("reading the repository %q: %w", repo.Name, err)
	}
	signature, err := r.document(ctx, address+".asc", repos.MaxKeySize)
	if errors.Is(err, fetch.ErrNotFound) {
		return failure.Verification.Errorf("%s is not signed: there is no repomd.xml.asc beside it; a mirror must copy that file too", address)
	} else if err != nil {
		return err
	}
	if err := repo.Keys.VerifyDetached(data, signature); err != nil {
		return repo.Explain(address, err)
	}
	repomd, err := rpm.ParseRepomd(data)
	if err != nil {
		return fmt.Errorf("%s: %w", address, err)
	}

	address = fileURL(repo, repomd.Primary.Location)
	digest, _ := repomd.Primary.Checksum.Digest()
	blob, err := r.Fetcher.Get(ctx, fetch.Item{URL: address, Digest: digest, Size: repomd.Primary.Size, MaxSize: maxPrimary})
	if err != nil {
		return err
	}
	file, err := r.Store.Open(blob.Digest)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := rpm.ReadPrimary(file, repomd.Primary, visit); err != nil {
		return fmt.Errorf("%s: %w", address, err)
	}
	return nil
}

// document downloads a small file that changes over time, and so is never pinned.
func (r *resolver) document(ctx context.Context, address string, limit int64) ([]byte, error) {
	blob, err := r.Fetcher.Get(ctx, fetch.Item{URL: address, MaxSize: limit})
	if err != nil {
		return nil, err
	}
	return r.Store.Read(blob.Digest, limit)
}

func (r *resolver) checkStored(input lock.Input, checksum rpm.Checksum) error {
	file, err := r.Store.Open(input.Digest)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := checksum.Verify(file); err != nil {
		return fmt.Errorf("%s: %w", input.URL, err)
	}
	return nil
}
