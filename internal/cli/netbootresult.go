package cli

import (
	"cmp"
	"net"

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
	// Lacks names what first-boot must be given on the nodes.
	Lacks    []netboot.Lack   `json:"lacks,omitempty"`
	Machines []netboot.Status `json:"machines"`
}

func (r rack) describe(link string, web net.Addr) netbooted {
	return netbooted{
		Name: r.contents.Name, Arch: r.contents.Arch, Bundle: r.contents.Digest, Key: r.file.Key.ID(), Bytes: r.image.Size,
		Site: r.site.Summary(), Interface: link, Listen: web.String(), Lacks: r.lacks,
	}
}

var firstBootFlags = map[netboot.Lack]string{
	netboot.Token: "--token-file FILE", netboot.Secrets: "--secrets DIR",
	netboot.Password: "--password-file FILE", netboot.RecoveryKey: "--recovery-key-file FILE",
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
		command := "sudo bundler-node first-boot"
		for _, lack := range r.lacks {
			command += " " + firstBootFlags[lack]
		}
		con.Stepf("the nodes do not get their %s over the network; once each has booted, log in by SSH and run\n  %s", words.List(r.lacks), command)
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
