package host

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/rootdir"
)

// etcdRecord lists the parts of etcd's data that the server has had, one on each line. It is under /etc, so that a
// damaged directory or a missing volume does not lose both the data and the record.
const etcdRecord = "/etc/bundler/etcd-seen"

// ErrEtcdLost means that a server's etcd data is missing, in whole or in part.
var ErrEtcdLost = errors.New("this server has had etcd data, and has lost it")

// bookkeeping names the files that RKE2 puts in etcd's directory even if etcd never runs.
var bookkeeping = []string{"name", "config", "tombstone"}

// etcdParts lists which parts of etcd's data exist: the directory, the write-ahead log and the database.
func (h *Host) etcdParts(s settings) (parts []string) {
	dir := s.db("etcd")
	entries, _ := h.Chroot().List(dir)
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !slices.Contains(bookkeeping, e.Name()) }) {
		parts = append(parts, "etcd")
	}
	if logs, _ := h.Chroot().List(dir + "/member/wal"); len(logs) > 0 {
		parts = append(parts, "etcd/member/wal")
	}
	if h.Has(s.db(etcdDatabase)) {
		parts = append(parts, etcdDatabase)
	}
	return parts
}

// HasEtcdData reports whether etcd has stored anything on this node.
func (h *Host) HasEtcdData() bool {
	s, err := h.settings()
	return err == nil && len(h.etcdParts(s)) > 0
}

// RunsEtcd reports whether a server with the node's present settings has an etcd of its own.
func (h *Host) RunsEtcd() bool {
	s, err := h.settings()
	return err == nil && s.runsEtcd()
}

// EtcdDisabled reports whether this is a server that uses the etcd of other servers.
func (h *Host) EtcdDisabled() bool {
	s, err := h.settings()
	return err == nil && s.EtcdDisabled
}

// CheckEtcd returns an error that matches ErrEtcdLost if some of etcd's data is gone and no restore is pending.
func (h *Host) CheckEtcd() error {
	s, err := h.settings()
	if err != nil || !s.runsEtcd() || h.RestorePending() {
		return nil //nolint:nilerr // RKE2 does not start with settings that cannot be read
	}
	expected := strings.Fields(h.Chroot().Text(etcdRecord))
	// RKE2 creates etcd's directory right after these certificates, so they prove a loss if there is no record.
	if !h.Has(etcdRecord) && h.Has(s.DataDir+"/server/tls/etcd") && !h.Has(s.db("etcd")) {
		expected = []string{"etcd"}
	}
	present := h.etcdParts(s)
	for _, part := range expected {
		if !slices.Contains(present, part) {
			return fmt.Errorf("%w: %s is missing or empty", ErrEtcdLost, s.db(part))
		}
	}
	return nil
}

// RememberEtcd records which parts of etcd's data exist, so that CheckEtcd can detect their loss.
func (h *Host) RememberEtcd() error {
	s, err := h.settings()
	if err != nil {
		return err
	}
	// A server without etcd has etcd's certificates too. The empty record shows that it has lost nothing, should it get etcd.
	if s.EtcdDisabled && (!h.Has(etcdRecord) || h.Chroot().Text(etcdRecord) != "") {
		return h.write(etcdRecord, "")
	}
	parts := strings.Join(h.etcdParts(s), "\n")
	if parts == "" || s.EtcdDisabled || parts == h.Chroot().Text(etcdRecord) || h.CheckEtcd() != nil {
		return nil //nolint:nilerr // a loss must stay on record
	}
	return h.write(etcdRecord, parts+"\n")
}

// ForgetEtcd drops the record that an earlier install on this machine may have left.
func (h *Host) ForgetEtcd() error { return h.Chroot().Remove(etcdRecord) }

// GiveUpEtcd accepts the loss of etcd's data. It sets aside what is left, so that the server counts as a new one.
func (h *Host) GiveUpEtcd() error { return h.setEtcdAside("etcd-damaged") }

// setEtcdAside renames etcd's directory to the first free name that starts with prefix.
func (h *Host) setEtcdAside(prefix string) error {
	s, err := h.settings()
	if err != nil {
		return err
	}
	if etcd := s.db("etcd"); h.Has(etcd) {
		if err := renameAside(h.Chroot(), etcd, prefix); err != nil {
			return fmt.Errorf("cannot set etcd's data aside; empty that directory by hand, keeping a copy: %w", err)
		}
	}
	return h.write(etcdRecord, "")
}

func renameAside(disk *rootdir.Chroot, name, prefix string) error {
	name, err := disk.Follow(name)
	if err != nil {
		return err
	}
	for n := 1; ; n++ {
		aside := fmt.Sprintf("%s-%d", prefix, n)
		if taken, _ := disk.Lstat(path.Join(path.Dir(name), aside)); taken == nil {
			return disk.Rename(name, aside)
		}
	}
}
