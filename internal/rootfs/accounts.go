package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/bundler/bundler/pkg/layout"
)

// ErrNoAccount matches an owner or group that the node does not have.
var ErrNoAccount = errors.New("no such account")

// accounts is the folder under which etc/passwd and etc/group are read.
type accounts string

// Owner returns the numbers of an entry's owner and group.
func (a accounts) Owner(entry layout.Entry) (uid, gid int, err error) {
	if uid, err = a.id("passwd", entry.Owner); err != nil {
		return 0, 0, err
	}
	gid, err = a.id("group", entry.Group)
	return uid, gid, err
}

// id reads the file itself, because os/user knows only this machine's accounts.
func (a accounts) id(database, name string) (int, error) {
	if name == "" || name == "root" {
		return 0, nil
	}
	if id, err := strconv.Atoi(name); err == nil && id >= 0 {
		return id, nil
	}
	file := filepath.Join(string(a), "etc", database)
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	for line := range strings.Lines(string(data)) {
		if fields := strings.Split(line, ":"); len(fields) > 3 && fields[0] == name {
			return strconv.Atoi(fields[2])
		}
	}
	return 0, fmt.Errorf("%w: %s has no %q; create it, or give a number in the profile", ErrNoAccount, file, name)
}
