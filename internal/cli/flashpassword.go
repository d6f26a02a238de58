package cli

import (
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/spec/password"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// passwordFor returns the copy's console password, which is either the given one or a secret. A secret goes into
// bootspec.PersonalFile too, so that it works even if first boot fails before it has stored the secrets.
func (o *flashOptions) passwordFor(con *cmdutil.Console, contents diskfile.Contents, given password.Hash, secrets secretspec.Supplied) (password.Hash, error) {
	var secret *secretspec.Secret
	if contents.Bundle != nil {
		secret = secretspec.PasswordOf(contents.Bundle.Secrets)
	}
	switch supplied := secret != nil && secrets[secret.Name] != nil; {
	case supplied && given != "":
		return "", failure.Input.Errorf("the secret %s is this disk's console password; leave out --password-file", secret.Name)
	case supplied:
		return password.Hash(secrets[secret.Name]), nil
	case given != "" && !contents.TakesPassword:
		return "", failure.Input.Errorf("this disk would ignore --password-file, since it is from a bundler that knew no console password, or its base lacks login or agetty; build it again")
	case given == "" && contents.NeedsPassword && !o.spare:
		return "", failure.Input.Errorf("the profile %s has `os.login: password`, so this copy needs a console password; pass --password-file", contents.Name)
	case given == "" && (contents.NeedsPassword || secret != nil):
		con.Warnf("this spare has no console password, and whoever completes it must be able to log in; pass --password-file, unless the disk has SSH keys")
	}
	return given, nil
}
