package rootdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/pkg/layout"
)

// ErrNoAccount matches an owner or group that the node does not have.
var ErrNoAccount = errors.New("no such account")

const maxAccountFile = 64 << 20

// accounts is the directory under which etc/passwd and etc/group are read.
type accounts string

// Owner returns the numbers of an entry's owner and group.
func (a accounts) Owner(entry layout.Entry) (uid, gid int, err error) {
	if uid, err = a.id("passwd", entry.Owner); err != nil {
		return 0, 0, err
	}
	gid, err = a.id("group", entry.Group)
	return uid, gid, err
}

// chown gives name the entry's owner and group, if this process is root. Nobody else may.
func (a accounts) chown(lchown func(name string, uid, gid int) error, name string, entry layout.Entry) error {
	if os.Geteuid() != 0 {
		return nil
	}
	uid, gid, err := a.Owner(entry)
	if err != nil {
		return err
	}
	return lchown(name, uid, gid)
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
	data, err := bytesize.ReadFile(file, maxAccountFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	for line := range strings.Lines(string(data)) {
		if fields := strings.Split(line, ":"); len(fields) > 3 && fields[0] == name {
			// A negative ID must be refused, since chown takes -1 as "leave unchanged".
			id, err := strconv.ParseUint(fields[2], 10, 32)
			if err != nil {
				return 0, fmt.Errorf("%s gives %q the ID %.40q, which is not a number from 0; correct its line", file, name, fields[2])
			}
			return int(id), nil
		}
	}
	return 0, fmt.Errorf("%w: %s has no %q; create it, or give a number in the profile", ErrNoAccount, file, name)
}
