// Package login keeps a disk's console password. It is root's, so that it also works in emergency mode.
package login

import (
	"fmt"
	"strings"

	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/password"
)

// givenFile holds the hash that Set was last given. `passwd` may have changed /etc/shadow since.
const givenFile = "/etc/bundler/password"

// Given returns the hash that the node was last given, or "" if it never had a console password.
func Given(disk *rootdir.Chroot) password.Hash { return password.Hash(disk.Text(givenFile)) }

// Current returns the console password: root's present one or, if that has been locked or removed, the one that the node
// was last given. It is "" if the node never had a console password.
func Current(disk *rootdir.Chroot) password.Hash {
	if hash := rootsHash(disk); Given(disk) != "" && strings.HasPrefix(hash, "$") {
		return password.Hash(hash)
	}
	return Given(disk)
}

// Locked reports whether root's password has been turned off, as by `passwd -l root`.
func Locked(disk *rootdir.Chroot) bool {
	hash := rootsHash(disk)
	return strings.HasPrefix(hash, "!") || strings.HasPrefix(hash, "*")
}

// Set makes hash root's password. sshd's settings must already be those of KeepFromSSH. If Set is interrupted, Given
// still returns the hash before, so the caller knows to repeat it.
func Set(disk *rootdir.Chroot, hash password.Hash) error {
	if err := setRootsHash(disk, string(hash)); err != nil {
		return fmt.Errorf("setting the console password: %w", err)
	}
	return disk.PutFile(givenFile, 0o600, []byte(hash+"\n"))
}

// sshRule is a Match block, because that overrides every global setting, and changes nothing for other accounts.
const sshRule = `# bundler wrote this, so that the console password does not work over SSH.
Match User root
	PasswordAuthentication no
	KbdInteractiveAuthentication no
`

// KeepFromSSH has sshd refuse root's password, and reports whether that changed its settings. The rule is on the data
// partition and not in the root, so that it holds in every root that the password does.
func KeepFromSSH(disk *rootdir.Chroot) (changed bool, _ error) {
	var config []byte
	for _, name := range bootspec.SSHConfigs {
		var err error
		if config, err = disk.ReadFile(name); err == nil {
			break
		} else if !rootdir.Absent(err) {
			return false, err
		}
	}
	// A node without sshd gets the drop-in too, since a later root may bring one.
	name, text := bootspec.SSHDropIns+"/00-bundler-console.conf", sshRule
	if len(config) > 0 && !bootspec.SSHIncludesDropIns.Match(config) {
		name, text = bootspec.SSHConfigs[0], string(config)+"\n"+sshRule
	}
	if old, _ := disk.ReadFile(name); strings.Contains(string(old), sshRule) {
		return false, nil
	}
	return true, rewrite(disk, name, text, 0o644)
}
