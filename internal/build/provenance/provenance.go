// Package provenance says how an artifact was built, in the form of SLSA's provenance, version 1.
package provenance

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/version"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

const (
	// title tells bundler's own provenance from any other among an artifact's attestations.
	title     = "provenance"
	builderID = "https://" + version.Module
	buildType = builderID + "/build/v1"
)

// Provenance has no time, host or user, so that building again gives the same statement.
type Provenance struct {
	Definition struct {
		Type         string     `json:"buildType"`
		Parameters   Parameters `json:"externalParameters"`
		Dependencies []Resource `json:"resolvedDependencies"`
	} `json:"buildDefinition"`
	Run struct {
		Builder struct {
			ID      string `json:"id"`
			Version struct {
				Bundler string `json:"bundler"`
			} `json:"version"`
		} `json:"builder"`
	} `json:"runDetails"`
}

// Parameters are the files that the user gave.
type Parameters struct {
	Profile Resource `json:"profile"`
	// Extends are the profiles that it inherits from, directly or not.
	Extends []Resource `json:"extends,omitempty"`
	Lock    Resource   `json:"lock"`
}

// Resource is a download, by its URI, or a local file, by its path from the profile's directory.
type Resource struct {
	Name   string `json:"name,omitempty"`
	URI    string `json:"uri,omitempty"`
	Digest struct {
		SHA256 string `json:"sha256"`
	} `json:"digest"`
}

func resource(name, uri string, digest store.Digest) Resource {
	r := Resource{Name: name, URI: uri}
	r.Digest.SHA256 = digest.Hex()
	return r
}

// New returns the statement that subjects were built from a profile and its lock. disks says that they hold the base.
func New(prof *profile.Profile, locked *lock.Lock, disks bool, subjects ...sign.Subject) (oci.Statement, error) {
	lockFile, err := locked.Encode()
	if err != nil {
		return oci.Statement{}, err
	}
	var p Provenance
	p.Run.Builder.ID, p.Run.Builder.Version.Bundler = builderID, version.String()
	p.Definition.Type, p.Definition.Dependencies = buildType, dependencies(locked, disks)
	own, given := prof.Sources[0], &p.Definition.Parameters
	given.Profile, given.Lock = resource(own.Name, "", own.Digest), resource(lock.PathFor(own.Name), "", store.BlobOf(lockFile).Digest)
	for _, source := range prof.Sources[1:] {
		given.Extends = append(given.Extends, resource(source.Name, "", source.Digest))
	}
	predicate, err := json.Marshal(p)
	return oci.Statement{Title: title, Attestation: sign.Attestation{Subjects: subjects, PredicateType: oci.ProvenanceType, Predicate: predicate}}, err
}

func dependencies(locked *lock.Lock, disks bool) (all []Resource) {
	for address, input := range locked.Pins() {
		all = append(all, resource("", address, input.Digest))
	}
	for _, addon := range locked.Addons {
		if addon.Chart != nil {
			for _, file := range addon.Chart.Files() {
				all = append(all, resource(file.Path, file.URL, file.Digest))
			}
		}
	}
	for _, image := range locked.Images {
		all = append(all, resource("", "oci://"+image.Ref, image.Digest))
	}
	if root := locked.TrustedRoot; root != nil && root.Path != "" {
		all = append(all, resource(root.Path, "", root.Digest))
	}
	for _, platform := range locked.Platforms {
		all = append(all, localPackages(platform.RPM)...)
		switch base := platform.Base; {
		case base == nil || !disks:
		case base.Image != "":
			all = append(all, resource("", "oci://"+base.Image, cmp.Or(base.Index, base.Digest)))
		default:
			all = append(all, resource(cmp.Or(base.Tar, base.Layout), "", base.Digest))
		}
	}
	slices.SortFunc(all, func(a, b Resource) int {
		return cmp.Or(cmp.Compare(a.URI, b.URI), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Digest.SHA256, b.Digest.SHA256))
	})
	return slices.Compact(all)
}

func localPackages(pinned *lock.RPM) (files []Resource) {
	if pinned == nil {
		return nil
	}
	for _, pkg := range pinned.Packages {
		if pkg.Repo == lock.LocalRepo {
			files = append(files, resource(pkg.Input.Name(), "", pkg.Digest))
		}
	}
	return files
}
