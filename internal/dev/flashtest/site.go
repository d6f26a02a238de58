package flashtest

import (
	"fmt"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/sign"
)

// The paths of the secrets that WithSites declares. Every node needs "licence", and only a server "backup".
const (
	Licence = "/etc/app/licence"
	Backup  = "/etc/app/backup"
)

// WithSites makes a bundle one whose profile has sites and two secrets.
func WithSites(c *bundle.Config) {
	c.Sites, c.Cluster = &bundle.Sites{}, inventory.Inventory{}
	c.Secrets = []secretspec.Secret{{Name: "licence", Path: Licence}, {Name: "backup", Path: Backup, Role: rke2.Server}}
}

// Secrets returns the secrets of WithSites.
func Secrets() secretspec.Supplied {
	return secretspec.Supplied{"licence": []byte("licence-content"), "backup": []byte("backup-content")}
}

// Mark is the text by which a node's config.yaml shows which site file it was made with.
func Mark(name string, revision int) string { return fmt.Sprintf("r%d.%s.example.com", revision, name) }

// Site returns a signed site file for the profile "edge", with the server "edge" and the agent "w1".
func Site(t testing.TB, signer *sign.Signer, name string, revision int, edits ...func(*site.Site)) *site.File {
	t.Helper()
	s := site.Site{
		Profile: "edge", Name: name, Revision: revision, Config: rke2.Config{"tls-san": rke2.List(Mark(name, revision))},
		Cluster: inventory.Inventory{Nodes: []inventory.Node{{Name: "edge", Role: rke2.Server, Bootstrap: true}, {Name: "w1", Role: rke2.Agent}}},
	}
	for _, edit := range edits {
		edit(&s)
	}
	file := ocitest.Must(site.New(s))
	if err := file.Sign(t.Context(), []*sign.Signer{signer}); err != nil {
		t.Fatal(err)
	}
	return file
}
