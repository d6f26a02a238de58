// Package bake puts into a disk's read-only root everything that is the same on every node: the bundle, bundler-node,
// accounts and system settings. Package firstboot does the rest on the machine.
package bake

import (
	"cmp"
	"context"
	"encoding/json"
	"io/fs"
	"net/netip"
	"time"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/disksettings"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/store"
)

// Input is what Bake adds to a base.
type Input struct {
	// Digest is the bundle's. Platform must stay open until the root has been written.
	Digest      store.Digest
	Platform    *bundle.Platform
	NodeProgram []byte

	Users       []User
	DNS         []netip.Addr
	TimeServers []string
	// CACertificates is PEM.
	CACertificates []byte
	// Writable lists more directories to keep on the data partition: os.writable, and each local-path claim root.
	Writable []string

	// UpdateKeys are public keys in PEM, with which a node checks its updates.
	UpdateKeys    [][]byte
	OSVersion     int64
	HealthTimeout time.Duration

	// Loader is systemd-boot as it goes on the ESP, and Watchdog is os.watchdog.
	Loader   []byte
	Watchdog time.Duration
	Volumes  []bootspec.Volume
	// Encryption is nil unless the profile sets os.encrypt.
	Encryption *bootspec.Encryption
}

// User is an account that logs in by SSH key.
type User struct {
	Name    string
	SSHKeys []string
	Groups  []string
	Sudo    bool
}

// baker remembers the first error of its writes, so that a step need not check each one.
type baker struct {
	Input
	root     *fstree.Node
	settings disksettings.Settings
	writable []string
	err      error
}

// Bake adds the bundle, bundler-node and the system's settings to root. The bundle's files are read later, under ctx.
func Bake(ctx context.Context, root *fstree.Node, in Input, spool *fstree.Spool) error {
	b := &baker{Input: in, root: root, settings: disksettings.Settings{Version: disksettings.Version, Digest: in.Digest}}
	for _, name := range root.Names() {
		b.settings.NotBefore = max(b.settings.NotBefore, root.Lstat(name).ModTime)
	}
	// The bundle comes after the accounts, which may own its files, and after the settings, which its files may replace.
	for _, step := range []func() error{
		b.mounts, b.accounts, b.ssh, b.network, b.resolver, b.clock, b.units,
		b.console, b.watchdog, b.loader, b.volumes,
		func() error { return b.bundle(ctx, spool) }, b.certificates, b.hosts, b.upgrades, b.checkSecrets,
	} {
		err := step()
		if err != nil || b.err != nil {
			return cmp.Or(err, b.err)
		}
	}
	b.put(bootspec.NodeProgram, fstree.File(0o755, in.NodeProgram))
	b.put("/usr/bin/bundler-node", fstree.Symlink(bootspec.NodeProgram))
	b.put("/etc/issue.d/bundler.issue", fstree.Symlink(bootspec.NoticeFile))
	// The mode is that of config.yaml, since the file holds RKE2's settings.
	b.writeJSON(bootspec.SettingsFile, 0o600, b.settings)
	return b.err
}

func (b *baker) put(name string, node *fstree.Node) {
	if b.err != nil {
		return
	}
	if err := b.root.Put(name, node); err != nil {
		b.err = failure.Input.Errorf("the base has no place for %s: %w", name, err)
	}
}

func (b *baker) write(name, text string) { b.put(name, fstree.File(0o644, []byte(text))) }

func (b *baker) writeJSON(name string, perm fs.FileMode, document any) {
	data, err := json.Marshal(document)
	b.put(name, fstree.File(perm, append(data, '\n')))
	b.err = cmp.Or(b.err, err)
}

// read returns a file's text with a final newline, or "" if the root has no such file.
func (b *baker) read(name string) string {
	if !b.has(name) {
		return ""
	}
	data, err := b.root.ReadFile(name)
	b.err = cmp.Or(b.err, err)
	if len(data) > 0 && data[len(data)-1] != '\n' {
		return string(data) + "\n"
	}
	return string(data)
}

// edit replaces a file's text, following symlinks, and keeps its mode and owner.
func (b *baker) edit(name, text string) {
	node := fstree.File(0o644, []byte(text))
	if old := b.root.Stat(name); old.IsFile() {
		node.Mode, node.UID, node.GID, node.Xattrs = old.Mode, old.UID, old.GID, old.Xattrs
		name, _ = b.root.Resolve(name) // Stat has just followed it
	}
	b.put(name, node)
}

func (b *baker) has(name string) bool { return b.root.Stat(name).IsFile() }

// firstFile returns the first of names that is a file, or "".
func (b *baker) firstFile(names ...string) string {
	for _, name := range names {
		if b.has(name) {
			return name
		}
	}
	return ""
}
