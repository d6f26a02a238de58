package generation

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	missing     = "missing"
	differs     = "content differs"
	overwritten = "overwritten, as a CNI's pods do"
)

// ReadStatus reports what a node runs, and hashes its files to find drift. It takes no lock and writes nothing.
func ReadStatus(ctx context.Context, h *host.Host) (Status, error) {
	r, err := inspect(h)
	if err != nil {
		return Status{}, err
	}
	disk, s := r.disk, r.state
	status := Status{Staged: s.Staged.summary(), Previous: s.Previous.summary(), Drift: []Drift{}, Addons: []AddonStatus{}, Switches: s.Switches}
	status.Hostname = h.Facts().Hostname
	if s.Switch != nil {
		status.Interrupted = s.Switch.To.summary()
	}
	if s.Current == nil {
		return status, nil
	}
	status.Summary = *s.Current.summary()
	for _, f := range s.Current.Files {
		if err := ctx.Err(); err != nil {
			return Status{}, err
		}
		problem, err := compare(disk, f, nil)
		switch {
		case isImageCache(f.Path):
		case err != nil:
			status.Drift = append(status.Drift, Drift{Path: f.Path, Problem: err.Error()})
		case problem != "" && problem != missing && f.Type == layout.File && s.Current.CNI != nil && path.Dir(f.Path) == pluginDir(s.Current.CNI):
			status.Drift = append(status.Drift, Drift{Path: f.Path, Problem: overwritten, Expected: true})
		case problem != "":
			status.Drift = append(status.Drift, Drift{Path: f.Path, Problem: problem})
		}
	}
	if s.Current.readsToken() {
		if info, err := disk.Stat(rke2.TokenFile); info == nil && err == nil {
			status.Drift = append(status.Drift, Drift{Path: rke2.TokenFile, Problem: missing})
		}
	}
	if _, err := s.Current.site(); err != nil {
		status.Drift = append(status.Drift, Drift{Path: stateFile, Problem: err.Error()})
	}
	status.Secrets, status.Drift = s.Current.secretNames(), append(status.Drift, r.secretDrift(s.Current)...)
	if held := Held(h); held != nil && s.Current.Role == rke2.Server {
		status.Drift = append(status.Drift, Drift{Path: layout.DataDir + "/server/db/etcd", Problem: held.Error()})
	}
	status.Drift = append(status.Drift, packageDrift(ctx, h, s.Current)...)
	status.Addons = r.addonStatus()
	if images, err := r.containerd(ctx, s.Current); err != nil {
		status.Drift = append(status.Drift, Drift{Path: layout.ImagesDir, Problem: err.Error()})
	} else if images != nil {
		status.Drift, status.Stale = append(status.Drift, r.imageDrift(images)...), r.stale(ctx, s.Current)
	}
	return status, ctx.Err()
}

// Check returns an error unless the node is just as its active generation made it. Expected drift does not count.
func (s Status) Check() error {
	drift := slices.DeleteFunc(slices.Clone(s.Drift), func(d Drift) bool { return d.Expected })
	switch {
	case s.Interrupted != nil:
		return fmt.Errorf("the switch to generation %d is unfinished; finish it with activate", s.Interrupted.Generation)
	case s.Digest == "":
		return errors.New("no bundle is active on this node")
	case len(drift) > 0:
		return fmt.Errorf("this node has drifted from generation %d in %s, starting with %s", s.Generation, words.Count(len(drift), "place"), drift[0].Path)
	}
	return nil
}

// Active describes the generation that a node runs, or is nil if it has none.
func Active(h *host.Host) (*Summary, error) {
	r, err := inspect(h)
	return r.state.Current.summary(), err
}

// packageDrift names, by their files in the repository, the packages that were removed or replaced.
func packageDrift(ctx context.Context, h *host.Host, g *generation) (drift []Drift) {
	if g.RPM == nil {
		return nil
	}
	modules, err := h.MatchModules(ctx, g.modules())
	var absent []bundle.Package
	if err == nil {
		absent, err = h.MissingPackages(ctx, append(g.packages(), modules.Install...))
	}
	if err != nil {
		return []Drift{{Path: bundle.RepoDir, Problem: "cannot tell what is installed: " + err.Error()}}
	}
	for _, pkg := range absent {
		drift = append(drift, Drift{Path: pkg.Path, Problem: pkg.Name + " is not installed at this version"})
	}
	if modules.Mismatch != nil {
		drift = append(drift, Drift{Path: bundle.RepoDir, Problem: modules.Mismatch.Error()})
	}
	return drift
}

// compare says how the node's path differs from f, or "" if it does not. verified, if not nil, is known to match f.
func compare(disk *rootdir.Chroot, f file, verified fs.FileInfo) (string, error) {
	describe := disk.Lstat
	if f.Type == layout.Dir {
		describe = disk.Stat
	}
	info, err := describe(f.Path)
	switch {
	case info == nil:
		return missing, err
	case isImageCache(f.Path):
		return "", nil
	case typeOf(info) != f.Type:
		return "is not a " + string(f.Type), nil
	case f.Type == layout.Symlink:
		if link, err := disk.Readlink(f.Path); link != f.Link {
			return fmt.Sprintf("links to %q, not %q", link, f.Link), err
		}
		return "", nil
	case f.Type == layout.Dir, verified != nil && os.SameFile(info, verified):
	case info.Size() != f.Size:
		return differs, nil
	case f.Size > 0:
		if blob, err := disk.Hash(f.Path); blob != f.Content() {
			return differs, err
		}
	}
	if mode := layout.ModeOf(info.Mode()); mode != f.Mode {
		return fmt.Sprintf("mode is %s, not %s", mode, f.Mode), nil
	}
	if owned, err := disk.Owned(info, f.Entry); !owned {
		return "owner or group differs", err
	}
	return "", nil
}

func typeOf(info fs.FileInfo) layout.Type {
	return map[fs.FileMode]layout.Type{0: layout.File, fs.ModeDir: layout.Dir, fs.ModeSymlink: layout.Symlink}[info.Mode().Type()]
}
