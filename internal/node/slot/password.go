package slot

import (
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/login"
)

// checkPassword refuses a root that nobody could log in to on this node.
func (m *machine) checkPassword(p *update.Platform) error {
	if p.NeedsPassword && login.Given(m.disk) == "" {
		return failure.Input.Errorf("the update's only way in is the console password, and this node has none; set one with `bundler-node first-boot --password-file FILE`")
	}
	if p.NeedsPassword && login.Locked(m.disk) {
		return failure.Input.Errorf("the update's only way in is the console password, which is locked on this node; unlock it with `passwd -u root`, or set another with `passwd root`")
	}
	return nil
}
