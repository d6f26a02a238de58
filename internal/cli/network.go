package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/registry"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

// cacheFlag says where downloads are kept.
type cacheFlag struct {
	dir string
}

func (c *cacheFlag) register(flags *pflag.FlagSet) {
	flags.StringVar(&c.dir, "cache-dir", "", "keep a profile's downloads in `DIR`; default: bundler in your cache folder")
	allowVariable(flags, "cache-dir", single)
}

func (c *cacheFlag) open() (*store.Store, error) {
	if c.dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return nil, failure.Input.Errorf("there is no folder for the cache: %w; pass --cache-dir", err)
		}
		c.dir = filepath.Join(base, "bundler")
	}
	return store.Open(c.dir)
}

// networkFlags are the same on every command that can download, so that a script can pass one set to all.
type networkFlags struct {
	flags *pflag.FlagSet
	cache cacheFlag
	// Mirrors are parsed late, since pflag's errors would quote their passwords.
	mirrors, registryMirrors []string
	caFiles, plainHTTP       []string
	jobs                     int
	offline                  bool
}

func (n *networkFlags) register(flags *pflag.FlagSet) {
	n.flags = flags
	// A command's own flags come first in its help.
	flags.SortFlags = false
	n.cache.register(flags)
	flags.StringArrayVar(&n.mirrors, "mirror", nil, "fetch URLs through a mirror, `FROM=TO`; FROM may be *; repeatable")
	flags.StringArrayVar(&n.registryMirrors, "registry-mirror", nil, "read a registry through a mirror, `FROM=TO`; repeatable")
	flags.StringArrayVar(&n.caFiles, "ca-file", nil, "also trust the authorities in this PEM `FILE`; repeatable")
	flags.StringArrayVar(&n.plainHTTP, "plain-http", nil, "reach the registry at `HOST` without TLS; repeatable")
	flags.IntVar(&n.jobs, "jobs", 4, "download `N` files at once")
	allowVariable(flags, "mirror", wordList)
	allowVariable(flags, "registry-mirror", wordList)
	allowVariable(flags, "ca-file", pathList)
	allowVariable(flags, "plain-http", wordList)
	allowVariable(flags, "jobs", single)
}

func (n *networkFlags) registerOffline() {
	n.flags.BoolVar(&n.offline, "offline", false, "open no connection; use only what is on this machine")
	allowVariable(n.flags, "offline", single)
}

// fetcher downloads into blobs, which may be nil for a command that only streams.
func (n *networkFlags) fetcher(con *console, blobs *store.Store) (*fetch.Fetcher, error) {
	if n.jobs < 1 {
		return nil, failure.Input.Errorf("%s is %d; want 1 or more", origin(n.flags, "jobs"), n.jobs)
	}
	mirrors, err := parseEach(origin(n.flags, "mirror"), n.mirrors, fetch.ParseMirror)
	if err != nil {
		return nil, err
	}
	return fetch.New(blobs, fetch.Options{
		CAFiles: n.caFiles, Mirrors: mirrors, Offline: n.offline, Jobs: n.jobs,
		Progress: con.Reporter, UserAgent: "bundler/" + programVersion(),
	})
}

func (n *networkFlags) registries(con *console, fetcher *fetch.Fetcher) (*registry.Client, error) {
	mirrors, err := parseEach(origin(n.flags, "registry-mirror"), n.registryMirrors, registry.ParseMirror)
	if err != nil {
		return nil, err
	}
	return registry.New(fetcher, registry.Options{Mirrors: mirrors, PlainHTTP: n.plainHTTP, Progress: con.Reporter, Uploads: con.Uploads()}), nil
}

// connect returns a client that needs no cache.
func (n *networkFlags) connect(con *console) (*registry.Client, error) {
	fetcher, err := n.fetcher(con, nil)
	if err != nil {
		return nil, err
	}
	return n.registries(con, fetcher)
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
