package bake

import "github.com/bundler/bundler/internal/spec/bootspec"

// watchdog has systemd arm a watchdog that /init did not find, such as one whose driver only the root has.
func (b *baker) watchdog() error {
	if b.Watchdog > 0 {
		b.write("/usr/lib/systemd/system.conf.d/20-bundler-watchdog.conf", bootspec.WatchdogConf(b.Watchdog))
	}
	return nil
}
