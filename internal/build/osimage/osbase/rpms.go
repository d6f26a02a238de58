package osbase

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Unpacked says how unpacking a package differed from installing it with rpm.
type Unpacked struct {
	Package         string
	Scriptlets      []string // not run
	UnknownAccounts []string // owners and groups that the base lacks, replaced by root
	Replaced        int      // how many of the base's files were overwritten
	// Modules counts the kernel modules that the base did not have, which its depmod data therefore lacks.
	Modules int
}

// String returns a one-line warning.
func (u Unpacked) String() string {
	var parts []string
	if len(u.Scriptlets) > 0 {
		parts = append(parts, "did not run "+strings.Join(u.Scriptlets, ", "))
	}
	if len(u.UnknownAccounts) > 0 {
		parts = append(parts, fmt.Sprintf("gave root the files of %.40q, which the base has no account for", u.UnknownAccounts))
	}
	if u.Replaced > 0 {
		parts = append(parts, fmt.Sprintf("replaced %d of the base's files (list the base's packages in rpm.installed)", u.Replaced))
	}
	if u.Modules > 0 {
		parts = append(parts, "did not run depmod")
	}
	return u.Package + ": " + strings.Join(parts, "; ")
}

// Suits reports whether packages for os match the base's distribution. An unknown distribution matches any.
func (b *Base) Suits(os rke2.OS) bool {
	wanted := suse
	if strings.HasPrefix(string(os), "el") {
		wanted = el
	}
	family := b.family()
	return family == wanted || family == unknown
}

// WithoutPackages says how to build a bundle that has no packages, and so suits any base.
func WithoutPackages(platform *bundle.Platform) string {
	if platform.RKE2.Install == rke2.RPM {
		return "set rke2.install: tarball"
	}
	return "install such packages in the base and remove rpm.packages"
}

// UnpackRPMs adds the files of the packages in platform.RPM, for both roles. It returns warnings, sorted by package.
func (b *Base) UnpackRPMs(ctx context.Context, platform *bundle.Platform, spool *fstree.Spool) ([]Unpacked, error) {
	var notes []Unpacked
	suited := b.Suits(platform.RPM.OS)
	for _, pkg := range platform.RPM.Bundled() {
		i := slices.IndexFunc(platform.Entries, func(entry bundle.Entry) bool { return entry.Path == pkg.Path })
		if i < 0 {
			return nil, failure.Verification.Errorf("the bundle lists the package %s, but lacks %s; build it again", pkg.Name, pkg.Path)
		}
		err := platform.Contents(ctx, platform.Entries[i:i+1], func(_ bundle.Entry, content io.Reader) error {
			note, err := b.UnpackRPM(pkg.Name, stream.Reader(ctx, content), spool)
			if err == nil && note.Replaced > 0 && !suited {
				return failure.Input.Errorf("the package %s is for %s, and would replace files of the base %s, which is another system; %s, or change rpm.os or the base", pkg.Name, platform.RPM.OS, b.name, WithoutPackages(platform))
			}
			if len(note.Scriptlets)+len(note.UnknownAccounts)+note.Replaced+note.Modules > 0 {
				notes = append(notes, note)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(notes, func(a, b Unpacked) int { return strings.Compare(a.Package, b.Package) })
	return notes, nil
}

// UnpackRPM adds the files of one package, whose signature the caller has checked.
func (b *Base) UnpackRPM(name string, r io.Reader, spool *fstree.Spool) (Unpacked, error) {
	if b.packaged == nil {
		b.packaged = map[*fstree.Node]bool{}
	}
	u := unpacker{Base: b, spool: spool, unknown: map[string]bool{}}
	if err := u.unpack(r); err != nil {
		return Unpacked{}, fmt.Errorf("the package %s: %w", name, err)
	}
	u.note.Package, u.note.UnknownAccounts = name, slices.Sorted(maps.Keys(u.unknown))
	return u.note, nil
}

var modulePath = regexp.MustCompile(`^(/usr)?/lib/modules/.+\.ko(\.[a-z]+)?$`)

type unpacker struct {
	*Base
	spool         *fstree.Spool
	users, groups map[string]uint32
	unknown       map[string]bool
	note          Unpacked
}

func (u *unpacker) unpack(r io.Reader) error {
	payload, err := rpm.OpenPayload(r)
	if err != nil {
		return err
	}
	u.note.Scriptlets = payload.Scriptlets
	if u.users, err = u.accounts("passwd"); err != nil {
		return err
	}
	if u.groups, err = u.accounts("group"); err != nil {
		return err
	}
	return payload.Unpack(u.add)
}

// accounts maps the names in passwd or group to IDs. It also reads /usr/lib, where bootc keeps system accounts.
func (b *Base) accounts(file string) (map[string]uint32, error) {
	ids := map[string]uint32{"root": 0}
	for _, name := range []string{"/usr/lib/" + file, "/etc/" + file} {
		table, err := b.Root.ReadFile(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for line := range strings.Lines(string(table)) {
			if fields := strings.Split(line, ":"); len(fields) > 3 {
				if id, err := strconv.ParseUint(fields[2], 10, 32); err == nil {
					ids[fields[0]] = uint32(id)
				}
			}
		}
	}
	return ids, nil
}

func (u *unpacker) add(names []rpm.File, content io.Reader) error {
	size := names[0].Size
	for _, file := range names {
		if err := u.budget.spend(file.Path, size, len(file.Link)); err != nil {
			return err
		}
		size = 0
	}
	node := u.nodeOf(names[0])
	if node.IsFile() {
		if err := u.spool.Fill(node, content); err != nil {
			return err
		}
	}
	u.packaged[node] = true
	for _, file := range names {
		switch old := u.Root.Lstat(file.Path); {
		case old == nil && modulePath.MatchString(file.Path):
			u.note.Modules++
		case old == nil, old.IsDir() && node.IsDir():
		case file.NoReplace, old.IsSymlink() && node.IsDir():
			continue
		case old.IsDir():
			return failure.Input.Errorf("its %.200q is a directory in the base, which rpm would not replace either; use a base of the distribution in rpm.os", file.Path)
		case !u.packaged[old]:
			u.note.Replaced++
		}
		if err := u.Root.Put(file.Path, node); err != nil {
			return failure.Input.Errorf("its %.200q cannot be unpacked into the base (%w); use a base of the distribution in rpm.os", file.Path, err)
		}
	}
	return nil
}

func (u *unpacker) nodeOf(file rpm.File) *fstree.Node {
	node := &fstree.Node{Mode: file.Mode, ModTime: file.ModTime, UID: u.users[file.Owner], GID: u.groups[file.Group]}
	// A file with an unknown owner goes to root, so it must lose its setuid or setgid bit.
	if _, known := u.users[file.Owner]; !known {
		u.unknown[file.Owner], node.Mode = true, node.Mode&^fs.ModeSetuid
	}
	if _, known := u.groups[file.Group]; !known {
		u.unknown[file.Group], node.Mode = true, node.Mode&^fs.ModeSetgid
	}
	switch {
	case node.IsDir():
		node.Children = map[string]*fstree.Node{}
	case node.IsSymlink():
		node.Link = file.Link
	case node.Mode&fs.ModeDevice != 0:
		node.Major, node.Minor = file.Major, file.Minor
	}
	if file.Capabilities != "" {
		node.Xattrs = map[string]string{"security.capability": file.Capabilities}
	}
	return node
}
