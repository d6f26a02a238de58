package cli

import (
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/password"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// passwordFor returns the copy's console password, which is either the given one or a secret. A secret goes into
// bootspec.PersonalFile too, so that it works even if first boot fails before it has stored the secrets.
func (o *flashOptions) passwordFor(contents diskfile.Contents, given password.Hash, secrets secretspec.Supplied) (password.Hash, error) {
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
	}
	return given, nil
}

// checkWayIn refuses a copy that somebody must log in to complete, if nobody could.
func (o *flashOptions) checkWayIn(contents diskfile.Contents, node diskfile.Node, g given) error {
	remedy := "add a user with sshKeys to os.users and build again"
	if contents.TakesPassword {
		remedy = "pass --password-file, or " + remedy
	}
	switch joiner := o.joiner(contents, node); {
	case !contents.ClosedAtFirst || g.password != "":
	case o.spare:
		return failure.Input.Errorf("nobody could log in to this spare to complete it; %s", remedy)
	case joiner != "" && g.token == "":
		return failure.Input.Errorf("%s must join a cluster, and nobody could log in to give it a token; pass --token-file", joiner)
	}
	return nil
}
