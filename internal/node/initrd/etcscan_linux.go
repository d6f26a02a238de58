package initrd

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	opaqueXattr    = "trusted.overlay.opaque"
	maxEtcEntries  = 200_000
	maxAccountFile = 8 << 20
)

// isIncidental reports whether the kernel sets the extended attribute by itself, so that it is no sign of an edit.
func isIncidental(name string, _ []byte) bool {
	return strings.HasPrefix(name, "trusted.overlay.") || name == "security.selinux"
}

// scanEtc reads a root's /etc or, if over lists the roots beneath it, an upper layer. There it hashes only the files
// that have the same size as in one of those roots.
func scanEtc(dir string, over ...etcLayer) (etcLayer, error) {
	layer := etcLayer{map[string]etcEntry{}, map[string][]byte{}}
	err := filepath.WalkDir(dir, func(file string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if len(layer.Entries) == maxEtcEntries {
			return fmt.Errorf("%s has more than %d entries", dir, maxEtcEntries)
		}
		name, err := filepath.Rel(dir, file)
		if err != nil {
			return err
		}
		entry, err := describe(file)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		wanted := len(over) == 0
		for _, root := range over {
			wanted = wanted || root.Entries[name].Size == entry.Size
		}
		if entry.is(kindFile) && wanted {
			entry.Content, err = hashFile(file)
		}
		if err == nil && entry.is(kindFile) && isAccountFile(name) {
			if entry.Size > maxAccountFile {
				return fmt.Errorf("%s has more than %d MiB", file, maxAccountFile>>20)
			}
			layer.Accounts[name], err = os.ReadFile(file)
		}
		layer.Entries[name] = entry
		return err
	})
	return layer, err
}

func describe(file string) (etcEntry, error) {
	var stat unix.Stat_t
	if err := unix.Lstat(file, &stat); err != nil {
		return etcEntry{}, err
	}
	if whiteout := stat.Mode&unix.S_IFMT == unix.S_IFCHR && stat.Rdev == 0; whiteout {
		return etcEntry{}, nil
	}
	xattrs, err := readXattrs(file)
	if err != nil {
		return etcEntry{}, err
	}
	entry := etcEntry{Mode: stat.Mode, UID: stat.Uid, GID: stat.Gid, Xattrs: xattrs, inode: stat.Ino}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		entry.opaque = string(xattrs[opaqueXattr]) == "y"
	case unix.S_IFREG:
		entry.Size, entry.links = stat.Size, uint64(stat.Nlink) //nolint:unconvert // It has 32 bits on arm64.
	case unix.S_IFLNK:
		var target string
		target, err = os.Readlink(file)
		entry.Content = digest(target)
	default:
		entry.Content = fmt.Sprint(stat.Rdev)
	}
	maps.DeleteFunc(xattrs, isIncidental)
	return entry, err
}

func hashFile(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}
