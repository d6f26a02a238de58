package osimage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/osimage/bake"
	"github.com/bundler/bundler/internal/build/osimage/kernel"
)

// assemble turns the base into the node's root, and returns its kernel, with the loader signed.
func assemble(ctx context.Context, in Input) (*kernel.Kernel, error) {
	system, tree := in.Profile.OS, in.Base.Root
	// Packages come first, since they may bring what the base lacks.
	if err := addPackages(ctx, in); err != nil {
		return nil, err
	}
	warnings, prepareErr := in.Base.Prepare(system)
	kern, err := kernel.Find(tree, in.Platform.Arch, kernel.Wants{Modules: system.Modules, Encryption: system.Encrypted, Watchdog: system.Watchdog})
	if err := errors.Join(prepareErr, err); err != nil {
		return nil, err
	}
	if err := checkNetworkModules(in.Profile, kern); err != nil {
		return nil, err
	}
	for _, warning := range slices.Concat(warnings, kern.Warnings) {
		in.Warnf("%s", warning)
	}
	if kern.Loader, err = in.SecureBoot.Sign(kern.Loader); err != nil {
		return nil, failure.Input.Errorf("the base's systemd-boot cannot be signed: %w; install the distribution's systemd-boot package in the base again", err)
	}
	if err := bake.Bake(ctx, tree, settings(in, kern.Loader), in.Spool); err != nil {
		return nil, err
	}
	return kern, check(in)
}

func settings(in Input, loader []byte) bake.Input {
	system := in.Profile.OS
	baked := bake.Input{
		Digest: in.Digest, Platform: cmp.Or(in.Repacked, in.Platform), NodeProgram: in.NodeProgram,
		DNS: system.DNS, TimeServers: system.TimeServers,
		CACertificates: bytes.Join(system.CACertificates, nil), Writable: slices.Clone(system.Writable),
		UpdateKeys: updateKeys(in), OSVersion: system.Upgrades.Version, HealthTimeout: system.Upgrades.HealthTimeout,
		Loader: loader, Watchdog: system.Watchdog, Volumes: system.Volumes, Encryption: encryption(in),
	}
	for _, user := range system.Users {
		baked.Users = append(baked.Users, bake.User{Name: user.Name, SSHKeys: user.SSHKeys, Groups: user.Groups, Sudo: user.Sudo})
	}
	for _, addon := range in.Profile.Addons {
		if addon.LocalPath != nil {
			baked.Writable = append(baked.Writable, addon.LocalPath.ClaimRoot)
		}
	}
	return baked
}
