// Package buildtest gives a test a built, signed bundle from a profile's text.
// It calls build.Run, as the command line does, against a stand-in upstream on loopback.
package buildtest

import (
	"context"
	"debug/elf"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// Names in a project's directory.
const (
	ProfileFile = "edge.yaml"
	LockFile    = "edge.lock"
	// KeyFile signs the stand-in's packages; it is for rpm.rke2Key.
	KeyFile = "vendor.asc"
)

// Project is a user's directory, with a cache, a key and an upstream of its own. Its fields may change between builds.
type Project struct {
	Upstream   *upstream.Server
	Registry   *images.Registry
	Dir, Cache string
	Mirror     string // where every download goes
	Jobs       int
	Signer     *sign.Signer
	Warnings   []string // of the last Build

	t     testing.TB
	mutex sync.Mutex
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

// Write puts a file in the project's directory.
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
	built, err := p.Build(Options{})
	p.Must(err)
	return built
}

// Options are the flags of a build.
type Options struct {
	Locked bool
	// Update first locks the profile again, as `bundler lock --update` does.
	Update []string
	// Disk also writes a raw disk, with a stand-in for bundler-node.
	Disk bool
}

// Build builds the profile into a new directory.
func (p *Project) Build(options Options) (*Built, error) {
	p.t.Helper()
	req := build.Request{
		Project: p.project(), Dir: p.t.TempDir(), Locked: options.Locked,
		Keys: func(context.Context, *store.Store) (build.Keys, error) {
			return build.Keys{Signers: []*sign.Signer{p.Signer}}, nil
		},
	}
	if len(options.Update) > 0 {
		if _, err := build.Lock(p.t.Context(), req.Project, options.Update); err != nil {
			return nil, err
		}
	}
	if options.Disk {
		program := filepath.Join(p.t.TempDir(), "bundler-node")
		p.Must(os.WriteFile(program, fakeos.ELF(rke2.AMD64, elf.ET_EXEC), 0o755))
		req.Formats, req.NodePrograms = []build.Format{build.Format(diskfile.Raw)}, []string{program}
	}
	result, err := build.Run(p.t.Context(), req)
	if err != nil {
		return nil, err
	}
	opened, err := Open(p.t.Context(), result.Layouts[0].Dir)
	return &Built{Bundle: opened, Dir: result.Layouts[0].Dir, Lock: result.Lock, Key: p.Signer.PublicKey()}, err
}

// List says which images a build would hold.
func (p *Project) List() (resolve.Listing, error) { return build.Images(p.t.Context(), p.project()) }

// project also forgets the last build's warnings.
func (p *Project) project() build.Project {
	p.Warnings = nil
	return build.Project{
		Path: filepath.Join(p.Dir, ProfileFile), CacheDir: p.Cache, Reporter: reporter{p},
		Fetch: fetch.Options{
			Mirrors: []fetch.Mirror{{From: "*", To: p.Mirror}}, Jobs: p.Jobs, Backoff: time.Millisecond,
			Proxy: func(*http.Request) (*url.URL, error) { return nil, nil },
		},
		Registry: registry.Options{Mirrors: []registry.Mirror{ocitest.Must(registry.ParseMirror(p.Registry.Mirror()))}},
	}
}

// reporter keeps a build's warnings, and drops its progress.
type reporter struct{ p *Project }

func (r reporter) Warnf(format string, args ...any) {
	r.p.mutex.Lock()
	defer r.p.mutex.Unlock()
	r.p.Warnings = append(r.p.Warnings, fmt.Sprintf(format, args...))
}

func (r reporter) Work(_, _, _ string, _ int64) fetch.Transfer { return r }
func (reporter) Stepf(string, ...any)                          {}
func (reporter) Update(_, _ int64)                             {}
func (reporter) Done(error)                                    {}
