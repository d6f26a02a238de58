package bake

import (
	"path"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
)

// checkSecrets refuses a secret whose path is in the read-only root, where a node could not write it.
func (b *baker) checkSecrets() error {
	for _, secret := range b.Platform.Secrets {
		if secret.Path == "" {
			continue
		}
		dir, err := b.root.Resolve(path.Dir(secret.Path))
		switch {
		case err != nil:
			return failure.Input.Errorf("the base has no place for the secret %s at %s: %w", secret.Name, secret.Path, err)
		case !rootdir.Within(dir, "/etc") && !rootdir.Within(dir, b.writable...):
			return failure.Input.Errorf("the secret %s goes to %s, which is read-only on a disk; choose a path under /etc or /var, or add %s to os.writable", secret.Name, secret.Path, dir)
		case b.root.Lstat(path.Join(dir, path.Base(secret.Path))).IsDir():
			return failure.Input.Errorf("the secret %s goes to %s, where the base has a directory; add a file's name", secret.Name, secret.Path)
		}
	}
	return nil
}
