package lock

import (
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// RPM pins the packages that a bundle holds: RKE2's own in an RPM install, those of rpm.packages, and what they need.
type RPM struct {
	// Request is the digest of everything in the profile that affected which packages were chosen.
	Request  store.Digest `json:"request"`
	Key      *Input       `json:"key,omitempty"`      // Rancher's, unless the profile brings its own
	RepoKeys []Input      `json:"repoKeys,omitempty"` // those that the profile gives by URL
	Packages []Package    `json:"packages"`
	// Present names the packages of rpm.installed that satisfy an entry of rpm.packages.
	Present []string `json:"present,omitempty"`
	// Confirmed lists the findings about Packages that choosing them afresh does not clear, so that they do not count.
	Confirmed []string `json:"confirmed,omitempty"`
	// Delivered lists the layers that hold the generated repository metadata.
	Delivered []store.Blob `json:"delivered,omitempty"`
}

// LocalRepo is the Repo of a package that the profile gives as a file. It is never downloaded.
const LocalRepo = "local"

// Package pins one RPM.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version"` // [epoch:]version-release
	Arch    string `json:"arch"`
	Repo    string `json:"repo"`
	// Roles lists the roles for which this package satisfies an entry of rpm.packages.
	Roles []rke2.Role `json:"roles,omitempty"`
	Input
}
