package userfile

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// aclAttribute holds a file's access control list on Linux.
	aclAttribute = "system.posix_acl_access"
	// maxACL has room for some 500 entries.
	maxACL = 4096
)

// Access says who may use a file or folder.
type Access struct {
	Mode     fs.FileMode
	uid, gid int
	acl      string
}

// AccessOf returns the access of what path leads to, if anything is there.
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

// Masked returns a with only those permissions that mask has too.
func (a Access) Masked(mask fs.FileMode) Access {
	a.Mode &= mask
	return a
}

// Equivalent reports whether a and b let the same people in. Who owns a file
// makes no difference if its mode is the same for everybody.
func (a Access) Equivalent(b Access) bool {
	sameForAll := a.Mode.Perm() == a.Mode&0o007*0o111
	return a == b || sameForAll && a.Mode == b.Mode
}

// Apply gives path the access, as far as this user may. If the group cannot be
// kept, the file's own group gets no more than everybody else.
func (a Access) Apply(path string) error {
	mode := a.Mode
	groupLost := os.Chown(path, a.uid, a.gid) != nil && os.Chown(path, -1, a.gid) != nil
	aclLost := a.acl != "" && unix.Setxattr(path, aclAttribute, []byte(a.acl), 0) != nil
	if groupLost || aclLost {
		mode &^= 0o070 &^ (mode << 3)
	}
	err := os.Chmod(path, mode)
	// FAT, as on a USB stick, has no modes and refuses.
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// Inherit gives the new file at staged the access of the one at path, which it is
// to replace. If there is none, staged keeps the mode that the umask gave it.
func Inherit(staged, path string) error {
	access, found := AccessOf(path)
	if !found {
		return nil
	}
	return access.Apply(staged)
}
