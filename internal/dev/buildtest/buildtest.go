// Package buildtest gives a test a built, signed bundle from a profile's text.
// It runs every stage in process, against a stand-in upstream on loopback.
package buildtest

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/build/compose"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// Names in a project's folder.
const (
	ProfileFile = "edge.yaml"
	LockFile    = "edge.lock"
	// KeyFile signs the stand-in's packages; it is for rpm.rke2Key.
	KeyFile = "vendor.asc"
)

// Project is a user's folder, with a cache, a key and an upstream of its own. Its fields may change between builds.
type Project struct {
	Upstream   *upstream.Server
	Registry   *images.Registry
	Dir, Cache string
	Mirror     string // where every download goes
	Jobs       int
	Signer     *sign.Signer
	Warnings   []string // of the last Build

	t testing.TB
}

// New is Empty with everything that the profile names published.
func New(t testing.TB, text string) *Project {
	t.Helper()
	p := Empty(t)
	p.SetProfile(text)
	p.Publish(0)
	return p
}

// Empty returns a project with no profile, whose upstream has nothing.
func Empty(t testing.TB) *Project {
	t.Helper()
	server := upstream.Start(t)
	p := &Project{Upstream: server, Registry: images.Start(t), Dir: t.TempDir(), Cache: t.TempDir(), Mirror: server.URL, Signer: ocitest.NewSigner(t), t: t}
	p.Write(KeyFile, string(ocitest.Must(upstream.Key()).Public()))
	return p
}

// Must ends the test if a step that only prepares it has failed.
func (p *Project) Must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// Write puts a file in the project's folder.
func (p *Project) Write(name, content string) {
	p.t.Helper()
	path := filepath.Join(p.Dir, name)
	p.Must(os.MkdirAll(filepath.Dir(path), 0o750))
	p.Must(os.WriteFile(path, []byte(content), 0o644))
}

// SetProfile writes the profile: text, and after it apiVersion and the name "edge".
func (p *Project) SetProfile(text string) {
	p.t.Helper()
	p.Write(ProfileFile, text+"\napiVersion: bundler/v1\nname: edge\n")
}

// Profile loads the profile.
func (p *Project) Profile() *profile.Profile {
	p.t.Helper()
	prof, _, err := profile.Load(filepath.Join(p.Dir, ProfileFile))
	p.Must(err)
	return prof
}

// Publish gives the upstream what the profile names, with payload bytes in each image archive.
func (p *Project) Publish(payload int64) {
	p.t.Helper()
	p.Must(p.Upstream.Satisfy(p.Profile(), payload))
}

// MustBuild is Build for a build that is meant to succeed.
func (p *Project) MustBuild() *Built {
	p.t.Helper()
	built, err := p.Build(resolve.Options{})
	p.Must(err)
	return built
}

// Build locks the profile, starting from the lock in its folder, and writes a signed bundle to a new folder.
func (p *Project) Build(options resolve.Options) (*Built, error) {
	p.t.Helper()
	prof, blobs := p.Profile(), ocitest.Must(store.Open(p.Cache))
	defer blobs.Close()
	locked, err := p.lockAndFetch(prof, options, blobs)
	if err != nil {
		return nil, err
	}
	parts, err := compose.Parts(p.t.Context(), prof, locked, blobs)
	if err != nil {
		return nil, err
	}
	built, err := Pack(p.t, blobs, parts, p.Signer)
	if err == nil {
		built.Lock = locked
	}
	return built, err
}

// List says which images a build would hold.
func (p *Project) List() (resolve.Listing, error) {
	p.t.Helper()
	prof, blobs := p.Profile(), ocitest.Must(store.Open(p.Cache))
	defer blobs.Close()
	previous, _ := lock.Read(lock.PathFor(prof.Path))
	return resolve.List(p.t.Context(), prof, resolve.Options{Previous: previous}, p.sources(blobs))
}

func (p *Project) sources(blobs *store.Store) resolve.Sources {
	fetcher := ocitest.Must(fetch.New(blobs, fetch.Options{
		Mirrors: []fetch.Mirror{{From: "*", To: p.Mirror}}, Jobs: p.Jobs, Backoff: time.Millisecond,
		Proxy: func(*http.Request) (*url.URL, error) { return nil, nil },
	}))
	registries := registry.New(fetcher, registry.Options{Mirrors: []registry.Mirror{ocitest.Must(registry.ParseMirror(p.Registry.Mirror()))}})
	var mutex sync.Mutex
	p.Warnings = nil
	return resolve.Sources{Fetcher: fetcher, Store: blobs, Registries: registries, LockCommand: "bundler lock " + ProfileFile, Warnf: func(format string, args ...any) {
		mutex.Lock()
		defer mutex.Unlock()
		p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
	}}
}

func (p *Project) lockAndFetch(prof *profile.Profile, options resolve.Options, blobs *store.Store) (_ *lock.Lock, err error) {
	if options.Previous, err = lock.Read(lock.PathFor(prof.Path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	sources := p.sources(blobs)
	locked, err := resolve.Profile(p.t.Context(), prof, options, sources)
	if err != nil {
		return nil, err
	}
	p.Must(locked.Write(lock.PathFor(prof.Path)))
	return locked, resolve.Fetch(p.t.Context(), locked, sources)
}
