package cli

import (
	"cmp"
	"net"
	"slices"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/ship/netboot"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// netbooted is the output of netboot --json.
type netbooted struct {
	Name   string       `json:"name"`
	Arch   rke2.Arch    `json:"arch"`
	Bundle store.Digest `json:"bundle"`
	// Key is the ID of the key that signed the ISO, and Bytes is the ISO's size.
	Key       string        `json:"key"`
	Bytes     int64         `json:"bytes"`
	Site      *site.Summary `json:"site,omitempty"`
	Interface string        `json:"interface"`
	Listen    string        `json:"listen"`
	// Lacks names what the nodes must be given once they have booted.
	Lacks    []netboot.Lack   `json:"lacks,omitempty"`
	Machines []netboot.Status `json:"machines"`
}

func (r rack) describe(link string, web net.Addr) netbooted {
	return netbooted{
		Name: r.contents.Name, Arch: r.contents.Arch, Bundle: r.contents.Digest, Key: r.file.Key.ID(), Bytes: r.image.Size,
		Site: r.site.Summary(), Interface: link, Listen: web.String(), Lacks: r.lacks,
	}
}

var firstBootFlags = map[netboot.Lack]string{netboot.Token: " --token-file FILE", netboot.Secrets: " --secrets DIR", netboot.Password: " --password-file FILE"}

// supplyCommands returns the indented lines that give a node what it lacks.
func supplyCommands(lacks []netboot.Lack) (lines string) {
	for _, lack := range lacks {
		lines += firstBootFlags[lack]
	}
	if lines != "" {
		lines = "\n  sudo bundler-node first-boot" + lines
	}
	if slices.Contains(lacks, netboot.RecoveryKey) {
		lines += "\n  sudo bundler-node recovery-key FILE"
	}
	return lines
}

func (r rack) announce(con *cmdutil.Console, n netbooted) {
	con.Stepf("image    the installer of %s for %s, signed by key %s; it takes %s of each machine's RAM", n.Name, n.Arch, n.Key, bytesize.Size(n.Bytes))
	if n.Site != nil {
		con.Stepf("site     %s, revision %d", n.Site.Name, n.Site.Revision)
	}
	for _, m := range r.machines {
		if m.Node.Joins || m.Join {
			con.Stepf("machine  %s, which joins a cluster", m)
		} else {
			con.Stepf("machine  %s, which starts a cluster", m)
		}
	}
	if len(r.lacks) > 0 {
		con.Stepf("the nodes will lack what netboot never sends (%s); once each has booted, log in by SSH and run%s", words.List(r.lacks), supplyCommands(r.lacks))
	}
	con.Stepf("listening on %s, with HTTP at %s; start each machine by UEFI HTTP boot", n.Interface, n.Listen)
}

func (n netbooted) rows() [][]string {
	rows := [][]string{{"MAC", "NODE", "STATE", "SENT"}}
	for _, m := range n.Machines {
		rows = append(rows, []string{m.MAC, cmp.Or(m.Node, "-"), string(m.State), bytesize.Size(m.Bytes)})
	}
	return rows
}
