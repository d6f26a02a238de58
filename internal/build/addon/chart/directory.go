package chart

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/store"
)

// source collects a chart directory and its file:// dependencies.
type source struct {
	content files
	needs   []need
	warnf   func(string, ...any)
	onStale func(StaleSubchart)
}

// StaleSubchart is a chart in charts/ whose version is not one that its parent's Chart.yaml asks for.
type StaleSubchart struct{ Parent, Name, Wanted, Present string }

// need is a dependency that must be downloaded.
type need struct {
	repo, name, into string
	want             selector
}

func (n need) metBy(d lock.ChartDependency) bool {
	return d.Repo == n.repo && d.Name == n.name && d.Into == n.into && n.want.allows(d.Version)
}

func (r *resolver) directory(ctx context.Context) (lock.Chart, error) {
	pinned := lock.Chart{Folder: true}
	tree := source{content: files{}, warnf: r.Warnf, onStale: r.OnStale}
	if _, err := tree.add(r.wanted.Local.Host, "", nil); err != nil {
		return pinned, err
	}
	plain, err := tree.content.tar("")
	if err != nil {
		return pinned, err
	}
	if pinned.ChartFile, err = r.put(r.wanted.Local.Name, plain); err != nil {
		return pinned, err
	}
	if pinned.ChartFile != r.previous.ChartFile {
		if err := r.mayChange(describe(r.wanted) + " as it is now"); err != nil {
			return pinned, err
		}
	}
	for _, n := range tree.needs {
		if slices.ContainsFunc(pinned.Dependencies, n.metBy) {
			continue
		}
		dependency, err := r.dependency(ctx, n)
		if err != nil {
			return pinned, fmt.Errorf("dependency %s from %s: %w", n.name, redact(n.repo), err)
		}
		pinned.Dependencies = append(pinned.Dependencies, dependency)
	}
	return pinned, nil
}

func (r *resolver) dependency(ctx context.Context, n need) (d lock.ChartDependency, err error) {
	if i := slices.IndexFunc(r.previous.Dependencies, n.metBy); i >= 0 {
		d = r.previous.Dependencies[i]
		return d, r.restore(ctx, d.Repo, d.ChartFile)
	}
	if err := r.mayChange("chart " + n.name + " from " + redact(n.repo)); err != nil {
		return d, err
	}
	d = lock.ChartDependency{Name: n.name, Repo: n.repo, Into: n.into}
	d.Version, d.ChartFile, err = r.find(ctx, n.repo, n.name, n.want)
	return d, err
}

// add reads the chart in dir into prefix. parents lists the charts that depend on it, to detect a cycle.
func (s *source) add(dir, prefix string, parents []string) (*helm.Chart, error) {
	if slices.Contains(parents, dir) || len(parents) > maxNesting {
		return nil, failure.Input.Errorf("file:// dependencies form a circle, or are nested over %d deep; remove one", maxNesting)
	}
	loaded, err := s.read(dir, prefix)
	if err != nil {
		return nil, err
	}
	present := slices.Clone(loaded.Dependencies())
	locked := lockedVersions(loaded)
	if locked == nil && loaded.Lock != nil {
		s.warnf("chart %s: Chart.lock does not match Chart.yaml, and is ignored; `helm dependency update` renews it", loaded.Name())
	}
	for i, dependency := range loaded.Metadata.Dependencies {
		if s.has(loaded, present, dependency) {
			continue
		}
		want := selector{constraint: dependency.Version}
		if relative, ok := strings.CutPrefix(dependency.Repository, "file://"); ok {
			if !filepath.IsAbs(relative) {
				relative = filepath.Join(dir, relative)
			}
			sub, err := s.add(relative, fmt.Sprintf("%scharts/%s_%d/", prefix, filepath.Base(dependency.Name), i), append(slices.Clip(parents), dir))
			if err != nil {
				return nil, fmt.Errorf("dependency %s: %w", dependency.Name, err)
			}
			if !meets(sub, dependency) {
				return nil, failure.Input.Errorf("Chart.yaml depends on %s %s, but %s holds %s %s; correct one of them", dependency.Name, dependency.Version, dependency.Repository, sub.Name(), sub.Metadata.Version)
			}
			present = append(present, sub)
			continue
		}
		repo := strings.TrimRight(dependency.Repository, "/")
		if _, err := url.Parse(repo); err != nil || !isHTTP(repo) && !isOCI(repo) {
			return nil, failure.Input.Errorf("charts/ lacks the dependency %s; add it, or give its repository as an https://, oci:// or file:// address", dependency.Name)
		}
		if locked != nil {
			want = selector{exact: locked[i].Version}
		} else if _, err := semver.StrictNewVersion(strings.TrimPrefix(dependency.Version, "v")); err == nil && isOCI(repo) {
			want = selector{exact: dependency.Version}
		}
		s.needs = append(s.needs, need{repo: repo, name: dependency.Name, into: prefix + "charts", want: want})
	}
	return loaded, nil
}

func (s *source) read(dir, prefix string) (*helm.Chart, error) {
	loaded, err := loader.LoadDir(dir)
	own := files{}
	// Helm returns the raw files even if it rejects them, so a placeholder can be reported instead of its parse error.
	for _, file := range cmp.Or(loaded, &helm.Chart{}).Raw {
		if !slices.Contains(strings.Split(file.Name, "/"), ".git") {
			own[file.Name], s.content[prefix+file.Name] = file.Data, file.Data
		}
	}
	if err := checkMetadataPlaceholders(own); err != nil {
		return nil, err
	}
	if err != nil {
		return nil, failure.Input.Errorf("Helm cannot load the directory; name the one that holds Chart.yaml, or correct it: %w", err)
	}
	return loaded, nil
}

func meets(sub *helm.Chart, d *helm.Dependency) bool {
	return sub.Name() == d.Name && (d.Version == "" || selector{constraint: d.Version}.allows(sub.Metadata.Version))
}

// has reports whether a dependency is present. Like Helm, it accepts a wrong version that nothing else asks for.
func (s *source) has(parent *helm.Chart, present []*helm.Chart, d *helm.Dependency) bool {
	if slices.ContainsFunc(present, func(sub *helm.Chart) bool { return meets(sub, d) }) {
		return true
	}
	for _, sub := range present {
		if sub.Name() == d.Name && !slices.ContainsFunc(parent.Metadata.Dependencies, func(other *helm.Dependency) bool { return meets(sub, other) }) {
			s.onStale(StaleSubchart{Parent: parent.Name(), Name: d.Name, Wanted: d.Version, Present: sub.Metadata.Version})
			return true
		}
	}
	return false
}

// lockedVersions returns Chart.lock's entry for each dependency, or nil if Chart.lock is missing or out of date.
func lockedVersions(c *helm.Chart) []*helm.Dependency {
	if c.Lock == nil || len(c.Lock.Dependencies) != len(c.Metadata.Dependencies) || slices.Contains(c.Lock.Dependencies, nil) {
		return nil
	}
	text, err := json.Marshal([2][]*helm.Dependency{c.Metadata.Dependencies, c.Lock.Dependencies})
	if err != nil || string(store.BlobOf(text).Digest) != c.Lock.Digest {
		return nil
	}
	return c.Lock.Dependencies
}
