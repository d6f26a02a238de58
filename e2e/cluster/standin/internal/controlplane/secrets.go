package controlplane

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/config"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/pki"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/process"
	"github.com/bundler/bundler/e2e/cluster/standin/internal/supervisor"
)

// secrets returns those that the server has, or else gets them from its peer, or else makes them.
func (s Server) secrets(ctx context.Context) (secrets supervisor.Secrets, err error) {
	token, err := s.Config.Secret("token")
	if err != nil {
		return secrets, err
	}
	file := s.Config.Data("server/cred/secrets.json")
	err = config.ReadJSON(file, &secrets)
	switch {
	case err == nil && token != "" && supervisor.Password(token) != secrets.Token:
		// etcd has outlasted the restart that brings a new token.
		secrets.Token, err = s.Etcd().Token(ctx)
		if secrets.Token != supervisor.Password(token) {
			return secrets, errors.Join(errors.New("the token is not this cluster's"), err)
		}
	case !errors.Is(err, fs.ErrNotExist):
		return secrets, err
	case s.Peer == "":
		secrets, err = s.newSecrets(token)
	default:
		err = process.Retry(ctx, "the server to join", func(ctx context.Context) (err error) {
			secrets, err = supervisor.Client{Host: s.Peer, Token: token}.Secrets(ctx)
			return err
		})
	}
	if err != nil {
		return secrets, err
	}
	return secrets, config.WriteJSON(file, secrets)
}

// RotateToken has the cluster take the setting new-token in place of token. Each server uses it from its next start.
func (s Server) RotateToken(ctx context.Context) error {
	var secrets supervisor.Secrets
	if err := config.ReadJSON(s.Config.Data("server/cred/secrets.json"), &secrets); err != nil {
		return err
	}
	if supervisor.Password(s.Config.Text("token")) != secrets.Token || s.Config.Text("new-token") == "" {
		return errors.New("give the cluster's token as --token, and the next as --new-token")
	}
	return s.Etcd().SetToken(ctx, s.Config.Text("new-token"))
}

func (s Server) newSecrets(token string) (supervisor.Secrets, error) {
	authority, authorityErr := pki.NewAuthority()
	accounts, accountsErr := pki.NewAuthority()
	agentToken, tokenErr := s.Config.Secret("agent-token")
	return supervisor.Secrets{
		Authority: authority, AccountKey: accounts.Key,
		Token: cmp.Or(supervisor.Password(token), rand.Text()), AgentToken: supervisor.Password(agentToken),
	}, errors.Join(authorityErr, accountsErr, tokenErr)
}
