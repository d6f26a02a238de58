package resolve

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/repos"
	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/internal/format/rpm/solve"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// rpmRequest holds everything that affects the choice of packages. Locks record the digest of its JSON, so a new field
// needs omitempty or it would make every lock stale.
type rpmRequest struct {
	Version   rke2.Version
	OS        rke2.OS
	Channel   string
	Keys      []string       `json:",omitempty"`
	Repos     []repoRequest  `json:",omitempty"`
	Packages  []string       `json:",omitempty"`
	Local     []store.Digest `json:",omitempty"`
	Installed store.Digest   `json:",omitempty"`

	local     []*rpm.Package
	installed []solve.Installed
}

type repoRequest struct {
	Name, URL, KeyURL string
	Keys              []string
}

func digestOf(value any) (store.Digest, error) {
	data, err := json.Marshal(value)
	return store.BlobOf(data).Digest, err
}

// packageRequest reads the files that the rpm section names, and puts the local packages in the store.
func (r *resolver) packageRequest(version rke2.Version) (rpmRequest, error) {
	wanted := r.profile.RPM
	request := rpmRequest{Version: version, OS: wanted.OS, Channel: wanted.Channel, Packages: wanted.Packages}
	if wanted.BesideTarball {
		// The packages then stay as they are when RKE2 is upgraded.
		request.Version = rke2.Version{}
	}
	if wanted.RKE2Key != nil {
		keys, err := repos.ReadKeys(*wanted.RKE2Key)
		if err != nil {
			return request, err
		}
		request.Keys = keys.Fingerprints()
	}
	for _, repo := range wanted.Repos {
		fingerprints := []string{repo.Fingerprint}
		if repo.Fingerprint == "" {
			keys, err := repos.ReadKeys(repo.Key)
			if err != nil {
				return request, err
			}
			fingerprints = keys.Fingerprints()
		}
		request.Repos = append(request.Repos, repoRequest{repo.Name, repo.URL, repo.KeyURL, fingerprints})
	}
	for _, path := range wanted.Local {
		pkg, digest, err := r.storeLocal(path)
		if err != nil {
			return request, fmt.Errorf("rpm.packages: %s: %w", path.Host, err)
		}
		if !slices.ContainsFunc(r.profile.Arch, func(arch rke2.Arch) bool { return runsOn(&pkg, arch) }) {
			return request, failure.Input.Errorf("rpm.packages: %s is built for %s, but the profile's arch is %v", path.Host, pkg.Arch, r.profile.Arch)
		}
		if wanted.BesideTarball && r.comesWithRKE2(pkg.Name) {
			return request, failure.Input.Errorf("rpm.packages: %s would be a second RKE2 beside the tarball's; remove it, or set rke2.install: rpm", path.Host)
		}
		request.local, request.Local = append(request.local, &pkg), append(request.Local, digest)
	}
	slices.Sort(request.Local)
	slices.SortFunc(request.local, func(a, b *rpm.Package) int {
		return cmp.Or(cmp.Compare(a.Location, b.Location), cmp.Compare(a.Checksum.Hex, b.Checksum.Hex))
	})
	if wanted.Installed == nil {
		return request, nil
	}
	file, err := os.Open(wanted.Installed.Host)
	if err != nil {
		return request, failure.Input.Mark(err)
	}
	defer file.Close()
	if request.installed, err = solve.ReadInstalled(file); err != nil {
		return request, fmt.Errorf("rpm.installed: %s: %w", wanted.Installed.Host, err)
	}
	request.Installed, err = digestOf(request.installed)
	return request, err
}

func runsOn(pkg *rpm.Package, arch rke2.Arch) bool {
	return pkg.Arch == arch.RPM() || pkg.Arch == "noarch"
}

func (r *resolver) storeLocal(path profile.Path) (rpm.Package, store.Digest, error) {
	file, err := os.Open(path.Host)
	if err != nil {
		return rpm.Package{}, "", failure.Input.Mark(err)
	}
	defer file.Close()
	pkg, err := rpm.ReadHeader(file)
	if err != nil {
		return pkg, "", err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return pkg, "", err
	}
	blob, err := r.Store.Put(file)
	return pkg.Stored(blob), blob.Digest, err
}

// goals returns what rpm.packages asks for on one architecture.
func (q rpmRequest) goals(arch rke2.Arch) ([]solve.Goal, error) {
	var goals []solve.Goal
	for _, pkg := range q.local {
		if runsOn(pkg, arch) {
			goals = append(goals, solve.Exactly(pkg))
		}
	}
	for _, name := range q.Packages {
		d, err := rpm.ParseDependency(name)
		if err != nil {
			return nil, fmt.Errorf("rpm.packages: %w", err)
		}
		goals = append(goals, solve.Goal{Dependency: d})
	}
	return goals, nil
}
