package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/repos"
	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/internal/format/rpm/solve"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/fetch"
)

const maxMetadata = 2 << 30

func fileURL(repo repos.Repo, base, location string) (string, error) {
	address, err := rpm.FileURL(repo.URL, base, location)
	if err != nil {
		return "", fmt.Errorf("the repository %q: %w", repo.Name, err)
	}
	return address, nil
}

// catalog is what a repository offers for one architecture.
type catalog struct {
	repo     repos.Repo
	repomd   rpm.Repomd
	packages []*rpm.Package
}

// readCatalogs reads the repositories concurrently, and returns them in the order of set.
func (r *resolver) readCatalogs(ctx context.Context, set repos.Set, arch rke2.Arch) ([]catalog, error) {
	catalogs, errs := make([]catalog, len(set)), make([]error, len(set))
	var group sync.WaitGroup
	for i, repo := range set {
		catalogs[i].repo = repo
		if repo.URL != "" {
			group.Go(func() { errs[i] = r.readCatalog(ctx, &catalogs[i], arch) })
		}
	}
	group.Wait()
	return catalogs, cmp.Or(errs...)
}

func (r *resolver) readCatalog(ctx context.Context, c *catalog, arch rke2.Arch) (err error) {
	if c.repomd, err = r.readRepomd(ctx, c.repo); err != nil {
		return err
	}
	return r.readMetadata(ctx, c.repo, c.repomd.PrimaryBase, c.repomd.Primary, func(file io.Reader) error {
		return rpm.ReadPrimary(file, c.repomd.Primary, func(pkg rpm.Package) error {
			// RKE2's packages are taken only from Rancher's repositories.
			if runsOn(&pkg, arch) && (c.repo.IsRanchers() || !r.comesWithRKE2(pkg.Name)) {
				c.packages = append(c.packages, &pkg)
			}
			return nil
		})
	})
}

func (r *resolver) readRepomd(ctx context.Context, repo repos.Repo) (rpm.Repomd, error) {
	address := repo.URL + "/" + rpm.RepomdPath
	data, err := r.readSmall(ctx, fetch.Item{URL: address, MaxSize: rpm.MaxRepomdSize})
	if err != nil {
		return rpm.Repomd{}, fmt.Errorf("reading the repository %q: %w", repo.Name, err)
	}
	switch signature, err := r.readSmall(ctx, fetch.Item{URL: address + ".asc", MaxSize: repos.MaxKeySize}); {
	case err == nil:
		if err := repo.Keys.VerifyDetached(data, signature); err != nil {
			return rpm.Repomd{}, repo.Explain(address, err)
		}
	case !MayBeAbsent(err):
		return rpm.Repomd{}, err
	case repo.IsRanchers() && !errors.Is(err, fetch.ErrNotFound):
		return rpm.Repomd{}, fmt.Errorf("%s must be signed, and a mirror must copy repomd.xml.asc too: %w", address, err)
	case repo.IsRanchers():
		return rpm.Repomd{}, failure.Verification.Errorf("%s is not signed: there is no repomd.xml.asc beside it; a mirror must copy that file too", address)
	}
	repomd, err := rpm.ParseRepomd(data)
	if err != nil {
		return rpm.Repomd{}, fmt.Errorf("%s: %w", address, err)
	}
	return repomd, nil
}

// MayBeAbsent reports whether err is how a server says that it has no such file. S3 answers 403 unless the client may
// also list the bucket.
func MayBeAbsent(err error) bool {
	status, answered := errors.AsType[*fetch.StatusError](err)
	return errors.Is(err, fetch.ErrNotFound) || answered && status.Code == http.StatusForbidden
}

func (r *resolver) readMetadata(ctx context.Context, repo repos.Repo, base string, listed rpm.MetadataFile, read func(io.Reader) error) error {
	address, err := fileURL(repo, base, listed.Location)
	if err != nil {
		return err
	}
	digest, _ := listed.Checksum.Digest()
	blob, err := r.Fetcher.Get(ctx, fetch.Item{URL: address, Digest: digest, Size: listed.Size, MaxSize: maxMetadata, Advice: notAsListed("repomd.xml")})
	if err != nil {
		return err
	}
	return r.readStored(lock.NewInput(address, blob), read)
}

// fileLookup streams the file lists, which are large, when the solver asks for them.
func (r *resolver) fileLookup(ctx context.Context, catalogs []catalog) solve.FileLookup {
	return func(wanted map[string]bool) (map[*rpm.Package][]string, error) {
		lists := make([]map[string][]string, len(catalogs))
		group, ctx := errgroup.WithContext(ctx)
		for i, c := range catalogs {
			if c.repomd.Filelists.Location == "" {
				continue
			}
			group.Go(func() error {
				return r.readMetadata(ctx, c.repo, c.repomd.FilelistsBase, c.repomd.Filelists, func(file io.Reader) (err error) {
					lists[i], err = rpm.ReadFilelists(file, c.repomd.Filelists, wanted)
					return err
				})
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		held := map[*rpm.Package][]string{}
		for i, c := range catalogs {
			for _, pkg := range c.packages {
				if paths := lists[i][pkg.Checksum.Hex]; paths != nil {
					held[pkg] = paths
				}
			}
		}
		return held, nil
	}
}

// readSmall downloads a small file and returns its content, without pinning it.
func (r *resolver) readSmall(ctx context.Context, item fetch.Item) ([]byte, error) {
	blob, err := r.Fetcher.Get(ctx, item)
	if err != nil {
		return nil, err
	}
	return r.Store.Read(blob.Digest, item.MaxSize)
}

func (s Sources) readStored(input lock.Input, read func(io.Reader) error) error {
	file, err := s.Store.Open(input.Digest)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := read(file); err != nil {
		return fmt.Errorf("%s: %w", input.URL, err)
	}
	return nil
}
