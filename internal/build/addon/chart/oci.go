package chart

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/store"
)

const (
	mediaTypeChart       = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	mediaTypeLegacyChart = "application/tar+gzip"
	mediaTypeProvenance  = "application/vnd.cncf.helm.chart.provenance.v1.prov"
)

// withTag adds version to address as its tag, unless it has one. Like Helm, it writes "+" as "_", which tags allow.
func withTag(address, version string) string {
	if !strings.Contains(path.Base(address), ":") {
		address += ":" + version
	}
	return strings.ReplaceAll(address, "+", "_")
}

func (r *resolver) repository(address string) (*registry.Repository, error) {
	ref, err := imageref.Parse(address)
	if err != nil {
		return nil, err
	}
	return r.Registries.Repository(ref, registryLogin(imageref.CanonicalHost(ref.Registry))), nil
}

func (r *resolver) findInRegistry(ctx context.Context, address string, want selector) (version string, file lock.ChartFile, err error) {
	list := func() ([]string, error) { return r.tags(ctx, address) }
	return locateInRegistry(address, want, list, func(tagged string) (lock.ChartFile, error) { return r.pull(ctx, tagged, "") })
}

// locateInRegistry calls get with the address of the version that want selects.
func locateInRegistry(address string, want selector, list func() ([]string, error), get func(tagged string) (lock.ChartFile, error)) (version string, file lock.ChartFile, err error) {
	var missing error
	if want.exact != "" {
		// Try the tag directly first, because some registries allow a pull but not a listing of tags.
		for _, version := range []string{want.exact, otherSpelling(want.exact)} {
			file, err = get(withTag(address, version))
			if !errors.Is(err, registry.ErrNotFound) {
				return version, file, err
			}
			if want.constraint == "" {
				missing = cmp.Or(missing, err)
			}
		}
	}
	tags, err := list()
	if err != nil {
		return "", file, cmp.Or(missing, err)
	}
	if version, err = want.chooseTag(path.Base(address), tags); err != nil {
		return "", file, err
	}
	file, err = get(withTag(address, version))
	return version, file, err
}

// tags lists the tags of a chart, written as versions.
func (r *resolver) tags(ctx context.Context, address string) ([]string, error) {
	repository, err := r.repository(address)
	if err != nil {
		return nil, err
	}
	tags, err := repository.Tags(ctx)
	for i, tag := range tags {
		tags[i] = strings.ReplaceAll(tag, "_", "+")
	}
	// A tag such as 20250101 or 2 would parse as a version, and sort as the newest.
	return slices.DeleteFunc(tags, func(tag string) bool { return strings.Count(tag, ".") < 2 }), err
}

// pull downloads a chart. promised, if set, must be the digest of its archive or its manifest.
func (r *resolver) pull(ctx context.Context, address string, promised store.Digest) (lock.ChartFile, error) {
	file, manifest, err := r.chartLayer(ctx, address)
	switch {
	case err != nil:
		return file, err
	case promised != "" && promised != file.Digest && promised != manifest:
		return file, r.notAsListed(file, promised)
	}
	return file, r.pullLayer(ctx, file)
}

// chartLayer finds the layer that holds a chart's archive.
func (r *resolver) chartLayer(ctx context.Context, address string) (file lock.ChartFile, manifestDigest store.Digest, err error) {
	file, manifestDigest, err = r.layer(ctx, address, mediaTypeChart, mediaTypeLegacyChart)
	if err == nil && file.Digest == "" {
		err = failure.Input.Errorf("%s is not a Helm chart, since it has no layer of type %s; check the name", address, mediaTypeChart)
	}
	return file, manifestDigest, err
}

// layer finds the first layer with one of mediaTypes. If there is none, file.Digest is "".
func (r *resolver) layer(ctx context.Context, address string, mediaTypes ...string) (file lock.ChartFile, manifestDigest store.Digest, err error) {
	repository, err := r.repository(address)
	if err != nil {
		return file, "", err
	}
	top, err := repository.Resolve(ctx)
	if err != nil {
		return file, "", err
	}
	data, err := oci.ReadAll(ctx, repository, top, oci.MaxManifestSize)
	if err != nil {
		return file, "", err
	}
	var manifest oci.Manifest
	if err := json.Unmarshal(data, &manifest); err != nil {
		return file, "", failure.Verification.Errorf("%s has a malformed manifest; push the chart again: %w", address, err)
	}
	for _, layer := range manifest.Layers {
		if slices.Contains(mediaTypes, layer.MediaType) {
			return lock.ChartFile{URL: address, Size: layer.Size, Digest: layer.Digest}, top.Digest, nil
		}
	}
	return file, top.Digest, nil
}

func (r *resolver) pullLayer(ctx context.Context, file lock.ChartFile) error {
	if file.Size > maxArchive {
		return failure.Input.Errorf("%s has %s, and the limit for a chart is %s; check the name", file.URL, bytesize.Size(file.Size), bytesize.Size(maxArchive))
	}
	repository, err := r.repository(file.URL)
	if err != nil {
		return err
	}
	item, err := repository.Item(ctx, path.Base(file.URL), file.Blob())
	if err != nil {
		return err
	}
	_, err = r.Fetcher.Get(ctx, item)
	return err
}
