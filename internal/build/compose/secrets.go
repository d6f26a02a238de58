package compose

import (
	"fmt"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// reserveSecrets takes the secrets' paths in each role's tree, so that no file of the bundle can have them.
func (c *composer) reserveSecrets() error {
	// No file of a bundle is this one.
	taken := store.BlobOf([]byte("reserved for a secret"))
	for _, secret := range c.profile.Secrets {
		for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
			if !secret.For(role) {
				continue
			}
			source := fmt.Sprintf("the secret %s at %s", secret.Name, secret.At)
			if err := c.trees[role].Add(source, layout.NewFile(secret.Destination(), 0o600, taken)); err != nil {
				return failure.Input.Mark(err)
			}
		}
	}
	return nil
}
