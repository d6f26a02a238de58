package cmdutil

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/version"
	"github.com/bundler/bundler/pkg/fetch"
)

// RegisterCacheDir adds --cache-dir.
func RegisterCacheDir(flags *pflag.FlagSet, dir *string) {
	flags.StringVar(dir, "cache-dir", "", "keep a profile's downloads in `DIR`; default: bundler in your cache directory")
	allowVariable(flags, "cache-dir", single)
}

// NetworkFlags are the same on every command that can download, so that a script can pass one set to all.
type NetworkFlags struct {
	flags    *pflag.FlagSet
	CacheDir string
	// Mirrors are kept as text and parsed by Options, since pflag's errors would quote their passwords.
	mirrors, RegistryMirrors []string
	caFiles, plainHTTP       []string
	jobs                     int
	Offline                  bool
}

// Register adds every flag but --offline.
func (n *NetworkFlags) Register(flags *pflag.FlagSet) {
	n.flags = flags
	// A command's own flags come first in its help.
	flags.SortFlags = false
	RegisterCacheDir(flags, &n.CacheDir)
	flags.StringArrayVar(&n.mirrors, "mirror", nil, "fetch URLs through a mirror, `FROM=TO`; FROM may be *; repeatable")
	flags.StringArrayVar(&n.RegistryMirrors, "registry-mirror", nil, "read a registry through a mirror, `FROM=TO`; repeatable")
	flags.StringArrayVar(&n.caFiles, "ca-file", nil, "also trust the authorities in this PEM `FILE`; repeatable")
	flags.StringArrayVar(&n.plainHTTP, "plain-http", nil, "reach the registry at `HOST` without TLS; repeatable")
	flags.IntVar(&n.jobs, "jobs", 4, "download `N` files at once")
	allowVariable(flags, "mirror", wordList)
	allowVariable(flags, "registry-mirror", wordList)
	allowVariable(flags, "ca-file", pathList)
	allowVariable(flags, "plain-http", wordList)
	allowVariable(flags, "jobs", single)
}

// RegisterOffline adds --offline, after Register.
func (n *NetworkFlags) RegisterOffline() {
	n.flags.BoolVar(&n.Offline, "offline", false, "open no connection; use only what is on this machine")
	allowVariable(n.flags, "offline", single)
}

// Options parses the flags.
func (n *NetworkFlags) Options(con *Console) (downloads fetch.Options, registries registry.Options, err error) {
	if n.jobs < 1 {
		return downloads, registries, failure.Input.Errorf("%s is %d; want 1 or more", Origin(n.flags, "jobs"), n.jobs)
	}
	downloads = fetch.Options{
		CAFiles: n.caFiles, Offline: n.Offline, Jobs: n.jobs, MaxWait: fetch.RetryAfterLimit,
		Progress: con.Reporter, UserAgent: "bundler/" + version.String(),
	}
	registries = registry.Options{PlainHTTP: n.plainHTTP, Progress: con.Reporter, Uploads: con.Uploads()}
	downloads.Mirrors, err = parseEach(Origin(n.flags, "mirror"), n.mirrors, fetch.ParseMirror)
	if err == nil {
		registries.Mirrors, err = parseEach(Origin(n.flags, "registry-mirror"), n.RegistryMirrors, registry.ParseMirror)
	}
	return downloads, registries, err
}

// Connector returns a function that connects to registries. The flags are not parsed until it is called.
func (n *NetworkFlags) Connector(con *Console) artifact.Connect {
	return func() (*registry.Client, error) {
		downloads, registries, err := n.Options(con)
		if err != nil {
			return nil, err
		}
		return registry.Connect(downloads, registries)
	}
}

func parseEach[T any](origin string, texts []string, parse func(string) (T, error)) ([]T, error) {
	var values []T
	for _, text := range texts {
		value, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", origin, err)
		}
		values = append(values, value)
	}
	return values, nil
}
