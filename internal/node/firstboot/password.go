package firstboot

import (
	"context"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/login"
	"github.com/bundler/bundler/internal/node/supply"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/password"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// SetPassword is only FirstBoot's first step, for a caller that has steps of its own which may fail.
func SetPassword(ctx context.Context, o Options) error {
	m := &machine{Options: o, disk: o.Host.Chroot().WithContext(ctx)}
	return m.openConsole(ctx)
}

// openConsole sets the console password. It is the first step, and needs none of the root's settings, so that somebody
// can log in whatever else fails.
func (m *machine) openConsole(ctx context.Context) error {
	switch {
	case m.DryRun || m.StageOnly || !generation.OnDisk(m.Host):
		return nil
	case m.Password != "" && m.disk.Has(secretspec.PasswordFile):
		return failure.Input.Errorf("this node's console password is one of its secrets, and would return at the next boot; replace it with `bundler-node apply --secrets DIR`")
	case m.Password != "":
		return m.setPassword(ctx, m.Password)
	case login.Given(m.disk) != "":
		// This root's sshd may not read the rule that suited the root before.
		return m.keepFromSSH(ctx)
	}
	// The steps that read these files again report any that cannot be read.
	if kept, _ := m.readReset(); kept != nil && kept.Password != "" {
		return m.setPassword(ctx, password.Hash(kept.Password))
	}
	booted, _ := ReadBooted(m.disk)
	data, _ := readPersonal(m.disk, booted.Devices[bootspec.ESP])
	personal, _ := bootspec.DecodePersonal(data)
	return m.takeFlashedPassword(ctx, personal)
}

// takeFlashedPassword never replaces a password, which is either the flashed one or a later one.
func (m *machine) takeFlashedPassword(ctx context.Context, personal bootspec.Personal) error {
	if personal.Password == "" || login.Given(m.disk) != "" {
		return nil
	}
	hash, err := password.Parse([]byte(personal.Password), "")
	if err != nil {
		m.Warnf("no console password is set, since the password in %s on the ESP %v", bootspec.PersonalFile, err)
		return nil
	}
	return m.setPassword(ctx, hash)
}

// takeWaitingPassword gives a node its first password from the secrets that wait for it. Those are delivered only once
// the node has all that it needs, and somebody must be able to log in to give it the rest.
func (m *machine) takeWaitingPassword(ctx context.Context) error {
	secret := secretspec.PasswordOf(m.Bundle.Secrets)
	if secret == nil || m.DryRun || m.StageOnly || login.Given(m.disk) != "" {
		return nil
	}
	waiting, _ := supply.Waiting(m.disk, m.root) // the step that reads them again reports an error
	if hash, err := password.Parse(waiting[secret.Name], ""); err == nil {
		return m.setPassword(ctx, hash)
	}
	return nil
}

// takePasswordSecret follows the secret that the active generation has delivered. A change by `passwd` lasts until the
// node is supplied with a password again.
func (m *machine) takePasswordSecret(ctx context.Context) error {
	secret, hash := secretspec.PasswordOf(m.Bundle.Secrets), password.Hash(m.disk.Text(secretspec.PasswordFile))
	if secret == nil || hash == "" || hash == login.Given(m.disk) && m.Secrets[secret.Name] == nil {
		return nil
	}
	return m.setPassword(ctx, hash)
}

func (m *machine) setPassword(ctx context.Context, hash password.Hash) error {
	if err := m.keepFromSSH(ctx); err != nil {
		return err
	}
	m.Stepf("Setting root's password for the console")
	return login.Set(m.disk, hash)
}

func (m *machine) keepFromSSH(ctx context.Context) error {
	changed, err := login.KeepFromSSH(m.disk)
	if changed && err == nil && !m.AtBoot {
		// systemctl fails on a name that it does not know, but not on a pattern that matches nothing.
		m.try(ctx, "systemctl", "try-reload-or-restart", "ssh.service*", "sshd.service*")
	}
	return err
}
