// Package bundler builds, opens and verifies bundles, as the commands build, inspect and verify do.
//
// It asks for nothing: keys come from package sign, and progress and warnings go to callbacks. It prints nothing
// itself, but Helm, which renders the charts, writes its warnings about their values to the standard logger.
// Like the commands, it takes proxies from the environment, and logins from netrc and from Docker's configuration.
// It reads no BUNDLER_ variable. Its errors have the commands' texts, so a remedy may name a flag.
package bundler

import (
	"errors"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/fetch"
)

// The kinds of error, for errors.Is. The packages fetch, sign and store mark their errors in the same way.
// An error that joins several causes may be of several kinds, and some, such as that of a full disk, are of none.
var (
	// ErrInput means that a profile, an option or a file must be corrected.
	ErrInput error = failure.Input
	// ErrVerification means that content is not what was pinned or signed.
	ErrVerification error = failure.Verification
	// ErrNetwork means that a server could not be reached, or refused the request.
	ErrNetwork error = failure.Network
)

// Network says how to reach servers. The zero value uses no mirror, and trusts the system's authorities.
type Network struct {
	// Mirrors redirect downloads and RegistryMirrors redirect pulls. Each is FROM=TO, as for the flags of those names.
	Mirrors, RegistryMirrors []string
	// CAFiles are PEM files with authorities to trust besides the system's.
	CAFiles []string
	// PlainHTTP lists the registries that are reached without TLS.
	PlainHTTP []string
	// Offline forbids every connection.
	Offline bool
}

func (n Network) options(progress fetch.Progress) (fetch.Options, registry.Options, error) {
	downloads := fetch.Options{CAFiles: n.CAFiles, Offline: n.Offline, Progress: progress}
	registries := registry.Options{PlainHTTP: n.PlainHTTP, Progress: progress}
	var errs []error
	for _, text := range n.Mirrors {
		mirror, err := fetch.ParseMirror(text)
		downloads.Mirrors, errs = append(downloads.Mirrors, mirror), append(errs, err)
	}
	for _, text := range n.RegistryMirrors {
		mirror, err := registry.ParseMirror(text)
		registries.Mirrors, errs = append(registries.Mirrors, mirror), append(errs, err)
	}
	return downloads, registries, errors.Join(errs...)
}

func (n Network) connect() (*registry.Client, error) {
	downloads, registries, err := n.options(nil)
	if err != nil {
		return nil, err
	}
	return registry.Connect(downloads, registries)
}
