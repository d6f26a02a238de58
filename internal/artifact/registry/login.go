package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/bundler/bundler/pkg/fetch"
)

const maxReplySize = 1 << 20

// resource is a repository, as Docker's keychain wants it.
type resource place

func (r resource) String() string { return r.RegistryStr() + "/" + r.path }

func (r resource) RegistryStr() string {
	if apiHost(r.host) == dockerHubAPI {
		return "index.docker.io" // the name under which `docker login` saves it
	}
	return r.host
}

type savedLogin struct {
	auth.Credential
	err error
}

// credential never fails, because public content needs no login. A failed lookup is reported only after a refusal.
func (s *session) credential(ctx context.Context, _ string) (auth.Credential, error) {
	s.lookup.Do(func() {
		login, err := s.findLogin(ctx)
		s.saved.Store(&savedLogin{login, err})
	})
	return s.saved.Load().Credential, nil
}

func (s *session) findLogin(ctx context.Context) (auth.Credential, error) {
	if s.login != (fetch.Credentials{}) {
		return auth.Credential{Username: s.login.Username, Password: s.login.Password}, nil
	}
	if s.via != "" && s.client.redirectLogin != nil {
		if login := s.client.redirectLogin(s.host); login != nil {
			return auth.Credential{Username: login.Username, Password: login.Password}, nil
		}
	}
	found, err := authn.Resolve(ctx, authn.DefaultKeychain, resource(s.place))
	if err != nil {
		return auth.EmptyCredential, err
	}
	c, err := authn.Authorization(ctx, found)
	if err != nil {
		return auth.EmptyCredential, err
	}
	return auth.Credential{Username: c.Username, Password: c.Password, RefreshToken: c.IdentityToken, AccessToken: c.RegistryToken}, nil
}

// explain adds the registry's own message, and a remedy, to the error for resp.
func (s *session) explain(err error, resp *http.Response) error {
	login := s.saved.Load()
	var reply struct {
		Errors []struct{ Code, Message string }
	}
	if json.NewDecoder(io.LimitReader(resp.Body, maxReplySize)).Decode(&reply) == nil && len(reply.Errors) > 0 {
		// Some servers quote the request in their error, credentials included.
		text := reply.Errors[0].Code + ": " + reply.Errors[0].Message
		for _, secret := range []string{tokenOf(resp.Request), login.Password, login.RefreshToken} {
			if secret != "" {
				text = strings.ReplaceAll(text, secret, "***")
			}
		}
		err = fmt.Errorf("%w (%.300q)", err, text)
	}
	if s.via != "" && s.path != "" {
		err = fmt.Errorf("%s redirects to %s: %w", s.via, s.host, err)
	}
	switch {
	case resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden:
		return err
	case s.via != "" && s.path == "": // A storage service takes signed URLs, so no login would help.
		return err
	case login.err != nil:
		return fmt.Errorf("%w; Docker's credentials could not be read: %s", err, login.err.Error())
	case login.Credential == auth.EmptyCredential:
		return fmt.Errorf("%w; check the name, or log in with `docker login %s`", err, s.host)
	}
	return fmt.Errorf("%w; check the name, and that the credentials for %s are valid and allow this", err, s.host)
}
