package osimage_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/osimage"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// draft is a profile and a base, as changes to ones that pass every check.
type draft struct {
	rke2, os, more string
	with           []fakeos.Member
	without        string
}

func (d draft) assemble(t *testing.T, waive string) error {
	p := buildtest.New(t, "rke2: {version: 1.34.3, "+d.rke2+"}\nos: {base: ./base.tar, login: none, "+d.os+"}\nwaive: ["+waive+"]\n"+d.more)
	members := slices.DeleteFunc(fakeos.Members(rke2.AMD64), func(m fakeos.Member) bool { return m.Name == d.without })
	p.Write("base.tar", string(fakeos.Pack(append(members, d.with...)...)))
	built, spool := p.MustBuild(), ocitest.Must(fstree.NewSpool(t.TempDir()))
	defer spool.Close()
	_, err := osimage.Assemble(t.Context(), osimage.Input{
		Profile: p.Profile(), Base: ocitest.Must(p.OpenBase(built.Lock, rke2.AMD64)), Platform: ocitest.Must(built.Platform(t.Context(), rke2.AMD64)),
		Digest: built.Root.Digest, Spool: spool, Warnf: t.Logf,
	})
	return err
}

const (
	sudoer   = `users: [{name: ops, sudo: true, sshKeys: ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"]}]`
	registry = "registries: {configs: {site.test: {tls: {ca_file: /etc/site-ca.pem}}}}"
)

func holding(name, content string) []fakeos.Member {
	return []fakeos.Member{fakeos.File(name, 0o644, content)}
}

func TestADiskThatWouldNotWorkAsDescribedIsRefusedUnlessWaived(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it builds twenty bundles")
	}
	t.Parallel()
	guarded := holding("srv/report", "")
	guarded[0].PAXRecords = map[string]string{"SCHILY.xattr.system.posix_acl_access": "\x02"}
	for name, d := range map[string]draft{
		"disk/output/etcd-snapshot-dir":  {rke2: "config: {etcd-snapshot-dir: /backup/etcd}"},
		"disk/output/kube-apiserver-arg": {rke2: "config: {kube-apiserver-arg+: [--audit-log-path=/audit/log]}"},
		"disk/output/etcd-arg":           {rke2: "config: {etcd-arg: [wal-dir=/tmp/wal]}"},
		"disk/sshd":                      {os: sudoer, without: "usr/sbin/sshd"},
		"disk/sudo":                      {os: sudoer, without: "usr/bin/sudo"},
		"disk/fstab/var/lib/longhorn":    {with: holding("etc/fstab", "LABEL=data /var/lib/longhorn ext4 defaults 0 2\n")},
		"disk/acl":                       {with: guarded},
		"disk/identity/iscsi":            {with: holding("etc/iscsi/initiatorname.iscsi", "InitiatorName=iqn.1993-08.org.debian:01:1\n")},
		"disk/identity/nvme":             {with: holding("etc/nvme/hostnqn", "nqn.2014-08.org.nvmexpress:uuid:1\n")},
		"disk/registry-ca/site.test":     {rke2: registry},
	} {
		t.Run(name, func(t *testing.T) {
			expect.Error(t, d.assemble(t, ""), failure.Input, "waive: "+name)
			if err := d.assemble(t, name); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestOrdinaryPlacesAndBasesNeedNoWaiver(t *testing.T) {
	t.Parallel()
	fstab := []string{"UUID=1 / ext4 defaults", "UUID=2 /boot/efi vfat defaults", "/dev/sda2 none swap sw", "LABEL=backup /backup xfs nofail"}
	d := draft{
		rke2: registry + `, config: {etcd-snapshot-dir: /backup/etcd, write-kubeconfig: /run/kubeconfig, log: /var/log/rke2.log,
  kubelet-arg: [config=/usr/kubelet.yaml, root-dir=/data/kubelet], kube-apiserver-arg: [audit-log-path=/dev/stdout]}`,
		os:   sudoer + ", writable: /data",
		more: "files: [{path: /etc/site-ca.pem, content: ca, role: server}]",
		with: append(holding("etc/fstab", strings.Join(fstab, "\n")), holding("etc/iscsi/initiatorname.iscsi", "GenerateName=yes\n")...),
	}
	if err := d.assemble(t, ""); err != nil {
		t.Error(err)
	}
}
