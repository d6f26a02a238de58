package generation

import (
	"context"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
)

func (g *generation) packagesWhere(test func(bundle.Package) bool) (found []bundle.Package) {
	if g == nil || g.RPM == nil {
		return nil
	}
	for _, pkg := range g.RPM.Packages {
		if test(pkg) {
			found = append(found, pkg)
		}
	}
	return found
}

// packages lists the packages that this node's role installs by name, without their dependencies and without modules.
func (g *generation) packages() []bundle.Package {
	return g.packagesWhere(func(pkg bundle.Package) bool { return pkg.Kernel == "" && slices.Contains(pkg.Roles, g.Role) })
}

// modules lists the packages that are each for one kernel. Even mere dependencies among them are installed by name,
// since a package manager would take the newest and not those for the node's kernels.
func (g *generation) modules() []bundle.Package {
	return g.packagesWhere(func(pkg bundle.Package) bool {
		return pkg.Kernel != "" && (len(pkg.Roles) == 0 || slices.Contains(pkg.Roles, g.Role))
	})
}

// packageNames lists every package that the generation brings or counts on.
func (g *generation) packageNames() []string {
	return namesOf(g.packagesWhere(func(bundle.Package) bool { return true }))
}

// present names the packages that the profile asks for, and says that the node has already.
func (g *generation) present() []string { return namesOf(g.packagesWhere(bundle.Package.IsPresent)) }

func namesOf(packages []bundle.Package) (names []string) {
	for _, pkg := range packages {
		names = append(names, pkg.Name)
	}
	return names
}

// checkKernel refuses a generation whose modules are not for the kernel that runs.
func (r *run) checkKernel(ctx context.Context, w *work) (err error) {
	if w.modules, err = r.Host.MatchModules(ctx, w.to.modules()); err != nil {
		return err
	}
	return r.report(w.modules.Warnings, r.refuseIfNew(w, w.modules.Mismatch))
}

// checkPresent refuses a generation that counts on packages which the node lacks.
func (r *run) checkPresent(ctx context.Context, w *work) error {
	lacking := w.to.present()
	if len(lacking) == 0 {
		return nil
	}
	had, err := r.Host.PackageNames(ctx)
	lacking = slices.DeleteFunc(lacking, func(name string) bool { return had[name] })
	if err != nil || len(lacking) == 0 {
		return err
	}
	return r.refuseIfNew(w, failure.Input.Errorf("this node lacks %s, which rpm.packages asks for and the bundle leaves out because "+
		"rpm.installed lists it; install it, or build with this node's list", strings.Join(lacking, ", ")))
}

// refuseIfNew returns the fault. It only warns if the node has the generation already or is going back to it, since
// refusing would not bring what is missing either.
func (r *run) refuseIfNew(w *work, fault error) error {
	if fault != nil && (w.rollback || w.Resumed || w.to.is(r.state.Current)) {
		return r.report([]string{fault.Error()}, nil)
	}
	return fault
}

// planPackages decides what to install and to remove, including what an interrupted switch has yet to.
func (r *run) planPackages(ctx context.Context, w *work, owed *intent) {
	from, to := r.state.Current, w.to
	wanted := to.packageNames()
	for _, name := range namesOf(from.packages()) {
		if !slices.Contains(wanted, name) && !slices.Contains(r.state.Added, name) {
			r.Warnf("the bundle does not ask for %s, which stays because bundler has no record of installing it; to remove it, use rpm --erase", name)
		}
	}
	remove := slices.DeleteFunc(slices.Clone(r.state.Added), func(name string) bool { return slices.Contains(wanted, name) })
	if to.RPM == nil && len(remove) == 0 {
		return
	}
	install := append(to.packages(), w.modules.Install...)
	if !owed.Packages && from != nil && sameJSON(from.RPM, to.RPM) {
		if absent, err := r.Host.MissingPackages(ctx, install); err == nil && len(absent) == 0 {
			return
		}
	}
	w.packages, w.Packages, w.RemovePackages = true, install, remove
}

// installPackages first records which of the packages the host lacks, since that cannot be told after an interruption.
func (r *run) installPackages(ctx context.Context, w *work) error {
	if !w.packages {
		return nil
	}
	r.Stepf("Installing packages")
	had, err := r.Host.PackageNames(ctx)
	if err != nil {
		return err
	}
	for _, pkg := range w.to.packages() {
		if !had[pkg.Name] && !slices.Contains(r.state.Added, pkg.Name) {
			r.state.Added = append(r.state.Added, pkg.Name)
		}
	}
	slices.Sort(r.state.Added)
	if err := r.save(); err != nil {
		return err
	}
	return r.Host.InstallPackages(ctx, w.packageChange())
}

func (w *work) packageChange() host.Packages {
	change := host.Packages{
		RepoDir: bundle.RepoDir, Keys: bundle.RepoKeys,
		Install: w.Packages, Remove: w.RemovePackages, Exclude: w.modules.Exclude, Wanted: w.to.packageNames(),
	}
	if w.to.RPM != nil {
		change.OS = w.to.RPM.OS
	}
	return change
}

// tryPackages stops a switch before it begins if the package manager would fail in the middle of it.
func (r *run) tryPackages(ctx context.Context, w *work) error {
	if !w.packages || w.Resumed || r.DryRun {
		return nil
	}
	if err := r.checkPresent(ctx, w); err != nil {
		return err
	}
	files := map[string]string{}
	for _, f := range w.to.Files {
		if rootdir.Beneath(f.Path, bundle.RepoDir) && f.pooled() != "" {
			files[f.Path] = f.Path
		}
	}
	for _, f := range w.writes {
		if files[f.Path] != "" {
			files[f.Path] = f.pooled()
		}
	}
	return r.Host.TryPackages(ctx, w.packageChange(), files)
}
