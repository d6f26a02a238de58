package userfile

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	aclAttribute = "system.posix_acl_access"
	maxACL       = 4096 // room for about 500 entries
)

// Access is the mode, owner, group and POSIX ACL of a file or directory.
type Access struct {
	Mode     fs.FileMode
	uid, gid int
	acl      string
}

// AccessOf returns the access of path, following symbolic links.
func AccessOf(path string) (access Access, found bool) {
	info, err := os.Stat(path)
	if err != nil {
		return Access{}, false
	}
	stat := info.Sys().(*syscall.Stat_t)
	access = Access{Mode: info.Mode().Perm(), uid: int(stat.Uid), gid: int(stat.Gid)}
	if info.IsDir() {
		access.Mode |= info.Mode() & (fs.ModeSetgid | fs.ModeSticky)
	}
	var acl [maxACL]byte
	size, err := unix.Getxattr(path, aclAttribute, acl[:])
	if err == nil {
		access.acl = string(acl[:size])
	}
	return access, true
}

// Masked returns a without the permissions that are not in mask.
func (a Access) Masked(mask fs.FileMode) Access {
	a.Mode &= mask
	return a
}

// Equivalent reports whether a and b grant the same access. Ownership is ignored if the mode is the same for all.
func (a Access) Equivalent(b Access) bool {
	sameForAll := a.Mode.Perm() == a.Mode&0o007*0o111
	return a == b || sameForAll && a.Mode == b.Mode
}

// Apply sets the access on path, as far as the current user may. If the group or the ACL cannot be set, the group's
// permissions are reduced to those of others, so that nobody gains access.
func (a Access) Apply(path string) error {
	mode := a.Mode
	groupLost := os.Chown(path, a.uid, a.gid) != nil && os.Chown(path, -1, a.gid) != nil
	aclLost := a.acl != "" && unix.Setxattr(path, aclAttribute, []byte(a.acl), 0) != nil
	if groupLost || aclLost {
		mode &^= 0o070 &^ (mode << 3)
	}
	err := os.Chmod(path, mode)
	// FAT, as on a USB stick, has no modes and rejects chmod.
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// Inherit gives the file at staged the access of the one at path, which it will replace, if that exists.
func Inherit(staged, path string) error {
	access, found := AccessOf(path)
	if !found {
		return nil
	}
	return access.Apply(staged)
}
