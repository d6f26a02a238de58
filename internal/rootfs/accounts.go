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

// Owner returns the numbers of an entry's owner and group.
func (r *Root) Owner(entry layout.Entry) (uid, gid int, err error) {
	if uid, err = r.id("passwd", entry.Owner); err != nil {
		return 0, 0, err
	}
	gid, err = r.id("group", entry.Group)
	return uid, gid, err
}

// id reads the file itself, because os/user knows only this machine's accounts.
func (r *Root) id(database, name string) (int, error) {
	if name == "" || name == "root" {
		return 0, nil
	}
	if id, err := strconv.Atoi(name); err == nil && id >= 0 {
		return id, nil
	}
	file := filepath.Join(r.accounts, "etc", database)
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
