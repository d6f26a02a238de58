package bake

import (
	"fmt"
	"time"

	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

func (b *baker) upgrades() error {
	b.settings.OSVersion, b.settings.HealthSeconds = b.OSVersion, int64(b.HealthTimeout/time.Second)
	for _, key := range b.UpdateKeys {
		b.write(fmt.Sprintf("%s/%s.pub", bootspec.KeysDir, store.BlobOf(key).Digest.Hex()[:12]), string(key))
	}
	b.install("bundler-trial.service")
	b.install("bundler-restore.service")
	// The host's own hold comes too late for this boot, whose units are loaded by then.
	b.write(vendorUnits+"/"+rke2.Server.Unit()+".d/21-bundler-restore.conf", hostunits.RestoreHold)
	return nil
}
