package secrets

import (
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/password"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// Hashed is Supplied.Hashed for a node. If it is given the password that it has, the stored hash stays.
func Hashed(disk *rootdir.Chroot, declared []secretspec.Secret, supplied secretspec.Supplied) secretspec.Supplied {
	secret := secretspec.PasswordOf(declared)
	if secret == nil {
		return supplied
	}
	return supplied.Hashed(declared, password.Hash(disk.Text(Path(*secret))))
}
