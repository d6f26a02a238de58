package generation

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/pkg/layout"
)

// preflight checks the host against the configuration that RKE2 will have after the switch.
func (r *run) preflight(ctx context.Context, w *work, unstoppable bool) error {
	outlook := host.Outlook{Role: w.to.Role, Files: w.withSecrets(r.filesAfter(w.to)), Network: host.ThisNetwork(), Unstoppable: unstoppable}
	for _, f := range w.to.Files {
		if before, _ := r.state.Current.find(f.Path); before.Digest != f.Digest {
			outlook.Changed = append(outlook.Changed, f.Path)
		}
	}
	return r.report(r.Host.CheckOutlook(ctx, outlook))
}

// checkHost checks the machine itself. baked says that RKE2 is in a disk's root.
func (r *run) checkHost(w *work, baked bool) error {
	needs := host.Needs{Arch: w.to.Arch, Install: w.to.Install, Space: w.space, Baked: baked}
	if w.to.RPM != nil {
		needs.OS, needs.Packages = w.to.RPM.OS, w.to.packageNames()
	}
	if r.state.Current != nil && !w.rollback {
		needs.NotBefore = r.state.Current.Made
	}
	return r.report(r.Host.Check(needs))
}

func (r *run) report(warnings []string, err error) error {
	for _, warning := range warnings {
		r.Warnf("%s", warning)
	}
	return err
}

// futureFiles is the node's files as they will be after a switch. In its maps' keys, parent directories are resolved.
type futureFiles struct {
	run     *run
	brought map[string]file
	// vacated maps each path that the switch gives up to the saved file that returns there, or to "".
	vacated map[string]string
}

func (r *run) filesAfter(to *generation) futureFiles {
	future := futureFiles{r, map[string]file{}, map[string]string{}}
	key := func(name string) string {
		dir, err := r.disk.Follow(path.Dir(name))
		if err != nil {
			return name
		}
		return path.Join(dir, path.Base(name))
	}
	for _, f := range to.Files {
		if f.Type != layout.Dir {
			future.brought[key(f.Path)] = f
		}
	}
	for name, owned := range r.state.Owned {
		switch {
		case to.has(name) || owned.Type == layout.Dir:
		case owned.Saved:
			future.vacated[key(name)] = savedPath(name)
		default:
			future.vacated[key(name)] = ""
		}
	}
	return future
}

// stored returns where the future content of a path outside the generation is now, or "" if the path will not exist.
func (f futureFiles) stored(name string) string {
	if saved, vacated := f.vacated[name]; vacated {
		return saved
	}
	return name
}

// link returns the target of the link that will be at the path, or "".
func (f futureFiles) link(name string) string {
	if brought, ok := f.brought[name]; ok {
		return brought.Link
	}
	if f.stored(name) == "" {
		return ""
	}
	target, _ := f.run.disk.Readlink(f.stored(name))
	return target
}

// follow resolves a path's symlinks as they will be after the switch. It returns "" for a loop.
func (f futureFiles) follow(name string) string {
	const maxLinks = 40
	done, rest := "/", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(done, rest[0])
		target := f.link(next)
		rest = rest[1:]
		if target == "" {
			done = next
			continue
		}
		links++
		if links > maxLinks {
			return ""
		}
		if path.IsAbs(target) {
			done = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return done
}

func (f futureFiles) Has(name string) bool {
	name = f.follow(name)
	if _, brought := f.brought[name]; brought || f.stored(name) == "" {
		return brought
	}
	return f.run.disk.Has(f.stored(name))
}

func (f futureFiles) Read(name string) (string, error) {
	name = f.follow(name)
	if brought, ok := f.brought[name]; ok {
		// Prefer a file that is already in place, since the pool's copy of it may be damaged without stopping the switch.
		if problem, err := compare(f.run.disk, brought, nil); problem != "" || err != nil {
			data, err := f.run.text(brought)
			return string(data), err
		}
	}
	if f.stored(name) == "" {
		return "", nil
	}
	data, err := f.run.disk.ReadFile(f.stored(name))
	if rootdir.Absent(err) {
		return "", nil
	}
	return string(data), nodestate.NeedsOwner(err)
}

func (f futureFiles) List(dir string) ([]string, error) {
	dir = f.follow(dir)
	entries, err := f.run.disk.List(dir)
	names := map[string]bool{}
	for _, entry := range entries {
		if !entry.IsDir() && f.stored(path.Join(dir, entry.Name())) != "" {
			names[entry.Name()] = true
		}
	}
	for name := range f.brought {
		if path.Dir(name) == dir {
			names[path.Base(name)] = true
		}
	}
	return slices.Sorted(maps.Keys(names)), nodestate.NeedsOwner(err)
}
