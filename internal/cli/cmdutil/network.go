package cmdutil

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

// CacheFlag says where downloads are kept.
type CacheFlag struct {
	Dir string
}

// Register adds --cache-dir.
func (c *CacheFlag) Register(flags *pflag.FlagSet) {
	flags.StringVar(&c.Dir, "cache-dir", "", "keep a profile's downloads in `DIR`; default: bundler in your cache folder")
	allowVariable(flags, "cache-dir", single)
}

// Open opens the cache, by default the user's.
func (c *CacheFlag) Open() (*store.Store, error) {
	if c.Dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return nil, failure.Input.Errorf("there is no folder for the cache: %w; pass --cache-dir", err)
		}
		c.Dir = filepath.Join(base, "bundler")
		// The cache holds the profile's own files too, whatever mode their bundle has. Open reports a failure.
		_ = os.MkdirAll(c.Dir, 0o700)
	}
	return store.Open(c.Dir)
}

// NetworkFlags are the same on every command that can download, so that a script can pass one set to all.
type NetworkFlags struct {
	flags *pflag.FlagSet
	Cache CacheFlag
	// Mirrors are parsed late, since pflag's errors would quote their passwords.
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
	n.Cache.Register(flags)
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

// Fetcher downloads into blobs, which may be nil for a command that only streams.
func (n *NetworkFlags) Fetcher(con *Console, blobs *store.Store) (*fetch.Fetcher, error) {
	if n.jobs < 1 {
		return nil, failure.Input.Errorf("%s is %d; want 1 or more", Origin(n.flags, "jobs"), n.jobs)
	}
	mirrors, err := parseEach(Origin(n.flags, "mirror"), n.mirrors, fetch.ParseMirror)
	if err != nil {
		return nil, err
	}
	return fetch.New(blobs, fetch.Options{
		CAFiles: n.caFiles, Mirrors: mirrors, Offline: n.Offline, Jobs: n.jobs,
		Progress: con.Reporter, UserAgent: "bundler/" + programVersion(),
	})
}

// Registries returns a client that connects through fetcher.
func (n *NetworkFlags) Registries(con *Console, fetcher *fetch.Fetcher) (*registry.Client, error) {
	mirrors, err := parseEach(Origin(n.flags, "registry-mirror"), n.RegistryMirrors, registry.ParseMirror)
	if err != nil {
		return nil, err
	}
	return registry.New(fetcher, registry.Options{Mirrors: mirrors, PlainHTTP: n.plainHTTP, Progress: con.Reporter, Uploads: con.Uploads()}), nil
}

// Connect returns a client that needs no cache.
func (n *NetworkFlags) Connect(con *Console) (*registry.Client, error) {
	fetcher, err := n.Fetcher(con, nil)
	if err != nil {
		return nil, err
	}
	return n.Registries(con, fetcher)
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
