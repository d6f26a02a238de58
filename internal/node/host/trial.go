package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// TryPackages asks the package manager whether InstallPackages would succeed, and installs nothing. The repository is
// not in place yet, so files maps each of its paths to where the node has that content.
func (h *Host) TryPackages(ctx context.Context, p Packages, files map[string]string) (err error) {
	missing, unwanted, err := h.outstanding(ctx, p)
	// InstallPackages reports a broken rpm and a read-only /usr, whose remedy needs the repository to be in place.
	if err != nil || h.readOnly("/usr") {
		return nil
	}
	if err := h.eraseUnlessWanted(ctx, p, unwanted, "--test"); err != nil {
		return fmt.Errorf("%s could not be removed, so nothing was switched: %w\nremove what needs it, or keep it in rpm.packages", strings.Join(unwanted, ", "), err)
	}
	// zypper cannot be told that the unwanted packages will be gone by then.
	if len(missing) == 0 || len(unwanted) > 0 && usesZypper(p.OS) {
		return nil
	}
	const trialDir = stateDir + "/package-trial"
	dir, err := h.Chroot().Resolve(trialDir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := h.linkRepository(dir, p.RepoDir, files); err != nil {
		return err
	}
	p.RepoDir, p.Keys, p.Remove = trialDir, trialDir+strings.TrimPrefix(p.Keys, p.RepoDir), unwanted
	locks, err := h.planLocks(p)
	if err != nil {
		return err
	}
	err = h.writeLocks(locks, func(l lockChange) string { return l.during })
	if err == nil {
		err = h.install(ctx, transaction{Packages: p, isTrial: true})
	}
	if err != nil {
		err = fmt.Errorf("the bundle's packages would not install, so nothing was switched: %w\n"+
			"if they clash with what this node has, list its packages in rpm.installed, run `bundler lock --update rpm` and build again", err)
	}
	return errors.Join(err, h.writeLocks(locks, func(l lockChange) string { return l.before }))
}

// linkRepository fills dir with hard links to the files, or else copies, at their paths below repoDir.
func (h *Host) linkRepository(dir, repoDir string, files map[string]string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	for name, content := range files {
		source, err := h.Chroot().Resolve(content)
		if err != nil {
			return err
		}
		target := dir + strings.TrimPrefix(name, repoDir)
		if err := os.MkdirAll(filepath.Dir(target), 0o750); err != nil {
			return err
		}
		if err := linkOrCopy(source, target); err != nil {
			return err
		}
	}
	return nil
}

func linkOrCopy(source, target string) error {
	if os.Link(source, target) == nil {
		return nil
	}
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Create(target)
	if err != nil {
		return err
	}
	_, err = to.ReadFrom(from)
	return errors.Join(err, to.Close())
}
