package bake

import (
	"fmt"
	"hash/crc32"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	passwdFile = "/etc/passwd"
	groupFile  = "/etc/group"
	keysDir    = "/etc/ssh/authorized_keys.d"

	// New accounts get IDs above those of a base, and below systemd's dynamic users.
	firstID, idCount = 20000, 40000
)

var accountName = regexp.MustCompile(`^[a-z_][a-z0-9_.-]{0,31}$`)

// records returns the rows of passwd or group. Image-based systems keep some under /usr/lib.
func (b *baker) records(file string) (rows [][]string) {
	for line := range strings.Lines(b.read(file) + b.read("/usr/lib"+strings.TrimPrefix(file, "/etc"))) {
		if row := strings.Split(strings.TrimSpace(line), ":"); len(row) >= 4 {
			rows = append(rows, row)
		}
	}
	return rows
}

// record returns the first row with that value in that column, or nil.
func (b *baker) record(file string, column int, value string) []string {
	for _, row := range b.records(file) {
		if row[column] == value {
			return row
		}
	}
	return nil
}

func (b *baker) owner(e layout.Entry) (uid, gid uint32, err error) {
	number := func(file, name string) uint32 {
		if name == "" {
			return 0
		}
		text := name
		if row := b.record(file, 0, name); row != nil {
			text = row[2]
		}
		id, bad := strconv.ParseUint(text, 10, 32)
		if bad != nil {
			err = failure.Input.Errorf("%s belongs to %q, which the base's %s lacks; give a number, or add the account to the base or to os.users", e.Path, name, file)
		}
		return uint32(id)
	}
	uid, gid = number(passwdFile, e.Owner), number(groupFile, e.Group)
	return uid, gid, err
}

func (b *baker) accounts() error {
	// If systemd-sysusers added this user, passwd would be copied to the /etc overlay and hide a later root's.
	if slices.ContainsFunc(b.Platform.Entries, func(e bundle.Entry) bool { return e.Path == rke2.EtcdSysusers }) {
		b.addAccount("etcd", "/", "/sbin/nologin")
	}
	var homes, sudoers string
	for _, user := range b.Users {
		if !accountName.MatchString(user.Name) {
			return failure.Input.Errorf("os.users: %.80q cannot name an account; use up to 32 lower-case letters, digits, - and _", user.Name)
		}
		if known := b.record(passwdFile, 0, user.Name); known != nil && slices.Contains([]string{"nologin", "false"}, path.Base(known[len(known)-1])) {
			return failure.Input.Errorf("os.users: %s is a system account of the base, and cannot log in; choose another name", user.Name)
		}
		if b.addAccount(user.Name, "/home/"+user.Name, b.firstFile("/bin/bash", "/bin/sh")) {
			// /home is copied only from the first root, so tmpfiles creates the homes of users that a later root adds.
			homes += fmt.Sprintf("d /home/%s 0700 %[1]s %[1]s\n", user.Name)
		}
		if user.Sudo {
			sudoers += `"` + user.Name + "\" ALL=(ALL) NOPASSWD: ALL\n"
		}
	}
	for _, user := range b.Users {
		for _, group := range user.Groups {
			if err := b.addToGroup(user.Name, group); err != nil {
				return err
			}
		}
	}
	if homes != "" {
		b.write("/usr/lib/tmpfiles.d/bundler-homes.conf", homes)
	}
	if sudoers != "" {
		b.put("/etc/sudoers.d/bundler", fstree.File(0o440, []byte(sudoers)))
	}
	return nil
}

// addAccount reports whether the account is new. Its ID is a hash of its name, so that it still owns its files when a
// later root has a different list of users.
func (b *baker) addAccount(name, home, shell string) bool {
	if b.record(passwdFile, 0, name) != nil {
		return false
	}
	var uid string
	for n := uint64(crc32.ChecksumIEEE([]byte(name))); uid == "" || b.record(passwdFile, 2, uid) != nil || b.record(groupFile, 2, uid) != nil; n++ {
		uid = strconv.FormatUint(firstID+n%idCount, 10)
	}
	gid := uid
	if group := b.record(groupFile, 0, name); group != nil {
		gid = group[2]
	} else {
		b.addRow(groupFile, name, "x", gid, "")
		if b.has("/etc/gshadow") {
			b.addRow("/etc/gshadow", name, "!", "", "")
		}
	}
	b.addRow(passwdFile, name, "x", uid, gid, "", home, shell)
	if !b.has("/etc/shadow") {
		b.put("/etc/shadow", fstree.File(0o600, nil))
	}
	// "*" matches no password. "!" would lock the account, and sshd may then refuse its keys.
	b.addRow("/etc/shadow", name, "*", "", "", "", "", "", "", "")
	return true
}

func (b *baker) addRow(file string, row ...string) {
	b.edit(file, b.read(file)+strings.Join(row, ":")+"\n")
}

func (b *baker) addToGroup(user, group string) error {
	known := b.record(groupFile, 0, group)
	if known == nil {
		return failure.Input.Errorf("os.users: %s is to be in the group %.80q, which the base lacks; choose one from its %s", user, group, groupFile)
	}
	if !strings.Contains("\n"+b.read(groupFile), "\n"+group+":") {
		b.addRow(groupFile, known...)
	}
	for _, file := range []string{groupFile, "/etc/gshadow"} {
		lines := strings.Split(b.read(file), "\n")
		for i, line := range lines {
			if row := strings.Split(line, ":"); len(row) == 4 && row[0] == group && !slices.Contains(strings.Split(row[3], ","), user) {
				row[3] = strings.TrimPrefix(row[3]+","+user, ",")
				lines[i] = strings.Join(row, ":")
				b.edit(file, strings.Join(lines, "\n"))
			}
		}
	}
	return nil
}

// ssh stores the users' keys in the root and not in their homes, so that a later root can revoke one.
func (b *baker) ssh() error {
	for _, user := range b.Users {
		var text string
		for _, key := range user.SSHKeys {
			key = strings.TrimSpace(key)
			if strings.ContainsAny(key, "\r\n\x00") {
				return failure.Input.Errorf("os.users: an SSH key of %s has more than one line; list each key by itself", user.Name)
			}
			text += key + "\n"
		}
		b.write(keysDir+"/"+user.Name, text)
	}
	if b.firstFile("/usr/sbin/sshd", "/usr/bin/sshd") == "" {
		return nil
	}
	b.install("bundler-ssh-keys.service")
	if len(b.Users) == 0 {
		return nil
	}
	// sshd takes the first value that it reads.
	const setting = "AuthorizedKeysFile .ssh/authorized_keys " + keysDir + "/%u\n"
	if config := b.read(b.firstFile(bootspec.SSHConfigs...)); bootspec.SSHIncludesDropIns.MatchString(config) {
		b.write(bootspec.SSHDropIns+"/00-bundler.conf", setting)
	} else {
		b.edit(bootspec.SSHConfigs[0], setting+config)
	}
	if !b.enabled("ssh.socket") && !b.enabled("sshd.socket") {
		b.enable(b.firstUnit("ssh.service", "sshd.service"))
	}
	return nil
}
