package chart

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

const repo = "https://charts.test/stable"

var errLocked = errors.New("locked")

type texts = map[string]string

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t testing.TB, err, kind error, words ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	if _, known := failure.KindOf(err); !known && !errors.Is(err, errLocked) {
		t.Errorf("%v has no kind", err)
	}
	contains(t, err.Error(), words...)
}

func contains(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in:\n%.2000s", word, text)
		}
	}
}

// sample is a chart that renders its name and version. metadata continues its Chart.yaml.
func sample(name, version, metadata string, more texts) texts {
	content := texts{
		"Chart.yaml":        "apiVersion: v2\nname: " + name + "\nversion: " + version + "\n" + metadata,
		"templates/id.yaml": "id: {{ .Chart.Name }}@{{ .Chart.Version }}\n",
	}
	maps.Copy(content, more)
	return content
}

func packed(content texts) string { return string(must(upstream.PackChart(content))) }

func loaded(t testing.TB, content texts) *Chart {
	t.Helper()
	c, err := Load([]byte(packed(content)))
	check(t, err)
	return c
}

func release(values profile.Values) Release {
	return Release{Name: "web", Namespace: "shop", Values: values, KubeVersion: "v1.33.4+rke2r1", APIVersions: []string{"v1", "apps/v1"}}
}

func rendered(t testing.TB, c *Chart, r Release) string {
	t.Helper()
	out, err := c.Render(r)
	check(t, err)
	var all strings.Builder
	for _, file := range out.Files {
		all.WriteString("# " + file.Path + "\n" + file.Content)
	}
	return all.String()
}

func writeFolder(t testing.TB, dir string, content texts) *profile.Path {
	t.Helper()
	for name, text := range content {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o750))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return &profile.Path{Host: dir, Name: "app"}
}

func writeFile(t testing.TB, name, text string) *profile.Path {
	t.Helper()
	return &profile.Path{Host: filepath.Join(writeFolder(t, t.TempDir(), texts{name: text}).Host, name), Name: name}
}

// bench is a stand-in internet, and a build host with an empty cache.
type bench struct {
	*testing.T
	site     *upstream.Server
	src      Sources
	warnings string
}

func newBench(t *testing.T) *bench {
	b := &bench{T: t, site: upstream.Start(t)}
	b.newHost(fetch.Options{Mirrors: []fetch.Mirror{must(fetch.ParseMirror(b.site.Mirror()))}})
	return b
}

func (b *bench) newHost(options fetch.Options, mirrors ...registry.Mirror) {
	blobs := must(store.Open(b.TempDir()))
	b.Cleanup(func() { _ = blobs.Close() })
	options.Attempts = 1
	fetcher := must(fetch.New(blobs, options))
	b.src = Sources{Fetcher: fetcher, Store: blobs, Registries: registry.New(fetcher, registry.Options{Mirrors: mirrors})}
	b.src.Warnf = func(format string, args ...any) { b.warnings += fmt.Sprintf(format, args...) + "\n" }
}

func (b *bench) publish(name string, versions ...string) {
	for _, version := range versions {
		check(b, b.site.Chart(repo, sample(name, version, "", nil)))
	}
}

func (b *bench) try(wanted profile.Chart, previous *lock.Chart) (lock.Chart, error) {
	return Resolve(b.Context(), b.src, &wanted, previous, func(string) error { return nil })
}

func (b *bench) locked(wanted profile.Chart, previous lock.Chart) (lock.Chart, error) {
	return Resolve(b.Context(), b.src, &wanted, &previous, func(string) error { return errLocked })
}

func (b *bench) pin(wanted profile.Chart) (lock.Chart, *Chart) {
	b.Helper()
	pinned, err := b.try(wanted, nil)
	check(b, err)
	c, err := Open(b.src.Store, &wanted, pinned)
	check(b, err)
	return pinned, c
}

func (b *bench) refuses(wanted profile.Chart, kind error, words ...string) {
	b.Helper()
	_, err := b.try(wanted, nil)
	refused(b, err, kind, words...)
}

// TestMain hides the logins of whoever runs the tests.
func TestMain(m *testing.M) {
	dir := must(os.MkdirTemp("", "logins"))
	defer func() { _ = os.RemoveAll(dir) }()
	if err := errors.Join(os.Setenv("HELM_CONFIG_HOME", dir), os.Setenv("DOCKER_CONFIG", dir)); err != nil {
		panic(err)
	}
	m.Run()
}
