package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/scan"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/fetch"
)

func (r *resolver) cniPlugins(ctx context.Context, arch rke2.Arch) ([]lock.CNIPlugins, error) {
	wanted := r.profile.CNIPlugins
	if wanted == nil {
		return nil, nil
	}
	var pinned []lock.CNIPlugins
	for _, version := range slices.Sorted(slices.Values(append([]string{wanted.Version}, wanted.Keep...))) {
		address := rke2.CNIPluginsURL(version, arch)
		input, ok := r.kept(PartCNIPlugins, address)
		if !ok {
			var err error
			if input, err = r.pinWithChecksumFile(ctx, address); errors.Is(err, fetch.ErrNotFound) {
				return nil, fmt.Errorf("CNI plugins %s are not released for %s, or the mirror lacks them; check cniPlugins: %w", version, arch, err)
			} else if err != nil {
				return nil, err
			}
			if _, err := (scan.Archive{Input: input, Arch: arch}).Scan(ctx, r.Store); err != nil {
				return nil, err
			}
		}
		pinned = append(pinned, lock.CNIPlugins{Version: version, Input: input})
	}
	return pinned, nil
}

func (r *resolver) pinWithChecksumFile(ctx context.Context, address string) (lock.Input, error) {
	if err := r.mayPin(address); err != nil {
		return lock.Input{}, err
	}
	blob, err := r.Fetcher.Get(ctx, fetch.Item{URL: address + ".sha256", MaxSize: maxChecksums})
	if err != nil {
		return lock.Input{}, err
	}
	sums, err := r.checksums(lock.NewInput(address+".sha256", blob))
	if err != nil {
		return lock.Input{}, err
	}
	digest, ok := sums[path.Base(address)]
	if !ok {
		return lock.Input{}, failure.Verification.Errorf("%s.sha256 has no line for %s", address, path.Base(address))
	}
	return r.pin(ctx, PartCNIPlugins, fetch.Item{URL: address, Digest: digest, Advice: notAsListed(path.Base(address) + ".sha256")})
}

// files pins the URLs in the profile's files section, at the digests that the profile gives.
func (r *resolver) files(ctx context.Context, arch rke2.Arch) ([]lock.Input, error) {
	var pinned []lock.Input
	seen := map[string]profile.File{}
	for _, file := range r.profile.Files {
		if file.URL == "" {
			continue
		}
		address, _ := file.Download(arch)
		if other, ok := seen[address]; ok && other.Digest[arch] != file.Digest[arch] {
			return nil, failure.Input.Mark(file.At.Errorf("%s has another sha256 at %s; correct one of them", address, other.At))
		}
		seen[address] = file
		input, ok := r.pins[address]
		if !ok || input.Digest != file.Digest[arch] {
			if err := r.mayChange("%s with digest %s", address, file.Digest[arch]); err != nil {
				return nil, err
			}
			blob, err := r.Fetcher.Get(ctx, fetch.Item{URL: address, Digest: file.Digest[arch], MaxSize: maxDownload, Advice: notAsInProfile})
			if err != nil {
				return nil, file.At.Errorf("%s: %w", file.Path, err)
			}
			input = lock.NewInput(address, blob)
		}
		pinned = append(pinned, input)
	}
	slices.SortFunc(pinned, func(a, b lock.Input) int { return cmp.Compare(a.URL, b.URL) })
	return slices.Compact(pinned), nil
}

func inputAt(pinned []lock.Input, address string) lock.Input {
	return pinned[slices.IndexFunc(pinned, func(in lock.Input) bool { return in.URL == address })]
}
