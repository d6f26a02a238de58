package cli

import (
	"fmt"
	"strings"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// flashed is the output of flash --json.
type flashed struct {
	Target    string       `json:"target"`
	Name      string       `json:"name"`
	Arch      rke2.Arch    `json:"arch"`
	Installer bool         `json:"installer"`
	Bundle    store.Digest `json:"bundle"`
	// Key is the ID of the key that signed the image.
	Key string `json:"key"`
	// Node and Role are empty if first boot chooses them.
	Node  string        `json:"node,omitempty"`
	Role  rke2.Role     `json:"role,omitempty"`
	Join  bool          `json:"join"`
	Token bool          `json:"token"`
	Site  *site.Summary `json:"site,omitempty"`
	// Secrets names those that are on the copy.
	Secrets []string `json:"secrets,omitempty"`
	Spare   bool     `json:"spare,omitempty"`
	// Password says that the copy has a console password.
	Password bool `json:"password,omitempty"`
	// Encrypted says that first boot encrypts the copy, and RecoveryKey that it has a recovery key.
	Encrypted   bool `json:"encrypted,omitempty"`
	RecoveryKey bool `json:"recoveryKey,omitempty"`
	// Bytes is how much was written and read back.
	Bytes int64 `json:"bytes"`
}

func (f flashed) title() string {
	title := fmt.Sprintf("%s for %s", f.Name, f.Arch)
	if f.Installer {
		return "the installer of " + title
	}
	return title
}

func (f flashed) rows() [][]string {
	who := "chosen at first boot"
	if f.Node != "" {
		who = fmt.Sprintf("%s (%s)", f.Node, f.Role)
	}
	if f.Join {
		who += ", which never starts a cluster"
	}
	if f.Token {
		who += ", with a token"
	}
	rows := [][]string{{"flashed", f.title() + " to " + f.Target}, {"bundle", string(f.Bundle)}, {"signed by", "key " + f.Key}}
	if f.Site != nil {
		rows = append(rows, []string{"site", fmt.Sprintf("%s, revision %d", f.Site.Name, f.Site.Revision)})
	}
	rows = append(rows, []string{"node", who})
	if f.Password {
		rows = append(rows, []string{"console", "root logs in with the password"})
	}
	if len(f.Secrets) > 0 {
		rows = append(rows, []string{"secrets", strings.Join(f.Secrets, ", ")})
	}
	if f.RecoveryKey {
		rows = append(rows, []string{"encryption", "at first boot, with the machine's TPM and the recovery key"})
	}
	if f.Spare {
		rows = append(rows, []string{"spare", "give it what it lacks with `bundler-node first-boot --site FILE --secrets DIR`"})
	}
	return append(rows, []string{"read back", bytesize.Size(f.Bytes)})
}
