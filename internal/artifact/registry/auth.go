package registry

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/fetch"
)

const maxReplySize = 1 << 20

// grant is the outcome of answering a challenge.
type grant struct {
	header string
	// generation lets requests that were refused together share one renewal.
	generation int
	push       bool
	login      *authn.AuthConfig
	// lookup is why Docker's credentials could not be read. It matters only if we are then refused.
	lookup error
}

func (g grant) apply(req *http.Request) *http.Request {
	if g.header == "" {
		return req
	}
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", g.header)
	return req
}

func (s *session) current() grant {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.grant
}

// renew answers the challenge that req met. No header in the result means that we have no answer.
func (s *session) renew(req *http.Request, refused grant, reply http.Header) (grant, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	push := req.Method != http.MethodGet && req.Method != http.MethodHead
	if s.grant.generation != refused.generation && (s.grant.push || !push) {
		return s.grant, nil
	}
	g := s.grant
	g.generation++
	g.header, g.push = "", g.push || push
	if g.login == nil {
		g.login, g.lookup = s.credentials(req.Context())
		s.grant.login, s.grant.lookup = g.login, g.lookup
	}
	bearer, basic := parseChallenges(reply.Values("WWW-Authenticate"))
	switch {
	case g.login.RegistryToken != "":
		g.header = "Bearer " + g.login.RegistryToken
	case bearer != nil:
		token, err := s.token(req.Context(), bearer, g)
		if err != nil {
			return g, fmt.Errorf("getting a token for %s: %w", s.host, err)
		}
		g.header = "Bearer " + token
	case basic && hasPassword(g.login):
		g.header = "Basic " + basicAuth(g.login)
	}
	s.grant = g
	return g, nil
}

func hasPassword(login *authn.AuthConfig) bool { return login.Username != "" || login.Password != "" }

func basicAuth(login *authn.AuthConfig) string {
	return base64.StdEncoding.EncodeToString([]byte(login.Username + ":" + login.Password))
}

// resource is a repository, as Docker's keychain wants it.
type resource place

func (r resource) String() string { return r.RegistryStr() + "/" + r.path }

func (r resource) RegistryStr() string {
	if apiHost(r.host) == dockerHubAPI {
		return dockerHubLogin
	}
	return r.host
}

// credentials never returns nil: without any, public content can still be read.
func (s *session) credentials(ctx context.Context) (*authn.AuthConfig, error) {
	if s.login != (fetch.Credentials{}) {
		return &authn.AuthConfig{Username: s.login.Username, Password: s.login.Password}, nil
	}
	found, err := authn.Resolve(ctx, authn.DefaultKeychain, resource(s.place))
	if err != nil {
		return &authn.AuthConfig{}, err
	}
	login, err := authn.Authorization(ctx, found)
	return cmp.Or(login, &authn.AuthConfig{}), err
}

// challengePart matches a scheme, or a parameter with its quoted or bare value.
var challengePart = regexp.MustCompile(`([\w-]+)(\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?`)

func parseChallenges(headers []string) (bearer map[string]string, basic bool) {
	scheme := ""
	for _, part := range challengePart.FindAllStringSubmatch(strings.Join(headers, ","), -1) {
		switch name := strings.ToLower(part[1]); {
		case part[2] == "":
			scheme = name
			basic = basic || scheme == "basic"
		case scheme == "bearer":
			if bearer == nil {
				bearer = map[string]string{}
			}
			bearer[name] = strings.ReplaceAll(part[3], `\`, "") + part[4]
		}
	}
	return bearer, basic
}

func (s *session) token(ctx context.Context, challenge map[string]string, g grant) (string, error) {
	req, err := s.tokenRequest(ctx, challenge, g)
	if err != nil {
		return "", err
	}
	resp, err := follow(req, func(hop *http.Request) (*http.Response, error) {
		if hop.Method == http.MethodPost && !sameHost(hop.URL, req.URL) {
			return nil, failure.Network.Errorf("%s redirects the login to %s", req.URL.Host, hop.URL.Host)
		}
		return s.carry(hop)
	})
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if err := fetch.CheckResponse(resp); errors.Is(err, ErrNotFound) {
		// Not wrapped, or a missing token service would pass for missing content.
		return "", failure.Network.Errorf("%s", err.Error())
	} else if err != nil {
		return "", s.explain(err, resp, g)
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxReplySize))
	if err != nil {
		return "", err
	}
	var reply struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
	}
	if json.Unmarshal(data, &reply) != nil || cmp.Or(reply.Token, reply.AccessToken) == "" {
		return "", failure.Network.Errorf("%s answered with no token", req.URL.Host)
	}
	return cmp.Or(reply.Token, reply.AccessToken), nil
}

func (s *session) tokenRequest(ctx context.Context, challenge map[string]string, g grant) (*http.Request, error) {
	realm, err := url.Parse(challenge["realm"])
	if err != nil || realm.Host == "" {
		return nil, failure.Network.Errorf("the registry's challenge names no token service")
	}
	scopes := []string{"repository:" + s.path + ":pull"}
	if g.push {
		scopes[0] += ",push"
	}
	for scope := range strings.FieldsSeq(challenge["scope"]) {
		if !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	if g.login.IdentityToken != "" {
		form := url.Values{
			"grant_type": {"refresh_token"}, "refresh_token": {g.login.IdentityToken}, "client_id": {"bundler"},
			"service": {challenge["service"]}, "scope": {strings.Join(scopes, " ")},
		}
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, realm.String(), strings.NewReader(form.Encode()))
		if err == nil {
			req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		}
		return req, err
	}
	query := realm.Query()
	query["scope"] = scopes
	if service := challenge["service"]; service != "" {
		query.Set("service", service)
	}
	realm.RawQuery = query.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, realm.String(), nil)
	if err == nil && hasPassword(g.login) {
		req.SetBasicAuth(g.login.Username, g.login.Password)
	}
	return req, err
}

// explain adds the registry's own words, and a remedy, to the error for resp.
func (s *session) explain(err error, resp *http.Response, g grant) error {
	var reply struct {
		Errors []struct{ Code, Message string }
	}
	if json.NewDecoder(io.LimitReader(resp.Body, maxReplySize)).Decode(&reply) == nil && len(reply.Errors) > 0 {
		err = fmt.Errorf("%w (%.300q)", err, g.redact(reply.Errors[0].Code+": "+reply.Errors[0].Message))
	}
	switch {
	case resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden:
		return err
	case g.lookup != nil:
		return fmt.Errorf("%w; Docker's credentials could not be read: %s", err, g.lookup.Error())
	case g.login == nil || *g.login == authn.AuthConfig{}:
		return fmt.Errorf("%w; check the name, or log in with `docker login %s`", err, s.host)
	}
	return fmt.Errorf("%w; check the name, and that the credentials for %s are valid and allow this", err, s.host)
}

// redact guards against a server that quotes the request in its error.
func (g grant) redact(text string) string {
	_, token, _ := strings.Cut(g.header, " ")
	secrets := []string{token}
	if g.login != nil {
		secrets = append(secrets, basicAuth(g.login), g.login.Password, g.login.IdentityToken)
	}
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}
