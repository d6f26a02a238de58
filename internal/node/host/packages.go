package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Packages is a change to a node's RPMs.
type Packages struct {
	OS rke2.OS
	// RepoDir and Keys are paths on the node: a repository, and a file of armoured keys.
	RepoDir, Keys string
	Install       []bundle.Package
	// Remove lists package names.
	Remove []string
	// Exclude lists packages of the repository that dnf must not install.
	Exclude []bundle.Package
	// Wanted names every package that the bundle brings or counts on.
	Wanted []string
}

// InstallPackages brings the node to exactly the given versions, from the bundle's
// repository alone, and locks them. It runs no package manager if they are there.
func (h *Host) InstallPackages(ctx context.Context, p Packages) error {
	locks, err := h.planLocks(p)
	if err != nil {
		return err
	}
	missing, unwanted, err := h.outstanding(ctx, p)
	if err != nil {
		return err
	}
	if len(missing)+len(unwanted) > 0 {
		if h.readOnly("/usr") {
			return failure.Input.Errorf("/usr is read-only, and bundler does not change a transactional system; "+
				"in transactional-update shell, import %s, install [%s] from %s and remove [%s]; then reboot, and run this again",
				p.Keys, strings.Join(missing, " "), p.RepoDir, strings.Join(unwanted, " "))
		}
		// Lift our locks for the transaction, since dnf5 and zypper have no option to ignore them.
		err := h.writeLocks(locks, func(l lockChange) string { return l.during })
		if err == nil {
			err = h.changePackages(ctx, p, len(missing) > 0, unwanted)
		}
		if err != nil {
			return errors.Join(err, h.writeLocks(locks, func(l lockChange) string { return l.before }))
		}
	}
	return h.writeLocks(locks, func(l lockChange) string { return l.after })
}

func (h *Host) changePackages(ctx context.Context, p Packages, install bool, unwanted []string) error {
	if install {
		err := h.install(ctx, transaction{Packages: p})
		// The unwanted packages go first only if they may be in the way, since the new ones may need them instead.
		if err != nil && len(unwanted) > 0 {
			if _, stuck := h.output(ctx, h.erase(unwanted)); stuck == nil {
				unwanted, err = nil, h.install(ctx, transaction{Packages: p})
			}
		}
		if err != nil {
			return fmt.Errorf("cannot install the bundle's packages: %w", err)
		}
	}
	if err := h.eraseUnlessWanted(ctx, p, unwanted); err != nil {
		return fmt.Errorf("cannot remove %s: %w", strings.Join(unwanted, ", "), err)
	}
	missing, _, err := h.outstanding(ctx, p)
	if err == nil && len(missing) > 0 {
		return fmt.Errorf("the package manager reported success, but rpm does not list %s; see its log", strings.Join(missing, ", "))
	}
	return err
}

func (h *Host) install(ctx context.Context, t transaction) (err error) {
	p := t.Packages
	program, err := packageManager(p.OS)
	if err != nil {
		return err
	}
	// Start with an empty cache, so that no metadata from an earlier bundle is used.
	scratch, err := h.Chroot().Resolve(stateDir + "/package-manager")
	if err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(scratch), os.MkdirAll(scratch+"/repos", 0o755)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	if !h.Has(p.Keys) || !h.Has(p.RepoDir+"/repodata/repomd.xml") {
		return failure.Input.Errorf("%s or the metadata in %s is missing; apply the bundle again", p.Keys, p.RepoDir)
	}
	t.host, t.scratch = h, scratch
	// Has has just resolved both.
	t.repo, _ = h.Chroot().Resolve(p.RepoDir)
	t.keys, _ = h.Chroot().Resolve(p.Keys)
	if usesZypper(p.OS) {
		return t.zypper(ctx)
	}
	return t.dnf(ctx, program)
}

// MissingPackages returns those of packages that rpm does not list at their exact version.
func (h *Host) MissingPackages(ctx context.Context, packages []bundle.Package) ([]bundle.Package, error) {
	missing, _, err := h.outstanding(ctx, Packages{Install: packages})
	return slices.DeleteFunc(slices.Clone(packages), func(pkg bundle.Package) bool { return !slices.Contains(missing, nevra(pkg)) }), err
}

// PackageNames returns the names of the installed packages.
func (h *Host) PackageNames(ctx context.Context) (map[string]bool, error) {
	names, _, err := h.listPackages(ctx)
	return names, err
}

func (h *Host) listPackages(ctx context.Context) (names, nevras map[string]bool, err error) {
	if err := os.MkdirAll(h.Root, 0o755); err != nil {
		return nil, nil, err
	}
	listing, err := h.output(ctx, h.rpm("--query", "--all", "--queryformat", `%{NAME} %{NAME}-%{EPOCHNUM}:%{VERSION}-%{RELEASE}.%{ARCH}\n`))
	names, nevras = map[string]bool{}, map[string]bool{}
	for line := range strings.Lines(listing) {
		name, nevra, _ := strings.Cut(strings.TrimSpace(line), " ")
		names[name], nevras[nevra] = true, true
	}
	return names, nevras, err
}

// outstanding returns the NEVRAs that are still to be installed, and the names still to be removed.
func (h *Host) outstanding(ctx context.Context, p Packages) (missing, unwanted []string, err error) {
	names, versions, err := h.listPackages(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, pkg := range p.Install {
		if !versions[nevra(pkg)] {
			missing = append(missing, nevra(pkg))
		}
		delete(names, pkg.Name)
	}
	return missing, slices.DeleteFunc(slices.Clone(p.Remove), func(name string) bool {
		// The host boots from a kernel's packages, and may have several versions of each, so they are never removed.
		return !names[name] || name == "kernel" || strings.HasPrefix(name, "kernel-")
	}), nil
}

func nevra(pkg bundle.Package) string {
	if !strings.Contains(pkg.Version, ":") {
		pkg.Version = "0:" + pkg.Version
	}
	return pkg.Name + "-" + pkg.Version + "." + pkg.Arch
}

func (h *Host) rpm(args ...string) Command { return h.packageCommand("rpm", "--root", args) }

// packageCommand adds rootOption to the command, unless the node is live.
func (h *Host) packageCommand(program, rootOption string, args []string) Command {
	if h.Live() {
		return Command{Program: program, Args: args}
	}
	// SYSTEMD_OFFLINE keeps a package's scriptlets from reaching this machine's systemd.
	return Command{Program: program, Args: append([]string{rootOption, h.Root}, args...), Env: []string{"SYSTEMD_OFFLINE=1"}}
}

func packageManager(os rke2.OS) (string, error) {
	programs := []string{"dnf", "dnf5"}
	if usesZypper(os) {
		programs = []string{"zypper"}
	}
	if i := slices.IndexFunc(programs, onPath); i >= 0 {
		return programs[i], nil
	}
	return "", failure.Input.Errorf("packages for %s are installed by %s, which is not on PATH; install it", os, programs[0])
}
